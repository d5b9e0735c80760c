// The composites that look for elements. Each is a reduction over candidates, so none needs a store at a place that
// is known only at run time.

#include "passes/front/Decompose.h"
#include "passes/front/Selection.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// A value that is no NaN, and its i32 index.
struct Candidate {
  Scalar value, index;
};

Scalar withoutNan(Scalar comparison) {
  if (auto compare = comparison.value().getDefiningOp<arith::CmpFOp>())
    compare.setFastmath(arith::FastMathFlags::nnan);
  return comparison;
}

Scalar beats(Candidate a, Candidate b, Order order) {
  Scalar index = a.index.asUnsigned(false);
  Scalar isBetter = withoutNan(order.largest ? a.value > b.value : a.value < b.value);
  Scalar isTied = withoutNan(a.value == b.value);
  return isBetter | (isTied & (order.last ? index > b.index : index < b.index));
}

TypedAttr worstValue(const Emitter &emit, Type element, Order order) {
  return emit.identity(order.largest ? "max" : "min", element);
}

/// Finds the best candidate over the trailing `dimensions`. The first input has the type of the candidates' values.
ValueRange findBest(const Emitter &emit, ValueRange inputs, int64_t dimensions, Order order,
                    function_ref<Candidate(Scalars)> candidate, ScalarBuilder epilogue = nullptr) {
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

/// Where the first value and index beat the second. With 64-bit values, this is all that one generic can read.
Value compare(const Emitter &emit, ValueRange candidates, Order order) {
  return emit.map(shapeOf(candidates[0]), candidates,
                  [&](Scalars x) { return beats({x[0], x[1]}, {x[2], x[3]}, order); });
}

Shape extendedBy(ArrayRef<int64_t> shape, int64_t extent) {
  Shape extended(shape);
  extended.push_back(extent);
  return extended;
}

/// The best `count` along the last axis, with one search for each: the best of what the previous winner beats.
Value selectInRounds(const Emitter &emit, Value values, int64_t count, Order order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  int64_t axis = shape.size() - 1;
  TypedAttr worst = worstValue(emit, elementTypeOf(values), order);
  Value indices = emit.coordinates(shape, axis);
  SmallVector<Value> left{values, indices}, winners;
  for (int64_t round = 0; round < count; ++round) {
    ValueRange best = findBest(emit, left, 1, order, [](Scalars x) { return Candidate{x[0], x[1]}; });
    Value isLeft =
        compare(emit, {emit.spread(best[0], shape, axis), emit.spread(best[1], shape, axis), values, indices}, order);
    left = {emit.map(shape, {isLeft, values}, [&](Scalars x) { return x[0].select(x[1], x[1].constant(worst)); }),
            emit.map(shape, {isLeft, indices}, [](Scalars x) { return x[0].select(x[1], INT32_MAX); })};
    winners.push_back(emit.reshape(best[1], extendedBy(shape.drop_back(), 1)));
  }
  return concatenate(emit, winners, axis);
}

/// The same in two reductions: count the rivals that beat each element, then find the element with each such count.
/// Without an order, the values are distinct keys and the greatest is best.
Value selectByCounting(const Emitter &emit, Value values, int64_t count, std::optional<Order> order) {
  ArrayRef<int64_t> shape = shapeOf(values);
  int64_t axis = shape.size() - 1;
  Shape pairs = extendedBy(shape, shape.back());
  Value rivals = emit.spread(values, pairs, axis), own = emit.spread(values, pairs, axis + 1);
  Value isBeaten =
      order ? compare(emit, {rivals, emit.coordinates(pairs, axis + 1), own, emit.coordinates(pairs, axis)}, *order)
            : emit.map(pairs, {rivals, own}, [](Scalars x) { return x[0] > x[1]; });
  Value places = emit.reduce(emit.convert(isBeaten, emit.builder().getI32Type()), nullptr, {"sum", 1});
  pairs[axis] = count;
  return emit.reduce(
      {emit.coordinates(pairs, axis + 1), emit.spread(places, pairs, axis), emit.coordinates(pairs, axis)},
      [](Scalars x) { return (x[1] == x[2]).select(x[0], 0); }, {"sum", 1});
}

/// Counting costs the square of the length. But the best elements all lie in the `count` groups with the best leaders,
/// so it is enough to sort the leaders, and then the members of those groups.
Value selectByGroups(const Emitter &emit, Value values, int64_t count, std::optional<Order> order,
                     const Selection &prices) {
  ArrayRef<int64_t> shape = shapeOf(values), lines = shape.drop_back();
  int64_t axis = lines.size(), length = shape.back(), size = prices.byGroups(length).size;
  if (size == 1)
    return selectByCounting(emit, values, count, order);

  Order direction = order.value_or(Order{.largest = true});
  Shape grouped = extendedBy(extendedBy(lines, llvm::divideCeilSigned(length, size)), size);
  Index index = emit.dimensions(axis + 2);
  index[axis] = index[axis] * size + index.pop_back_val();
  Value members = emit.view(values, grouped, index, worstValue(emit, elementTypeOf(values), direction));
  Value groups =
      selectByGroups(emit, emit.reduce(members, nullptr, {direction.largest ? "max" : "min", 1}), count, order, prices);
  // Ties go to the first, so the candidates must keep their order.
  if (order)
    groups = gatherElements(emit, groups, selectByCounting(emit, groups, count, Order{.largest = false}), axis);
  grouped[axis] = count;
  Value candidates = gatherElements(emit, members, emit.spread(groups, grouped, axis + 1), axis);
  Value places = selectByGroups(emit, emit.reshape(candidates, extendedBy(lines, count * size)), count, order, prices);
  Value slots =
      emit.map(shapeOf(places), places, [&](Scalars x) { return x[0].asUnsigned() / static_cast<double>(size); });
  return emit.map(shapeOf(places), {gatherElements(emit, groups, slots, axis), places},
                  [&](Scalars x) { return x[0] * static_cast<double>(size) + (x[1] & static_cast<double>(size - 1)); });
}

enum class Method { Sorting, Rounds, Groups };

Method fastestMethod(const Selection &prices, TopKOp op, Value values, bool isKeyed) {
  // Each round and each pass is code of its own.
  constexpr int64_t kMostRounds = 64, kMostSorted = 8 * kTopK;
  int64_t length = shapeOf(values).back(), count = op.getCount();
  bool isOneChip = meshOf(op).chips() == 1;
  SmallVector<std::pair<int64_t, Method>> priced;
  if (isKeyed && isOneChip && count <= kMostSorted && !isConstant(Access::of(values).source))
    priced.emplace_back(prices.bySorting(length), Method::Sorting);
  if (count <= kMostRounds)
    priced.emplace_back(prices.inRounds(length), Method::Rounds);
  // Over a split axis, only rounds leave the tensor where it is.
  if (auto [cycles, size] = prices.byGroups(length); isOneChip || size == 1 || priced.empty())
    priced.emplace_back(cycles + prices.ofValues(length), Method::Groups);
  return llvm::min_element(priced)->second;
}

Value selectWithoutSorting(const Emitter &emit, Value values, int64_t count, Order order, Method method,
                           const Selection &prices) {
  if (canUseKeys(emit, values))
    return method == Method::Groups
               ? selectByGroups(emit, signedKeysOf(emit, values, order), count, std::nullopt, prices)
               : selectByKeys(emit, values, count, order);
  if (isa<FloatType>(elementTypeOf(values)))
    values =
        emit.map(shapeOf(values), values, [](Scalars x) { return x[0].isNan().select(x[0].like(INFINITY), x[0]); });
  return method == Method::Groups ? selectByGroups(emit, values, count, order, prices)
                                  : selectInRounds(emit, values, count, order);
}

} // namespace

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

Value decompose(const Emitter &emit, TopKOp op, ValueRange operands) {
  int64_t rank = shapeOf(op).size(), axis = fromFront(op.getAxis(), rank), count = op.getCount();
  Value values = emit.moveLast(operands[0], axis);
  Order order{!op.getSmallest()};
  SmallVector<int64_t> back = computePermutationVector(rank, rank - 1, axis);
  Estimates estimates(op);
  Selection prices(estimates, llvm::product_of(shapeOf(values).drop_back()), count, canUseKeys(emit, values));
  Method method = fastestMethod(prices, op, values, canUseKeys(emit, values));
  if (method == Method::Sorting)
    return emit.transpose(selectBySorting(emit, values, count, order, op.getValues()), back);
  Value indices = emit.transpose(selectWithoutSorting(emit, values, count, order, method, prices), back);
  return op.getValues() ? gatherElements(emit, operands[0], indices, axis) : indices;
}

// Each element of the result looks at all the updates on its own line along the axis.
Value decompose(const Emitter &emit, ScatterOp op, ValueRange operands) {
  if (typeOf(operands[1]).getNumElements() == 0)
    return operands[0];
  Shape shape(shapeOf(op)), distinct(shapeOf(operands[1]));
  int64_t rank = shape.size(), axis = fromFront(op.getAxis(), rank);
  bool replaces = op.getKind() == "replace";
  // Lines that share their indices, as when whole rows are replaced, need only one search.
  Access access = Access::of(operands[1]);
  for (int64_t i = 0; i < rank; ++i)
    if (replaces && i != axis && distinct[i] == shape[i] && !access.dependsOn(i))
      distinct[i] = shape[i] = 1;
  Value indices = checkedIndices(emit, emit.view(operands[1], distinct, emit.dimensions(rank)), shape[axis]);
  if (!indices)
    return nullptr;

  Shape line(shapeOf(op));
  line[axis] = 1;
  if (replaces && shapeOf(operands[1]) == ArrayRef(line))
    return emit.map(shapeOf(op), {indices, emit.coordinates(shape, axis), operands[2], operands[0]},
                    [](Scalars x) { return (x[0] == x[1]).select(x[2], x[3]); });

  Shape domain = extendedBy(shape, distinct[axis]);
  Index index = emit.dimensions(rank);
  index[axis] = emit.builder().getAffineDimExpr(rank);
  TypedAttr nowhere = emit.builder().getI32IntegerAttr(-1);
  auto reduceMatches = [&](Value terms, TypedAttr neutral, const Emitter &emitter, const Reducer &reducer) {
    return emitter.reduce(
        {terms, emit.view(indices, domain, index, nowhere), emit.coordinates(domain, axis)},
        [&](Scalars x) { return (x[1] == x[2]).select(x[0], x[0].constant(neutral)); }, reducer);
  };
  if (!replaces) {
    TypedAttr neutral = emit.identity(op.getKind(), elementTypeOf(operands[0]));
    auto withInput = [&](Scalars x) { return combine(op.getKind(), x[0], x[1]); };
    return reduceMatches(emit.view(operands[2], domain, index, neutral), neutral, emit,
                         {op.getKind(), 1, withInput, operands.take_front()});
  }
  Emitter asSigned(emit.builder(), emit.location());
  Value last = reduceMatches(emit.coordinates(domain, rank), nowhere, asSigned, {"max", 1});
  Shape padded(shapeOf(op));
  padded[axis] = distinct[axis];
  Value updates =
      emit.view(operands[2], padded, emit.dimensions(rank), emit.identity("sum", elementTypeOf(operands[0])));
  // Where nothing lands, -1 reads the last update, which is then not chosen.
  Value landed = gatherElements(emit, updates, emit.broadcast(last, shapeOf(op)), axis);
  return emit.map(shapeOf(op), {last, operands[0], landed}, [](Scalars x) { return (x[0] == -1).select(x[1], x[2]); });
}

} // namespace tilewright::tt
