// The composites that compute: contractions, reductions and normalisations.

#include "passes/front/Decompose.h"
#include "passes/front/Search.h"
#include "tilewright/tt/Index.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

Value sumOfProducts(const Emitter &emit, Value left, Value right, size_t dimensions) {
  return emit.reduce({left, right}, [](Scalars x) { return x[0] * x[1]; }, {"sum", dimensions});
}

Value decompose(const Emitter &emit, MatmulOp op, ValueRange operands) {
  ArrayRef<int64_t> left = shapeOf(operands[0]), right = shapeOf(operands[1]);
  Shape domain(shapeOf(op));
  domain.push_back(left.back());
  Index leftIndex = emit.dimensions(domain.size());
  AffineExpr depth = leftIndex.pop_back_val();
  AffineExpr column = right.size() > 1 ? leftIndex.pop_back_val() : nullptr;
  Index rightIndex(ArrayRef(leftIndex).drop_back(left.size() > 1));
  leftIndex.push_back(depth);
  rightIndex.push_back(depth);
  if (column)
    rightIndex.push_back(column);
  Value rows = emit.view(operands[0], domain, emit.broadcastIndex(leftIndex, left));
  Value columns = emit.view(operands[1], domain, emit.broadcastIndex(rightIndex, right));
  return sumOfProducts(emit, rows, columns, 1);
}

/// Appends the spatial coordinates of element `taps` of the window at `positions`.
void appendWindow(Index &index, const SlidingWindow &window, ArrayRef<AffineExpr> positions,
                  ArrayRef<AffineExpr> taps) {
  for (auto [i, position, tap] : llvm::enumerate(positions, taps))
    index.push_back(position * window.strides[i] + tap * window.dilations[i] - window.before(i));
}

/// Windows can share their rows only where the last `rank` axes step evenly through the source, as those of an
/// enlarged image do not.
Value storedIfUneven(const Emitter &emit, Value image, size_t rank) {
  Access access = Access::of(image);
  size_t end = access.shape.size();
  bool isEven = true;
  for (AffineExpr coordinate : access.map.getResults())
    for (size_t axis = end - rank; axis < end; ++axis)
      isEven &= coefficientOf(coordinate, axis).has_value();
  if (isEven)
    return image;
  Value copy = buildCopy(emit.builder(), emit.location(), image);
  copy.getDefiningOp<GenericOp>().setStays(true);
  return copy;
}

Value decompose(const Emitter &emit, ConvOp op, ValueRange operands) {
  SlidingWindow window = SlidingWindow::of(op);
  size_t rank = window.sizes.size();
  int64_t groups = op.getGroups().value_or(1);
  ArrayRef<int64_t> weights = shapeOf(operands[1]);
  int64_t filters = weights[0] / groups, channels = weights[1];
  Shape domain(shapeOf(op));
  domain[1] = filters;
  if (groups > 1)
    domain.insert(domain.begin() + 1, groups);
  size_t parallel = domain.size();
  llvm::append_range(domain, weights.drop_front());

  Index all = emit.dimensions(domain.size());
  ArrayRef<AffineExpr> positions = ArrayRef(all).slice(parallel - rank, rank), taps = ArrayRef(all).take_back(rank);
  AffineExpr group = groups > 1 ? all[1] : emit.builder().getAffineConstantExpr(0);
  AffineExpr filter = group * filters + all[parallel - rank - 1], channel = all[parallel];
  Index inputIndex{all[0], group * channels + channel}, weightIndex{filter, channel};
  appendWindow(inputIndex, window, positions, taps);
  llvm::append_range(weightIndex, taps);

  Value image = llvm::product_of(window.sizes) > 1 ? storedIfUneven(emit, operands[0], rank) : operands[0];
  Value windows = emit.view(image, domain, inputIndex, emit.identity("sum", elementTypeOf(operands[0])));
  Value sums = sumOfProducts(emit, windows, emit.view(operands[1], domain, weightIndex), rank + 1);
  if (op.getBias())
    sums = emit.map(shapeOf(sums), {sums, emit.view(operands[2], shapeOf(sums), filter)},
                    [](Scalars x) { return x[0] + x[1]; });
  return emit.reshape(sums, shapeOf(op));
}

/// How many elements each window of a mean counts.
Value windowCounts(const Emitter &emit, PoolOp op, const SlidingWindow &window, Type element) {
  ArrayRef<int64_t> spatial = shapeOf(op).drop_front(2);
  SmallVector<int64_t> counts{1};
  for (auto [i, positions, extent] : llvm::enumerate(spatial, shapeOf(op.getInput()).drop_front(2))) {
    int64_t first = op.getCountPadding() ? 0 : window.before(i);
    int64_t end = window.before(i) + extent + (op.getCountPadding() ? window.after(i) : 0);
    SmallVector<int64_t> grown;
    for (int64_t outer : counts)
      for (int64_t position = 0; position < positions; ++position) {
        auto tapsBefore = [&](int64_t place) {
          int64_t taps = llvm::divideCeilSigned(place - position * window.strides[i], window.dilations[i]);
          return std::clamp<int64_t>(taps, 0, window.sizes[i]);
        };
        grown.push_back(outer * (tapsBefore(end) - tapsBefore(first)));
      }
    counts = std::move(grown);
  }
  auto numbers =
      llvm::map_to_vector(counts, [&](int64_t count) -> Attribute { return numberAttribute(element, count); });
  return emit.constant(DenseElementsAttr::get(RankedTensorType::get(spatial, element), numbers));
}

/// Each element is then read once for each axis, and the innermost, whose strides cost most, finds fewest.
Value poolAxisByAxis(const Emitter &emit, PoolOp op, const SlidingWindow &window, Value tensor) {
  for (auto [i, size] : llvm::enumerate(window.sizes)) {
    Shape domain(shapeOf(tensor));
    domain[2 + i] = shapeOf(op)[2 + i];
    domain.push_back(size);
    Index index = emit.dimensions(domain.size());
    AffineExpr tap = index.pop_back_val();
    index[2 + i] = index[2 + i] * window.strides[i] + tap * window.dilations[i] - window.before(i);
    tensor =
        emit.reduce(emit.view(tensor, domain, index, emit.identity("max", elementTypeOf(tensor))), nullptr, {"max", 1});
  }
  return tensor;
}

Value decompose(const Emitter &emit, PoolOp op, ValueRange operands) {
  SlidingWindow window = SlidingWindow::of(op);
  size_t rank = window.sizes.size();
  Type element = elementTypeOf(operands[0]);
  if (op.getKind() == "max")
    return poolAxisByAxis(emit, op, window, operands[0]);
  Shape domain(shapeOf(op));
  domain.append(window.sizes);
  Index all = emit.dimensions(domain.size()), index{all[0], all[1]};
  appendWindow(index, window, ArrayRef(all).slice(2, rank), ArrayRef(all).take_back(rank));
  bool searches = op.getKind() == "argmax";
  Value windows = emit.view(operands[0], domain, index, emit.identity(searches ? "max" : op.getKind(), element));
  if (searches) {
    Value positions = emit.reshape(emit.coordinates(typeOf(operands[0]).getNumElements(), 0), shapeOf(operands[0]));
    return search(emit, windows, emit.view(positions, domain, index, emit.builder().getI32IntegerAttr(INT32_MAX)), rank,
                  {.largest = true});
  }
  if (op.getKind() != "mean" || Access::of(windows).guard.empty())
    return emit.reduce(windows, nullptr, {op.getKind(), rank});
  Value counts = emit.broadcast(windowCounts(emit, op, window, element), shapeOf(op));
  return emit.reduce(windows, nullptr, {"sum", rank, [](Scalars x) { return x[0] / x[1]; }, counts});
}

Value decompose(const Emitter &emit, ReduceOp op, ValueRange operands) {
  if (op.getAxes().empty())
    return operands[0];
  Shape axes;
  for (int64_t axis : op.getAxes())
    axes.push_back(fromFront(axis, shapeOf(operands[0]).size()));
  llvm::sort(axes);
  return emit.reshape(emit.reduce(emit.moveLast(operands[0], axes), nullptr, {op.getKind(), axes.size()}), shapeOf(op));
}

/// A tensor and a factor from 0 to 1 of which `tensor` is the product.
std::pair<Value, float> withoutScale(Value tensor) {
  auto map = tensor.getDefiningOp<GenericOp>();
  if (!map || map.isReduction() || map.getInputs().size() != 1 || map.getNumResults() != 1)
    return {tensor, 1};
  Operation *last = map.getBody().front().getTerminator()->getOperand(0).getDefiningOp();
  APFloat constant(0.0F);
  if (!isa_and_present<arith::MulFOp, arith::DivFOp>(last) || last->getOperand(0) != map.getBody().getArgument(0) ||
      !matchPattern(last->getOperand(1), m_ConstantFloat(&constant)) || !last->getResult(0).getType().isF32())
    return {tensor, 1};
  float factor = isa<arith::MulFOp>(last) ? constant.convertToFloat() : 1 / constant.convertToFloat();
  return factor > 0x1p-10F && factor <= 1 ? std::pair(map.getInputs()[0], factor) : std::pair(tensor, 1.0F);
}

Value decompose(const Emitter &emit, SoftmaxOp op, ValueRange operands) {
  ArrayRef<int64_t> shape = shapeOf(op);
  // Attention scales its scores, which costs next to nothing inside the exponential.
  auto [input, factor] = emit.isCoarse() && !op.getLog() ? withoutScale(operands[0]) : std::pair(operands[0], 1.0F);
  int64_t axis = fromFront(op.getAxis(), shape.size());
  auto along = [&](Value tensor, Formula term, const Reducer &reducer) {
    return emit.spread(emit.reduce(emit.moveLast(tensor, axis), term, reducer), shape, axis);
  };
  auto subtract = [](Scalars x) { return x[0] - x[1]; };
  Value largest = along(input, nullptr, {"max", 1});
  if (op.getLog()) {
    Value shifted = emit.map(shape, {operands[0], largest}, subtract);
    Value logSum = along(shifted, [](Scalars x) { return x[0].apply("math.exp"); },
                         {"sum", 1, [](Scalars x) { return x[0].apply("math.log"); }});
    return emit.map(shape, {shifted, logSum}, subtract);
  }
  Value powers = emit.map(shape, {input, largest}, [&](Scalars x) {
    // In this form the vector unit knows that the result cannot overflow.
    return (emit.isCoarse() ? (x[0] - x[1]).abs() * -factor : x[0] - x[1]).apply("math.exp");
  });
  Value scale = along(powers, nullptr, {"sum", 1, [](Scalars x) { return x[0].reciprocal(); }});
  return emit.map(shape, {powers, scale}, [](Scalars x) { return x[0] * x[1]; });
}

Value decompose(const Emitter &emit, LayerNormOp op, ValueRange operands) {
  return normalise(emit, operands, op.getAxis(), op.getEpsilon().convertToFloat(), /*centres=*/true);
}

Value decompose(const Emitter &emit, RmsNormOp op, ValueRange operands) {
  return normalise(emit, operands, op.getAxis(), op.getEpsilon().convertToFloat(), /*centres=*/false);
}

Value searchAxis(const Emitter &emit, Value input, int64_t axis, Order order) {
  Value values = emit.moveLast(input, fromFront(axis, shapeOf(input).size()));
  if (Keys::canHold(emit, elementTypeOf(values), shapeOf(values).back()))
    return searchByKeys(emit, values, order);
  return search(emit, values, emit.coordinates(shapeOf(values), shapeOf(values).size() - 1), 1, order);
}

Value decompose(const Emitter &emit, ArgmaxOp op, ValueRange operands) {
  return searchAxis(emit, operands[0], op.getAxis(), {.largest = true, .last = op.getLast()});
}

Value decompose(const Emitter &emit, ArgminOp op, ValueRange operands) {
  return searchAxis(emit, operands[0], op.getAxis(), {.largest = false, .last = op.getLast()});
}

Value decomposeElementwise(const Emitter &emit, ElementwiseOp op, ValueRange operands) {
  const ElementwiseFunction &function = *ElementwiseFunction::find(op.getFunction());
  return emit.map(shapeOf(op), operands, [&](Scalars x) {
    if (function.form == ElementwiseFunction::Choice || !isHalf(x[0].type()))
      return function.build(x);
    auto wide = llvm::map_to_vector(x, [&](Scalar half) { return half.to(emit.builder().getF32Type()); });
    return function.build(wide).to(elementTypeOf(op));
  });
}

} // namespace

Value decomposeArithmetic(const Emitter &emit, Operation *composite, ValueRange operands) {
  Type element = elementTypeOf(composite->getResult(0));
  if (auto op = dyn_cast<ElementwiseOp>(composite))
    return decomposeElementwise(emit, op, operands);
  if (isa<CastOp>(composite) ||
      (isa<BitcastOp>(composite) && (element.isInteger(1) || elementTypeOf(operands[0]).isInteger(1))))
    return emit.convert(operands[0], element);
  if (isa<BitcastOp>(composite))
    return emit.map(shapeOf(operands[0]), operands, [&](Scalars x) { return x[0].bitcast(signless(element)); });
  auto wide = llvm::map_to_vector(operands, [&](Value operand) {
    return isHalf(elementTypeOf(operand)) ? emit.convert(operand, emit.builder().getF32Type()) : operand;
  });
  Value result = llvm::TypeSwitch<Operation *, Value>(composite)
                     .Case<MatmulOp, ConvOp, PoolOp, ReduceOp, SoftmaxOp, LayerNormOp, RmsNormOp, ArgmaxOp, ArgminOp,
                           TopKOp, ScatterOp>([&](auto op) { return decompose(emit, op, wide); });
  return result ? emit.convert(result, element) : nullptr;
}

} // namespace tilewright::tt
