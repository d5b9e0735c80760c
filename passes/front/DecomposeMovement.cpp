// The composites that only move elements.

#include "passes/front/Decompose.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

Value decompose(const Emitter &emit, ReshapeOp op, ValueRange operands) {
  return emit.reshape(operands[0], shapeOf(op));
}

Value decompose(const Emitter &emit, BroadcastOp op, ValueRange operands) {
  return emit.broadcast(operands[0], shapeOf(op));
}

Value decompose(const Emitter &emit, TransposeOp op, ValueRange operands) {
  return emit.transpose(operands[0], op.getPermutation());
}

Value decompose(const Emitter &emit, SliceOp op, ValueRange operands) {
  Index index = emit.dimensions(op.getSizes().size());
  for (auto [i, coordinate] : llvm::enumerate(index))
    coordinate = coordinate * (op.getSteps() ? (*op.getSteps())[i] : 1) + op.getStarts()[i];
  return emit.view(operands[0], shapeOf(op), index);
}

Value decompose(const Emitter &emit, PadOp op, ValueRange operands) {
  Index index = emit.dimensions(op.getLow().size());
  for (auto [coordinate, low] : llvm::zip_equal(index, op.getLow()))
    coordinate = coordinate - low;
  TypedAttr zero = emit.builder().getZeroAttr(elementTypeOf(operands[0]));
  return emit.view(operands[0], shapeOf(op), index, op.getFill().value_or(zero));
}

Value decompose(const Emitter &emit, ConcatOp op, ValueRange operands) {
  auto pieces = llvm::filter_to_vector(operands, [](Value piece) { return typeOf(piece).getNumElements() > 0; });
  return concatenate(emit, pieces, fromFront(op.getAxis(), shapeOf(op).size()));
}

/// The indices, counted from the front, if they are constant; empty if they are not.
FailureOr<SmallVector<int64_t>> knownIndices(const Emitter &emit, Value indices, int64_t bound) {
  SmallVector<int64_t> known;
  std::optional<ConstantData> data = ConstantData::of(Access::of(indices));
  for (int64_t i = 0; data && i < data->type().getNumElements(); ++i) {
    int64_t index = llvm::SignExtend64(data->bitsAt(i), data->type().getElementTypeBitWidth());
    if (index < -bound || index >= bound)
      return emitError(emit.location()) << "index " << index << " is out of range for a dimension of extent " << bound;
    known.push_back(fromFront(index, bound));
  }
  return known;
}

/// A formula in `position` for indices that advance evenly, each repeated equally often; or null.
AffineExpr progression(ArrayRef<int64_t> indices, AffineExpr position) {
  size_t repeats = llvm::find_if(indices, [&](int64_t index) { return index != indices[0]; }) - indices.begin();
  int64_t step = repeats < indices.size() ? indices[repeats] - indices[0] : 0;
  for (auto [i, index] : llvm::enumerate(indices))
    if (index != indices[0] + static_cast<int64_t>(i / repeats) * step)
      return nullptr;
  return position.floorDiv(repeats) * step + indices[0];
}

/// `source` at `index`, except that its coordinates from `axis` on are the elements of `indices` at `where`.
Value gather(const Emitter &emit, Value source, ArrayRef<int64_t> shape, Index index, int64_t axis,
             ArrayRef<Value> indices, ArrayRef<AffineExpr> where) {
  Access access{source, Shape(shape)};
  for (auto [i, tensor] : llvm::enumerate(indices)) {
    int64_t bound = shapeOf(source)[axis + i];
    FailureOr<SmallVector<int64_t>> known = knownIndices(emit, tensor, bound);
    if (failed(known))
      return nullptr;
    AffineExpr &coordinate = index[axis + i];
    coordinate = known->empty() ? nullptr : progression(*known, linearize(where, shapeOf(tensor), source.getContext()));
    if (coordinate)
      continue;
    coordinate = emit.builder().getAffineSymbolExpr(access.indices.size());
    access.indices.push_back(Access::identity(emit.view(tensor, shape, where)));
    access.bounds.push_back(bound);
  }
  if (access.indices.empty())
    return emit.view(source, shape, index);
  access.map = emit.mapOf(shape.size(), index, access.indices.size());
  return access.build(emit.builder(), emit.location());
}

Value decompose(const Emitter &emit, GatherOp op, ValueRange operands) {
  int64_t axis = fromFront(op.getAxis(), shapeOf(operands[0]).size());
  if (op.getElements())
    return gatherElements(emit, operands[0], operands[1], axis);
  Index all = emit.dimensions(shapeOf(op).size());
  size_t rank = shapeOf(operands[1]).size();
  Index index(ArrayRef(all).take_front(axis));
  index.emplace_back();
  llvm::append_range(index, ArrayRef(all).drop_front(axis + rank));
  return gather(emit, operands[0], shapeOf(op), index, axis, operands[1], ArrayRef(all).slice(axis, rank));
}

Value decompose(const Emitter &emit, GatherNdOp op, ValueRange operands) {
  ArrayRef<int64_t> outer = shapeOf(operands[1]).drop_back();
  Index all = emit.dimensions(shapeOf(op).size()), index(ArrayRef(all).take_front(op.getBatch()));
  SmallVector<Value> coordinates;
  for (int64_t i = 0; i < shapeOf(operands[1]).back(); ++i) {
    Index column = emit.dimensions(outer.size());
    column.push_back(emit.builder().getAffineConstantExpr(i));
    coordinates.push_back(emit.view(operands[1], outer, column));
    index.emplace_back();
  }
  llvm::append_range(index, ArrayRef(all).drop_front(outer.size()));
  return gather(emit, operands[0], shapeOf(op), index, op.getBatch(), coordinates,
                ArrayRef(all).take_front(outer.size()));
}

} // namespace

Value concatenate(const Emitter &emit, ArrayRef<Value> pieces, int64_t axis) {
  // A generic reads every input at every point, so long lists are joined in rounds.
  constexpr size_t kMostPieces = 4;
  if (pieces.size() == 1)
    return pieces.front();
  if (pieces.size() > kMostPieces) {
    SmallVector<Value> joined;
    for (size_t first = 0; first < pieces.size(); first += kMostPieces)
      joined.push_back(concatenate(emit, pieces.drop_front(first).take_front(kMostPieces), axis));
    return concatenate(emit, joined, axis);
  }
  Shape shape(shapeOf(pieces.front())), starts;
  shape[axis] = 0;
  for (Value piece : pieces)
    starts.push_back(std::exchange(shape[axis], shape[axis] + shapeOf(piece)[axis]));
  SmallVector<Value> inputs;
  for (auto [piece, start] : llvm::zip_equal(pieces, starts)) {
    Index index = emit.dimensions(shape.size());
    index[axis] = index[axis] - start;
    inputs.push_back(emit.view(piece, shape, index, emit.builder().getZeroAttr(elementTypeOf(piece))));
  }
  // All but one are zero at each point. Narrower floats have no bits of their own on the device.
  if (Type element = elementTypeOf(pieces.front()); element.isF32() || element.isInteger())
    return emit.map(shape, inputs, [&](Scalars x) {
      Type word = emit.builder().getIntegerType(element.getIntOrFloatBitWidth());
      Scalar all = x.front().bitcast(word);
      for (Scalar piece : x.drop_front())
        all = all | piece.bitcast(word);
      return all.bitcast(element);
    });
  inputs.push_back(emit.coordinates(shape, axis));
  return emit.map(shape, inputs, [&](Scalars x) {
    Scalar chosen = x.front();
    for (size_t i = 1; i < pieces.size(); ++i)
      chosen = (x.back().asUnsigned(false) < starts[i]).select(chosen, x[i]);
    return chosen;
  });
}

Value gatherElements(const Emitter &emit, Value source, Value indices, int64_t axis) {
  Index all = emit.dimensions(shapeOf(indices).size());
  return gather(emit, source, shapeOf(indices), all, axis, indices, all);
}

Value checkedIndices(const Emitter &emit, Value indices, int64_t bound) {
  return gather(emit, emit.coordinates(bound, 0), shapeOf(indices), Index(1), 0, indices,
                emit.dimensions(shapeOf(indices).size()));
}

Value decomposeComposite(const Emitter &emit, Operation *composite, ValueRange operands) {
  return llvm::TypeSwitch<Operation *, Value>(composite)
      .Case<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, PadOp, ConcatOp, GatherOp, GatherNdOp>(
          [&](auto op) { return decompose(emit, op, operands); })
      .Default([&](Operation *other) { return decomposeArithmetic(emit, other, operands); });
}

} // namespace tilewright::tt
