#include "passes/front/Search.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

Scalar withoutNan(Scalar comparison) {
  if (auto compare = comparison.value().getDefiningOp<arith::CmpFOp>())
    compare.setFastmath(arith::FastMathFlags::nnan);
  return comparison;
}

} // namespace

Scalar beats(Candidate a, Candidate b, Order order) {
  Scalar index = a.index.asUnsigned(false);
  Scalar isBetter = withoutNan(order.largest ? a.value > b.value : a.value < b.value);
  Scalar isTied = withoutNan(a.value == b.value);
  return isBetter | (isTied & (order.last ? index > b.index : index < b.index));
}

TypedAttr worstValue(const Emitter &emit, Type element, Order order) {
  return emit.identity(order.largest ? "max" : "min", element);
}

ValueRange findBest(const Emitter &emit, ValueRange inputs, int64_t dimensions, Order order,
                    function_ref<Candidate(Scalars)> candidate, ScalarBuilder epilogue) {
  auto body = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    auto [value, index] = candidate(emit.scalars(builder, arguments));
    return {value.value(), index.value()};
  };
  auto combiner = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    SmallVector<Scalar> x = emit.scalars(builder, arguments);
    Scalar wins = beats({x[2], x[3]}, {x[0], x[1]}, order);
    return {wins.select(x[2], x[0]).value(), wins.select(x[3], x[1]).value()};
  };
  Attribute identities[] = {worstValue(emit, elementTypeOf(inputs[0]), order),
                            emit.builder().getI32IntegerAttr(order.last ? -1 : INT32_MAX)};
  return buildGeneric(emit.builder(), emit.location(), shapeOf(inputs[0]), inputs, body,
                      {dimensions, identities, combiner, {}, epilogue})
      .getResults();
}

// A NaN becomes the best value at index 0 and the worst elsewhere, so the combiner meets none. It must win a tie in the
// first case and lose it in the second; with `last`, that takes indices beyond either end.
Value search(const Emitter &emit, Value values, Value indices, int64_t dimensions, Order order) {
  Type element = elementTypeOf(values);
  bool isFloat = isa<FloatType>(element);
  TypedAttr worst = worstValue(emit, element, order), best = worstValue(emit, element, {!order.largest});
  auto candidate = [&](Scalars x) -> Candidate {
    Scalar value = x[0], index = x[1];
    if (!isFloat)
      return {value, index};
    Scalar isNan = value.isNan(), isFirst = index == 0;
    value = isNan.select(isFirst.select(value.constant(best), value.constant(worst)), value);
    return {value, order.last ? isNan.select(isFirst.select(index.like(INT32_MAX), -1), index) : index};
  };
  auto epilogue = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    Scalar index(builder, arguments[1]);
    if (order.last && isFloat)
      index = (index == INT32_MAX).select(index.like(0), index);
    return {index.to(builder.getI64Type()).value()};
  };
  return findBest(emit, {values, indices}, dimensions, order, candidate, epilogue).front();
}

Keys::Keys(int64_t bound, Order order)
    : indexMask_(static_cast<double>(llvm::PowerOf2Ceil(bound) - 1)), order_(order) {}

bool Keys::canHold(const Emitter &emit, Type element, int64_t bound) {
  return emit.isCoarse() && element.isF32() && bound <= kLargestBound;
}

Scalar Keys::of(Scalar value, Scalar index) const {
  // Both forms turn -0 into 0.
  Scalar bits = (order_.largest ? value + 0 : value.like(0) - value).bitcast(index.type());
  return flipIndex((bits & -(indexMask_ + 1)) | index);
}

Scalar Keys::valueOf(Scalar key, Type element) const {
  Scalar value = (key & -(indexMask_ + 1)).bitcast(element);
  return order_.largest ? value : value.like(0) - value;
}

Scalar greaterKey(Scalar a, Scalar b) { return ((a & b) < 0).select(a.min(b), a.max(b)); }

Value searchByKeys(const Emitter &emit, Value values, Order order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  Keys keys(shape.back(), order);
  auto body = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    return {keys.of({builder, arguments[0]}, {builder, arguments[1]}).value()};
  };
  auto combiner = [](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    return {greaterKey({builder, arguments[0]}, {builder, arguments[1]}).value()};
  };
  auto epilogue = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    return {keys.indexOf({builder, arguments[0]}).asUnsigned().to(builder.getI64Type()).value()};
  };
  Attribute least = emit.builder().getI32IntegerAttr(-1);
  return buildGeneric(emit.builder(), emit.location(), shape, {values, emit.coordinates(shape, shape.size() - 1)}, body,
                      {1, least, combiner, {}, epilogue})
      .getResult(0);
}

} // namespace tilewright::tt
