// Upstream's conversions reduce TOSA and the named ops to linalg.generic and a few tensor ops, which are translated
// here.

#include "tilewright/linalg/Import.h"

#include "lib/linalg/Control.h"
#include "lib/linalg/Lifter.h"
#include "passes/front/Decompose.h"
#include "passes/front/Search.h"
#include "tilewright/passes/Control.h"
#include "tilewright/tensor/Rank.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

using importer::Lifter;

bool isForeign(Operation *op) {
  return isa_and_present<tosa::TosaDialect, linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect());
}

bool choosesWholeTensor(Operation *op) {
  return isa<arith::SelectOp>(op) && isa<TensorType>(op->getResultTypes()[0]) &&
         op->getOperand(0).getType().isInteger(1);
}

bool needsTranslation(Operation *op) {
  return (isForeign(op) || isControlFlow(op) || choosesWholeTensor(op)) && !isCanonicalControl(op);
}

/// One linalg.generic, over a domain that has the loops of its results first.
class LoopNest {
public:
  LoopNest(const Emitter &emit, linalg::GenericOp op) : emit_(emit), op_(op) {}

  /// Empty after an error.
  SmallVector<Value> translate() {
    AffineMap written = op_.getMatchingIndexingMap(op_.getDpsInitOperand(0));
    if (!written.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        !llvm::all_equal(llvm::drop_begin(op_.getIndexingMapsArray(), op_.getNumDpsInputs()))) {
      op_.emitOpError("needs one projected permutation as the map of all its results");
      return {};
    }
    Shape order;
    for (AffineExpr coordinate : written.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(coordinate))
        order.push_back(loop.getPosition());
    size_t kept = order.size();
    for (int64_t loop : llvm::seq<int64_t>(op_.getNumLoops()))
      if (!written.isFunctionOfDim(loop))
        order.push_back(loop);
    reduced_ = order.size() - kept;
    SmallVector<int64_t> places = invertPermutationVector(order);
    Shape domain(applyPermutation(op_.getStaticLoopRanges(), order));
    Index loops = applyPermutation(emit_.dimensions(domain.size()), places);

    Lifter lifter(emit_, domain);
    for (OpOperand &operand : op_->getOpOperands()) {
      AffineMap map = op_.getMatchingIndexingMap(&operand).compose(emit_.mapOf(domain.size(), loops));
      Value tensor =
          op_.isScalar(&operand) ? lifter.lift(operand.get()) : emit_.view(operand.get(), domain, map.getResults());
      if (!tensor)
        return {};
      lifter.define(op_.getMatchingBlockArgument(&operand), tensor);
    }
    for (linalg::IndexOp counter : op_.getBody()->getOps<linalg::IndexOp>())
      lifter.defineCounter(counter, places[counter.getDim()]);
    for (Operation &inner : *op_.getBody())
      if (llvm::any_of(inner.getOperands(), [&](Value operand) { return isCarried(operand); }))
        carried_.insert(&inner);

    SmallVector<Value> results;
    for (auto [number, yielded] : llvm::enumerate(op_.getBody()->getTerminator()->getOperands())) {
      Value result = reduced_ == 0 ? lifter.lift(yielded) : reduce(lifter, number);
      if (!result)
        return {};
      results.push_back(emit_.reshape(result, shapeOf(op_.getResult(number))));
    }
    return results;
  }

private:
  /// Whether a scalar depends on what earlier steps of a reduction have left.
  bool isCarried(Value scalar) {
    return llvm::is_contained(op_.getRegionOutputArgs(), scalar) || carried_.contains(scalar.getDefiningOp());
  }

  /// The kind of reduction that makes result `number`, with its term; or no term.
  std::pair<StringRef, Value> reductionOf(size_t number) {
    Operation *step = op_.getBody()->getTerminator()->getOperand(number).getDefiningOp();
    Value accumulator = op_.getRegionOutputArgs()[number];
    if (!step || step->getNumOperands() != 2 || !llvm::is_contained(step->getOperands(), accumulator))
      return {};
    bool onBooleans = accumulator.getType().isInteger(1);
    StringRef kind = isa<arith::AddFOp, arith::AddIOp>(step)                                                    ? "sum"
                     : isa<arith::MulFOp, arith::MulIOp>(step)                                                  ? "prod"
                     : isa<arith::MaximumFOp, arith::MaxSIOp>(step) || (onBooleans && isa<arith::OrIOp>(step))  ? "max"
                     : isa<arith::MinimumFOp, arith::MinSIOp>(step) || (onBooleans && isa<arith::AndIOp>(step)) ? "min"
                     : isa<arith::MaxNumFOp>(step) ? "maxnum"
                     : isa<arith::MinNumFOp>(step) ? "minnum"
                                                   : "";
    Value term = step->getOperand(step->getOperand(0) == accumulator ? 1 : 0);
    return {kind, kind.empty() || isCarried(term) ? nullptr : term};
  }

  Value widen(Value tensor) const {
    return tensor && isHalf(elementTypeOf(tensor)) ? emit_.convert(tensor, emit_.builder().getF32Type()) : tensor;
  }

  /// The tensor that result `number` starts from, in the shape of `reduced`.
  Value startOf(size_t number, Value reduced) { return emit_.reshape(op_.getOutputs()[number], shapeOf(reduced)); }

  Value reduce(Lifter &lifter, size_t number) {
    auto [name, term] = reductionOf(number);
    if (!term)
      return searchFor(lifter, number);
    StringRef kind = name;
    bool skipsNan = kind.consume_back("num");
    // A product goes in whole, so that it is a contraction and is not rounded to 16 bits.
    Operation *product = term.getDefiningOp();
    bool isContraction = kind == "sum" && isa_and_present<arith::MulFOp, arith::MulIOp>(product);
    SmallVector<Value> inputs;
    for (Value scalar : isContraction ? ValueRange(product->getOperands()) : ValueRange(term))
      if (!inputs.emplace_back(widen(lifter.lift(scalar))))
        return nullptr;
    TypedAttr neutral = emit_.identity(kind, elementTypeOf(inputs[0]));
    auto withoutNan = [&](Scalar x) { return skipsNan ? x.isNan().select(x.constant(neutral), x) : x; };
    Value reduced = emit_.reduce(inputs, [&](Scalars x) { return isContraction ? x[0] * x[1] : withoutNan(x[0]); },
                                 {kind, reduced_});
    if (splatOf(op_.getOutputs()[number]) != emit_.identity(kind, term.getType()))
      reduced = emit_.map(shapeOf(reduced), {reduced, widen(startOf(number, reduced))},
                          [&](Scalars x) { return combine(kind, x[0], withoutNan(x[1])); });
    return emit_.convert(reduced, term.getType());
  }

  /// A result that takes the loop's position whenever a term beats the largest or smallest so far.
  Value searchFor(Lifter &lifter, size_t number) {
    auto select = op_.getBody()->getTerminator()->getOperand(number).getDefiningOp<arith::SelectOp>();
    auto position = select ? select.getTrueValue().getDefiningOp<arith::IndexCastOp>() : nullptr;
    auto counter = position ? position.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
    bool isSearch = counter && reduced_ == 1 && op_.getNumResults() == 2 &&
                    linalg::isReductionIterator(op_.getIteratorTypesArray()[counter.getDim()]) &&
                    select.getFalseValue() == op_.getRegionOutputArgs()[number];
    auto [kind, term] = isSearch ? reductionOf(1 - number) : std::pair<StringRef, Value>();
    bool largest = kind.starts_with("max");
    auto beats = [&](Operation *test) {
      auto floats = dyn_cast_if_present<arith::CmpFOp>(test);
      auto integers = dyn_cast_if_present<arith::CmpIOp>(test);
      return ((floats && floats.getPredicate() == (largest ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT)) ||
              (integers &&
               integers.getPredicate() == (largest ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::slt))) &&
             test->getOperand(0) == term && test->getOperand(1) == op_.getRegionOutputArgs()[1 - number];
    };
    if (!term || (!largest && !kind.starts_with("min")) || !beats(select.getCondition().getDefiningOp())) {
      op_.emitOpError("has a reduction that is not supported; it must be a sum, product, maximum, minimum, all or any, "
                      "or the position of a maximum or minimum");
      return nullptr;
    }
    Value values = widen(lifter.lift(term));
    if (!values)
      return nullptr;
    Value found = search(emit_, values, emit_.coordinates(shapeOf(values), shapeOf(values).size() - 1), 1, {largest});
    Value best = emit_.reduce(values, nullptr, {kind.take_front(3), 1});
    return emit_.map(
        shapeOf(found), {best, widen(startOf(1 - number, found)), startOf(number, found), found},
        [&](Scalars x) { return (largest ? x[0] <= x[1] : x[0] >= x[1]).select(x[2], x[3].to(x[2].type())); });
  }

  Emitter emit_;
  linalg::GenericOp op_;
  size_t reduced_ = 0;
  DenseSet<Operation *> carried_;
};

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

/// As a scatter, which a loop does in place if the slice has extent 1.
Value insertAtComputedOffset(const Emitter &emit, tensor::InsertSliceOp slice, ArrayRef<int64_t> sizes) {
  unsigned axis = llvm::find(slice.getStaticOffsets(), ShapedType::kDynamic) - slice.getStaticOffsets().begin();
  Shape whole(sizes), line(sizes.size(), 1);
  whole[axis] = shapeOf(slice)[axis];
  line[axis] = sizes[axis];
  if (shapeOf(slice) != ArrayRef(whole)) {
    slice.emitOpError("at a computed offset must be whole along all other dimensions");
    return nullptr;
  }
  Value positions = positionsAlong(emit, slice, axis);
  if (!positions)
    return nullptr;
  OpBuilder &builder = emit.builder();
  positions = ReshapeOp::create(builder, emit.location(), typeOf(positions).clone(line), positions);
  positions = BroadcastOp::create(builder, emit.location(), typeOf(positions).clone(sizes), positions);
  return ScatterOp::create(builder, emit.location(), slice.getType(), "replace", slice.getDest(), positions,
                           emit.reshape(slice.getSource(), sizes), axis);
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
    if (sizes && !slice.getOffsets().empty())
      return insertAtComputedOffset(emit, slice, *sizes);
    return sizes ? insert(emit, emit.reshape(slice.getSource(), *sizes), slice.getDest(), slice.getStaticOffsets(),
                          slice.getStaticStrides())
                 : nullptr;
  }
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

LogicalResult checkTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()), llvm::to_vector(op->getResultTypes()))) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    bool isPlain = tensor && tensor.hasStaticShape() && !shapeProblem(tensor.getShape()) &&
                   (tensor.getElementType().isSignlessIntOrFloat() || isa<tensor::ReshapeOp>(op));
    if (isa<ShapedType>(type) && !isPlain)
      return op->emitOpError("needs tensors of floats or signless integers with static shapes, but has ") << type;
  }
  return success();
}

LogicalResult translate(Operation *op) {
  if (failed(checkTypes(op)))
    return failure();
  // A scalar is translated by each op that uses it.
  if (op->getNumResults() == 0 || !isa<TensorType>(op->getResultTypes()[0]))
    return success();
  OpBuilder builder(op);
  Emitter emit(builder, op->getLoc());
  auto generic = dyn_cast<linalg::GenericOp>(op);
  SmallVector<Value> results = generic ? LoopNest(emit, generic).translate() : SmallVector{translateTensorOp(emit, op)};
  if (results.empty() || !results[0])
    return failure();
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

/// With the regions of its branches and loops.
LogicalResult translateAll(Region &region) {
  bool hasFailed = false;
  for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
    if (isControlFlow(&op))
      for (Region &inner : op.getRegions())
        hasFailed |= failed(translateAll(inner));
    else
      hasFailed |= needsTranslation(&op) && failed(translate(&op));
  }
  return failure(hasFailed);
}

/// Upstream's form of this is a search that also looks for NaN.
void replaceArgmax(tosa::ArgMaxOp op) {
  OpBuilder builder(op);
  Emitter emit(builder, op.getLoc());
  Value values = op.getInput();
  bool nanWins = op.getNanMode() == tosa::NanPropagationMode::PROPAGATE;
  auto argmaxOf = [&](Value tensor) -> Value {
    return ArgmaxOp::create(builder, op.getLoc(), typeOf(op).clone(builder.getI64Type()), tensor, op.getAxis(), false);
  };
  Value found;
  if (isa<FloatType>(elementTypeOf(values))) {
    auto lowered = [](Scalars x) { return x[0].isNan().select(x[0].like(-HUGE_VAL), x[0]); };
    found = argmaxOf(emit.map(shapeOf(values), values, lowered));
    if (nanWins) {
      Value nans = emit.map(shapeOf(values), values, [](Scalars x) { return x[0].isNan().to(x[0].type()); });
      Value any = emit.reduce(emit.moveLast(nans, op.getAxis()), nullptr, {"max", 1});
      found = emit.map(shapeOf(found), {any, argmaxOf(nans), found},
                       [](Scalars x) { return (x[0] > 0).select(x[1], x[2]); });
    }
  }
  op.replaceAllUsesWith(emit.convert(found ? found : argmaxOf(values), elementTypeOf(op)));
  op.erase();
}

WalkResult checkRanks(Block *block) {
  SmallVector<Value> values(block->getArguments());
  for (Operation &op : *block)
    llvm::append_range(values, op.getResults());
  for (Value value : values)
    if (auto type = dyn_cast<RankedTensorType>(value.getType()); type && type.getShape().size() > kMaxRank)
      return emitError(value.getLoc()) << "this tensor has more than " << kMaxRank << " dimensions";
  return WalkResult::advance();
}

} // namespace

void registerLinalgInput(MLIRContext &context) {
  DialectRegistry registry;
  registry.insert<cf::ControlFlowDialect, linalg::LinalgDialect, tensor::TensorDialect, tosa::TosaDialect>();
  context.appendDialectRegistry(registry);
}

LogicalResult importLinalg(ModuleOp module) {
  if (module.walk(checkRanks).wasInterrupted())
    return failure();
  if (!module.walk([](Operation *op) { return needsTranslation(op) ? WalkResult::interrupt() : WalkResult::advance(); })
           .wasInterrupted())
    return success();
  module.getContext()->loadDialect<TTDialect, tensor::TensorDialect>();
  module.walk([](tosa::ArgMaxOp op) {
    if (succeeded(checkTypes(op)))
      replaceArgmax(op);
  });
  PassManager passes(module.getContext());
  passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  tosa::addTosaToLinalgPasses(passes, {}, {}, /*validationOptions=*/std::nullopt);
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createTosaToArithPass({.includeApplyRescale = true}));
  functions.addPass(createTosaToTensorPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createForToWhileLoopPass());
  functions.addPass(createLinalgGeneralizeNamedOpsPass());
  if (failed(passes.run(module)))
    return failure();

  bool hasFailed = false;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    hasFailed |= failed(importer::liftControlFlow(function)) || failed(translateAll(function.getBody()));
    llvm::for_each(function.getBlocks(), eraseUnused);
  }
  return failure(hasFailed);
}

} // namespace tilewright
