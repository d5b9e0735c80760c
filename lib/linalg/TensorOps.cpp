// The ops of `tensor` and `linalg` that only move elements.

#include "lib/linalg/Lifter.h"
#include "lib/linalg/Translations.h"
#include "passes/front/Decompose.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::importer {
namespace {

/// The tensor whose elements the one block of `op` computes from their coordinates.
Value generate(const Emitter &emit, Operation *op) {
  Block &body = op->getRegion(0).front();
  Lifter lifter(emit, shapeOf(op->getResult(0)));
  for (BlockArgument coordinate : body.getArguments())
    lifter.defineCounter(coordinate, coordinate.getArgNumber());
  return lifter.lift(body.getTerminator()->getOperand(0));
}

/// `outer` with `inner` written over it, from `offsets` on.
Value insert(const Emitter &emit, Value inner, Value outer, ArrayRef<int64_t> offsets, ArrayRef<int64_t> strides) {
  ArrayRef<int64_t> shape = shapeOf(outer);
  Index index = emit.dimensions(shape.size());
  if (TypedAttr fill = splatOf(outer); fill && llvm::product_of(strides) == 1) {
    for (auto [coordinate, offset] : llvm::zip_equal(index, offsets))
      coordinate = coordinate - offset;
    return emit.view(inner, shape, index, fill);
  }
  Value isInside = emit.splat(shape, emit.builder().getBoolAttr(true));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    index[axis] = (index[axis] - offsets[axis]).floorDiv(strides[axis]);
    SmallVector<bool> marks(shape[axis], false);
    for (int64_t step = 0; step < shapeOf(inner)[axis]; ++step)
      if (int64_t place = offsets[axis] + step * strides[axis]; place >= 0 && place < shape[axis])
        marks[place] = true;
    Value line =
        emit.constant(DenseElementsAttr::get(RankedTensorType::get(shape[axis], emit.builder().getI1Type()), marks));
    isInside = emit.map(shape, {isInside, emit.view(line, shape, emit.builder().getAffineDimExpr(axis))},
                        [](Scalars x) { return x[0] & x[1]; });
  }
  Value spread = emit.view(inner, shape, index, emit.builder().getZeroAttr(elementTypeOf(inner)));
  return emit.map(shape, {isInside, spread, outer}, [](Scalars x) { return x[0].select(x[1], x[2]); });
}

/// The slice's own shape, with the dimensions of extent 1 that its type may drop; nothing if it is not static.
std::optional<Shape> sizesOf(OffsetSizeAndStrideOpInterface slice) {
  if (slice.getSizes().empty() && slice.getStrides().empty() &&
      llvm::all_of(slice.getStaticStrides(), [](int64_t stride) { return stride > 0; }))
    return Shape(slice.getStaticSizes());
  slice->emitOpError("needs constant sizes, and positive constant strides");
  return std::nullopt;
}

/// Where a slice lies along an axis whose offset is computed, as a vector; or a scalar if the slice has extent 1 there.
/// Null after an error.
Value positionsAlong(const Emitter &emit, OffsetSizeAndStrideOpInterface slice, unsigned axis) {
  int64_t size = slice.getStaticSize(axis), stride = slice.getStaticStride(axis);
  Value offset = Lifter(emit, {}).lift(slice.getDynamicOffset(axis));
  if (!offset || size == 1)
    return offset;
  return emit.map(size, {offset, emit.coordinates(size, 0)},
                  [&](Scalars x) { return x[0] + x[1].to(x[0].type()) * static_cast<double>(stride); });
}

Value translateExtraction(const Emitter &emit, tensor::ExtractSliceOp slice, ArrayRef<int64_t> sizes) {
  Value source = slice.getSource();
  Index index = emit.dimensions(sizes.size());
  for (unsigned axis = 0; axis < sizes.size(); ++axis) {
    if (!slice.isDynamicOffset(axis)) {
      index[axis] = index[axis] * slice.getStaticStride(axis) + slice.getStaticOffset(axis);
      continue;
    }
    Value positions = positionsAlong(emit, slice, axis);
    if (!positions)
      return nullptr;
    Shape shape(shapeOf(source));
    shape[axis] = sizes[axis];
    source = GatherOp::create(emit.builder(), emit.location(), typeOf(source).clone(shape), source,
                              emit.reshape(positions, sizes[axis]), axis, false);
  }
  return emit.view(source, sizes, index);
}

/// As a scatter, which a loop does in place if the slice has extent 1. It must be whole along all other axes.
Value insertAlong(const Emitter &emit, Value inner, Value outer, Value positions, unsigned axis) {
  OpBuilder &builder = emit.builder();
  Shape line(shapeOf(inner).size(), 1);
  line[axis] = shapeOf(inner)[axis];
  positions = ReshapeOp::create(builder, emit.location(), typeOf(positions).clone(line), positions);
  positions = BroadcastOp::create(builder, emit.location(), typeOf(positions).clone(shapeOf(inner)), positions);
  return ScatterOp::create(builder, emit.location(), outer.getType(), "replace", outer, positions, inner, axis);
}

/// As `insert`, but offsets may be computed. Along such an axis, each place works out which element lands on it.
Value insertAnywhere(const Emitter &emit, Value inner, Value outer, ArrayRef<OpFoldResult> offsets,
                     ArrayRef<int64_t> strides) {
  ArrayRef<int64_t> shape = shapeOf(outer);
  Shape starts, steps(strides);
  Value isInside;
  for (auto [axis, offset, stride] : llvm::enumerate(offsets, strides)) {
    std::optional<int64_t> known = getConstantIntValue(offset);
    starts.push_back(known.value_or(0));
    if (known)
      continue;
    Shape spread(shapeOf(inner));
    int64_t extent = shape[axis], last = (std::exchange(spread[axis], extent) - 1) * stride;
    Value start = Lifter(emit, {}).lift(cast<Value>(offset));
    if (!start || !(start = checkedIndices(emit, start, std::max<int64_t>(extent - last, 1))))
      return nullptr;
    Value distances = emit.map(extent, {emit.coordinates(extent, 0), start}, [](Scalars x) { return x[0] - x[1]; });
    Value nearest = emit.map(extent, distances, [&](Scalars x) { return x[0].max(0).min(last) / stride; });
    Value line = emit.map(extent, {distances, nearest}, [&](Scalars x) { return x[0] == x[1] * stride; });
    line = emit.view(line, shape, emit.builder().getAffineDimExpr(axis));
    isInside = isInside ? emit.map(shape, {isInside, line}, [](Scalars x) { return x[0] & x[1]; }) : line;
    inner = last == 0 ? emit.broadcast(inner, spread)
                      : GatherOp::create(emit.builder(), emit.location(), typeOf(inner).clone(spread), inner, nearest,
                                         axis, false);
    steps[axis] = 1;
  }
  Value written = shapeOf(inner) == shape ? inner : insert(emit, inner, outer, starts, steps);
  return isInside ? emit.map(shape, {isInside, written, outer}, [](Scalars x) { return x[0].select(x[1], x[2]); })
                  : written;
}

Value translateInsertion(const Emitter &emit, tensor::InsertSliceOp slice, ArrayRef<int64_t> sizes) {
  if (llvm::is_contained(sizes, 0))
    return slice.getDest();
  Value inner = emit.reshape(slice.getSource(), sizes);
  if (slice.getOffsets().size() == 1) {
    unsigned axis = llvm::find(slice.getStaticOffsets(), ShapedType::kDynamic) - slice.getStaticOffsets().begin();
    Shape whole(sizes);
    whole[axis] = shapeOf(slice)[axis];
    if (shapeOf(slice) == ArrayRef(whole)) {
      Value positions = positionsAlong(emit, slice, axis);
      return positions ? insertAlong(emit, inner, slice.getDest(), positions, axis) : nullptr;
    }
  }
  return insertAnywhere(emit, inner, slice.getDest(), slice.getMixedOffsets(), slice.getStaticStrides());
}

Value translatePad(const Emitter &emit, tensor::PadOp pad) {
  std::optional<SmallVector<int64_t>> low = getConstantIntValues(pad.getMixedLowPad());
  if (!low) {
    pad.emitOpError("needs constant amounts");
    return nullptr;
  }
  Value outer = generate(emit, pad);
  if (!outer || typeOf(pad.getSource()).getNumElements() == 0)
    return outer;
  return insert(emit, pad.getSource(), outer, *low, Shape(low->size(), 1));
}

/// The axis of the plain tensor that each outer axis of the packed one runs along.
template <typename Op>
Shape outerOrderOf(Op op, size_t rank) {
  return op.getOuterDimsPerm().empty() ? llvm::to_vector<6>(llvm::seq<int64_t>(rank)) : Shape(op.getOuterDimsPerm());
}

Value translatePack(const Emitter &emit, linalg::PackOp pack) {
  ArrayRef<int64_t> shape = shapeOf(pack->getResult(0));
  size_t rank = pack.getSourceRank();
  Index all = emit.dimensions(shape.size()), index(rank);
  Shape whole(rank);
  for (auto [place, axis] : llvm::enumerate(outerOrderOf(pack, rank))) {
    index[axis] = all[place];
    whole[axis] = shape[place];
  }
  for (auto [place, axis] : llvm::enumerate(pack.getInnerDimsPos())) {
    index[axis] = index[axis] * shape[rank + place] + all[rank + place];
    whole[axis] *= shape[rank + place];
  }
  Value source = pack.getSource();
  if (shapeOf(source) == ArrayRef(whole))
    return emit.view(source, shape, index);
  Value outer = pack.getPaddingValue() ? Lifter(emit, whole).lift(pack.getPaddingValue())
                                       : emit.splat(whole, emit.builder().getZeroAttr(elementTypeOf(source)));
  return outer ? emit.view(insert(emit, source, outer, Shape(rank, 0), Shape(rank, 1)), shape, index) : nullptr;
}

Value translateUnpack(const Emitter &emit, linalg::UnPackOp unpack) {
  size_t rank = unpack.getDestRank();
  Index outer = emit.dimensions(rank), inner;
  for (auto [axis, tile] : llvm::zip_equal(unpack.getInnerDimsPos(), shapeOf(unpack.getSource()).drop_front(rank))) {
    inner.push_back(outer[axis] % tile);
    outer[axis] = outer[axis].floorDiv(tile);
  }
  Index index = applyPermutation(outer, outerOrderOf(unpack, rank));
  index.append(inner);
  return emit.view(unpack.getSource(), shapeOf(unpack->getResult(0)), index);
}

/// `axes`, and then the others.
Shape orderStartingWith(ArrayRef<int64_t> axes, size_t rank) {
  Shape order(axes);
  llvm::copy_if(llvm::seq<int64_t>(rank), std::back_inserter(order),
                [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
  return order;
}

/// The slices of `source` whose first coordinates lie along the last axis of `indices`.
Value gatherSlices(const Emitter &emit, Value source, Value indices) {
  Shape shape(shapeOf(indices).drop_back());
  llvm::append_range(shape, shapeOf(source).drop_front(shapeOf(indices).back()));
  if (!elementTypeOf(indices).isInteger(64))
    indices = emit.convert(indices, emit.builder().getI32Type());
  return GatherNdOp::create(emit.builder(), emit.location(), typeOf(source).clone(shape), source, indices, 0);
}

/// Numbers the slices that the indices address, and scatters along that one axis.
Value translateScatter(const Emitter &emit, tensor::ScatterOp scatter) {
  Shape order = orderStartingWith(scatter.getScatterDims(), shapeOf(scatter).size());
  Value target = emit.transpose(scatter.getDest(), order);
  ArrayRef<int64_t> shape = shapeOf(target), addressed = shape.take_front(scatter.getScatterDims().size());
  int64_t rows = ShapedType::getNumElements(addressed), width = typeOf(target).getNumElements() / rows;
  Value numbers = gatherSlices(emit, emit.reshape(emit.coordinates(rows, 0), addressed), scatter.getIndices());
  int64_t count = typeOf(numbers).getNumElements();
  target = emit.reshape(target, {rows, width});
  Value result = ScatterOp::create(emit.builder(), emit.location(), target.getType(), "replace", target,
                                   emit.broadcast(emit.reshape(numbers, {count, 1}), {count, width}),
                                   emit.reshape(scatter.getSource(), {count, width}), 0);
  return emit.transpose(emit.reshape(result, shape), invertPermutationVector(order));
}

Value joinElements(const Emitter &emit, tensor::FromElementsOp op) {
  Lifter lifter(emit, 1);
  SmallVector<Value> pieces;
  for (Value element : op.getElements())
    if (!pieces.emplace_back(lifter.lift(element)))
      return nullptr;
  return emit.reshape(concatenate(emit, pieces, 0), shapeOf(op));
}

} // namespace

bool choosesWholeTensor(Operation *op) {
  return isa<arith::SelectOp>(op) && isa<TensorType>(op->getResultTypes()[0]) &&
         op->getOperand(0).getType().isInteger(1);
}

Value translateTensorOp(const Emitter &emit, Operation *op) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
  OpBuilder &builder = emit.builder();
  if (isa<tensor::EmptyOp>(op) || llvm::is_contained(shape, 0))
    return emit.splat(shape, builder.getZeroAttr(elementTypeOf(op->getResult(0))));
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp, tensor::CastOp>(op))
    return emit.reshape(op->getOperand(0), shape);
  if (isa<tensor::SplatOp>(op) || (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1))
    return Lifter(emit, shape).lift(op->getOperand(0));
  if (choosesWholeTensor(op)) {
    Value holds = Lifter(emit, {}).lift(op->getOperand(0));
    return holds ? emit.map(shape, {holds, op->getOperand(1), op->getOperand(2)},
                            [](Scalars x) { return x[0].select(x[1], x[2]); })
                 : nullptr;
  }
  if (isa<tensor::GenerateOp>(op))
    return generate(emit, op);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return concatenate(
        emit,
        llvm::filter_to_vector(concat.getInputs(), [](Value piece) { return typeOf(piece).getNumElements() > 0; }),
        concat.getDim());
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return translatePad(emit, pad);
  if (auto slice = dyn_cast<tensor::InsertSliceOp>(op)) {
    std::optional<Shape> sizes = sizesOf(slice);
    return sizes ? translateInsertion(emit, slice, *sizes) : nullptr;
  }
  if (auto one = dyn_cast<tensor::InsertOp>(op)) {
    Shape ones(shape.size(), 1);
    Value element = Lifter(emit, ones).lift(one.getScalar());
    return element ? insertAnywhere(emit, element, one.getDest(), getAsOpFoldResult(one.getIndices()), ones) : nullptr;
  }
  if (auto elements = dyn_cast<tensor::FromElementsOp>(op))
    return joinElements(emit, elements);
  if (auto gather = dyn_cast<tensor::GatherOp>(op)) {
    Shape order = orderStartingWith(gather.getGatherDims(), shapeOf(gather.getSource()).size());
    return emit.reshape(gatherSlices(emit, emit.transpose(gather.getSource(), order), gather.getIndices()), shape);
  }
  if (auto scatter = dyn_cast<tensor::ScatterOp>(op))
    return translateScatter(emit, scatter);
  if (auto pack = dyn_cast<linalg::PackOp>(op))
    return translatePack(emit, pack);
  if (auto unpack = dyn_cast<linalg::UnPackOp>(op))
    return translateUnpack(emit, unpack);
  if (isa<tensor::BitcastOp>(op))
    return BitcastOp::create(builder, op->getLoc(), op->getResultTypes()[0], op->getOperand(0));
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    std::optional<Shape> sizes = sizesOf(slice);
    Value part = sizes ? translateExtraction(emit, slice, *sizes) : nullptr;
    return part ? emit.reshape(part, shape) : nullptr;
  }
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return SoftmaxOp::create(builder, op->getLoc(), op->getResultTypes(), softmax.getInput(), softmax.getDimension(),
                             false);
  op->emitOpError("is not supported; docs/operators.md lists the TOSA, linalg and tensor ops that are");
  return nullptr;
}

} // namespace tilewright::importer
