// Searches among floats that need only bf16's precision. Such a value leaves room for its index in the same word, so
// that one comparison of these keys decides both the order and the ties.

#include "passes/front/Decompose.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int64_t kLongestKeyedAxis = 1 << 16;

class Keys {
public:
  Keys(int64_t length, Order order) : indexMask_(static_cast<double>(llvm::PowerOf2Ceil(length) - 1)), order_(order) {}

  /// The better candidate has the greater key, in sign and magnitude.
  Scalar of(Scalar value, Scalar index) const {
    // Both forms turn -0 into 0.
    Scalar bits = (order_.largest ? value + 0 : value.like(0) - value).bitcast(index.type());
    return flipIndex((bits & -(indexMask_ + 1)) | index);
  }

  Scalar indexOf(Scalar key) const { return flipIndex(key) & indexMask_; }

  Scalar valueOf(Scalar key, Type element) const {
    Scalar value = (key & -(indexMask_ + 1)).bitcast(element);
    return order_.largest ? value : value.like(0) - value;
  }

private:
  Scalar flipIndex(Scalar word) const { return (order_.last ? word < 0 : word >= 0).select(word ^ indexMask_, word); }

  double indexMask_;
  Order order_;
};

/// Between sign and magnitude and two's complement, keeping the order.
Scalar flipSize(Scalar key) { return (key < 0).select(key ^ INT32_MAX, key); }

/// The vector unit has one instruction for this.
SmallVector<Value> greater(OpBuilder &builder, ValueRange arguments) {
  Scalar a(builder, arguments[0]), b(builder, arguments[1]);
  return {((a & b) < 0).select(a.min(b), a.max(b)).value()};
}

} // namespace

bool canUseKeys(const Emitter &emit, Value values) {
  return emit.isCoarse() && elementTypeOf(values).isF32() && shapeOf(values).back() <= kLongestKeyedAxis;
}

Value searchByKeys(const Emitter &emit, Value values, Order order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  Keys keys(shape.back(), order);
  auto body = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    return {keys.of({builder, arguments[0]}, {builder, arguments[1]}).value()};
  };
  auto epilogue = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    return {keys.indexOf({builder, arguments[0]}).asUnsigned().to(builder.getI64Type()).value()};
  };
  Attribute least = emit.builder().getI32IntegerAttr(-1);
  return buildGeneric(emit.builder(), emit.location(), shape, {values, emit.coordinates(shape, shape.size() - 1)}, body,
                      {1, least, greater, {}, epilogue})
      .getResult(0);
}

Value signedKeysOf(const Emitter &emit, Value values, Order order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  return emit.map(shape, {values, emit.coordinates(shape, shape.size() - 1)},
                  [&](Scalars x) { return flipSize(Keys(shape.back(), order).of(x[0], x[1])); });
}

Value selectBySorting(const Emitter &emit, Value values, int64_t count, Order order, bool givesValues) {
  ArrayRef<int64_t> shape = shapeOf(values);
  int64_t axis = shape.size() - 1;
  Keys keys(shape.back(), order);
  Attribute least = emit.builder().getI32IntegerAttr(-1);
  SmallVector<Value> inputs{values, emit.coordinates(shape, axis)}, pieces;
  // Each further round leaves out what is no worse than the last of the round before.
  auto body = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    SmallVector<Scalar> x = emit.scalars(builder, arguments);
    Scalar key = keys.of(x[0], x[1]);
    return {(x.size() == 2 ? key : (flipSize(key) < flipSize(x[2])).select(key, -1)).value()};
  };
  for (int64_t done = 0; done < count; done += kTopK) {
    Value best = buildGeneric(emit.builder(), emit.location(), shape, inputs, body,
                              {1, least, greater, {}, nullptr, /*isTopK=*/true})
                     .getResult(0);
    Shape wanted(shape);
    wanted.back() = std::min(kTopK, count - done);
    Index index = emit.dimensions(shape.size());
    pieces.push_back(emit.view(best, wanted, index));
    index.back() = emit.builder().getAffineConstantExpr(kTopK - 1);
    inputs.resize(2);
    inputs.push_back(emit.view(best, shape, index));
  }
  Value all = concatenate(emit, pieces, axis);
  return emit.map(shapeOf(all), all, [&](Scalars x) {
    return givesValues ? keys.valueOf(x[0], elementTypeOf(values))
                       : keys.indexOf(x[0]).asUnsigned().to(emit.builder().getI64Type());
  });
}

Value selectByKeys(const Emitter &emit, Value values, int64_t count, Order order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  int64_t axis = shape.size() - 1;
  Keys keys(shape.back(), order);
  Value ordered = signedKeysOf(emit, values, order);

  // Less the last winner, the keys that are left wrap round to the top of the unsigned words, in the same order.
  Emitter wrapping(emit.builder(), emit.location(), /*isUnsigned=*/true);
  Shape result(shape);
  result.back() = count;
  Value winner = emit.reduce(ordered, nullptr, {"max", 1}), winners = emit.spread(winner, result, axis);
  for (int64_t round = 1; round < count; ++round) {
    winner = wrapping.reduce({ordered, emit.spread(winner, shape, axis)}, [](Scalars x) { return x[0] - x[1]; },
                             {"max", 1, [](Scalars x) { return x[0] + x[1]; }, winner});
    winners = emit.map(result, {emit.coordinates(result, axis), emit.spread(winner, result, axis), winners},
                       [&](Scalars x) { return (x[0] == round).select(x[1], x[2]); });
  }
  return emit.map(result, winners,
                  [&](Scalars x) { return keys.indexOf(flipSize(x[0])).asUnsigned().to(emit.builder().getI64Type()); });
}

} // namespace tilewright::tt
