// A top-k along the last axis. `Selection` prices the methods.

#include "passes/front/Decompose.h"
#include "passes/front/Search.h"
#include "passes/front/Selection.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

using Method = Selection::Method;

/// Between sign and magnitude and two's complement, keeping the order.
Scalar flipSize(Scalar key) { return (key < 0).select(key ^ INT32_MAX, key); }

Scalar nanAsInfinity(Scalar value) {
  return value.isFloat() ? value.isNan().select(value.like(INFINITY), value) : value;
}

bool dependsOnArguments(Value tensor) {
  SetVector<Value> behind(llvm::from_range, ValueRange(tensor));
  for (size_t next = 0; next < behind.size(); ++next) {
    Operation *op = behind[next].getDefiningOp();
    if (!op)
      return true;
    behind.insert_range(op->getOperands());
  }
  return false;
}

/// Some elements of each line, in any order, with their places in it as i32.
struct Elements {
  Value values, indices;
};

class Selector {
public:
  Selector(const Emitter &emit, const Selection &prices, Value values, int64_t count, Order order)
      : emit_(emit), words_(emit.builder(), emit.location()), prices_(prices), order_(order), count_(count),
        element_(elementTypeOf(values)), lines_(shapeOf(values).drop_back()), axis_(std::ssize(lines_)),
        winners_(extendedBy(lines_, count)) {}

  /// The winners' values are null unless they come for free.
  Elements select(Value values, bool needsOrder) const {
    int64_t length = shapeOf(values).back();
    Shape sizes = prices_.ofLines(length, needsOrder).sizes;
    if (sizes.empty())
      return among(numbered(values), values, needsOrder);

    // The best elements all lie in the groups with the best leaders, or after the last whole group.
    int64_t size = sizes.front(), grouped = length / size * size;
    Value groups = select(leadersOf(values, size, length), /*needsOrder=*/false).indices;
    for (int64_t smaller : llvm::drop_begin(sizes)) {
      Elements leaders{leadersOf(membersOf(values, groups, size), smaller, length), numbersIn(groups, size / smaller)};
      groups = among(leaders, length / smaller).indices;
      size = smaller;
    }
    if (!isKeyed(length) && isKeyed(count_ * size + length - grouped))
      return byPlaces(values, groups, size, grouped);
    return among({withRest(membersOf(values, groups, size), values, grouped),
                  withRest(numbersIn(groups, size), numbered(values).indices, grouped)},
                 values, needsOrder);
  }

private:
  bool isKeyed(int64_t bound) const { return Keys::canHold(emit_, element_, bound); }

  Elements numbered(Value values) const { return {values, emit_.coordinates(shapeOf(values), axis_)}; }

  /// `some`, and then the elements of `all` from `first` on.
  Value withRest(Value some, Value all, int64_t first) const {
    if (first == shapeOf(all).back())
      return some;
    Index index = emit_.dimensions(axis_ + 1);
    index.back() = index.back() + first;
    // Otherwise all of the tensor might be turned, to move these few columns.
    Value rest = buildCopy(emit_.builder(), emit_.location(),
                           emit_.view(all, extendedBy(lines_, shapeOf(all).back() - first), index));
    rest.getDefiningOp<GenericOp>().setStays(true);
    return concatenate(emit_, {some, rest}, axis_);
  }

  /// The whole groups of each line.
  Value inGroups(Value values, int64_t size) const {
    Index index = emit_.dimensions(axis_ + 2);
    index[axis_] = index[axis_] * size + index.back();
    index.pop_back();
    return emit_.view(values, extendedBy(extendedBy(lines_, shapeOf(values).back() / size), size), index);
  }

  /// A line is too long for keys, but the members of its winning `groups` are not. Once those are in order, a member's
  /// place among them settles a tie as its index would.
  Elements byPlaces(Value values, Value groups, int64_t size, int64_t grouped) const {
    if (prices_.canSort(count_)) {
      Value keys = sort({groups}, [](Scalars x) { return x[0] ^ INT32_MAX; });
      groups = words_.map(winners_, keys, [](Scalars x) { return x[0] ^ INT32_MAX; });
    } else {
      groups = ranked(groups, groups, [](Scalars x) { return x[0] < x[1]; });
    }
    Value members = withRest(membersOf(values, groups, size), values, grouped);
    Elements best = among(numbered(members), members, /*needsOrder=*/true);
    double bits = llvm::Log2_64(size);
    Shape pairs = extendedBy(winners_, count_);
    Value slots = words_.map(winners_, best.indices, [&](Scalars x) { return x[0] >> bits; });
    Value own = matching(groups, emit_.coordinates(pairs, axis_ + 1), emit_.spread(slots, pairs, axis_ + 1));
    return {best.values, words_.map(winners_, {best.indices, own}, [&](Scalars x) {
              return (x[0] < count_ * size).select(x[1] << bits | (x[0] & size - 1), x[0] + (grouped - count_ * size));
            })};
  }

  /// For each winner, the one of `labels` at which two tensors are equal. They have a row of labels for each winner.
  Value matching(Value labels, Value first, Value second) const {
    return words_.reduce({emit_.spread(labels, shapeOf(first), axis_), first, second},
                         [](Scalars x) { return (x[1] == x[2]).select(x[0], 0); }, {"sum", 1});
  }

  /// Of `values`, which come from lines of `length`.
  Value leadersOf(Value values, int64_t size, int64_t length) const {
    return emit_.reduce(inGroups(values, size), [&](Scalars x) { return isKeyed(length) ? x[0] : nanAsInfinity(x[0]); },
                        {order_.largest ? "max" : "min", 1});
  }

  Value membersOf(Value values, Value groups, int64_t size) const {
    Value indices = emit_.spread(groups, extendedBy(winners_, size), axis_ + 1);
    return emit_.reshape(gatherElements(emit_, inGroups(values, size), indices, axis_),
                         extendedBy(lines_, count_ * size));
  }

  /// Those of the members, if each of `groups` has `size`.
  Value numbersIn(Value groups, int64_t size) const {
    Shape shape = extendedBy(winners_, size);
    Value numbers = words_.map(shape, {emit_.spread(groups, shape, axis_ + 1), emit_.coordinates(shape, axis_ + 1)},
                               [&](Scalars x) { return x[0] << llvm::Log2_64(size) | x[1]; });
    return emit_.reshape(numbers, extendedBy(lines_, count_ * size));
  }

  Elements among(Elements candidates, Value wholeLines, bool needsOrder) const {
    return among(candidates, shapeOf(wholeLines).back(), needsOrder ? wholeLines : nullptr);
  }

  /// The indices lie below `bound`. With the `wholeLines` that they point into, the best come first.
  Elements among(Elements candidates, int64_t bound, Value wholeLines = nullptr) const {
    Method method = prices_.among(shapeOf(candidates.values).back(), bound, wholeLines != nullptr).method;
    if (isKeyed(bound))
      return byKeys(candidates, Keys(bound, order_), method);
    if (method != Method::Sorting)
      return {nullptr, byPairs(candidates, method)};
    Value indices = bySortingTwice(candidates);
    return {nullptr, wholeLines
                         ? byPairs({gatherElements(emit_, wholeLines, indices, axis_), indices}, Method::Counting)
                         : indices};
  }

  Elements byKeys(Elements candidates, const Keys &keys, Method method) const {
    auto keyOf = [&](Scalars x) { return keys.of(x[0], x[1]); };
    SmallVector<Value> inputs{candidates.values, candidates.indices};
    Value best;
    if (method == Method::Sorting) {
      best = sort(inputs, keyOf);
    } else {
      Value all = words_.map(shapeOf(inputs[0]), inputs, [&](Scalars x) { return flipSize(keyOf(x)); });
      best = method == Method::Rounds ? greatestInRounds(all) : ranked(all, all, [](Scalars x) { return x[0] > x[1]; });
    }
    auto decoded = [&](Formula part) {
      return words_.map(winners_, best,
                        [&](Scalars x) { return part(method == Method::Sorting ? x[0] : flipSize(x[0])); });
    };
    return {decoded([&](Scalars x) { return keys.valueOf(x[0], element_); }),
            decoded([&](Scalars x) { return keys.indexOf(x[0]); })};
  }

  /// The greatest keys in sign and magnitude, the greatest first. If that takes several passes, no two may be equal.
  Value sort(SmallVector<Value> inputs, Formula keyOf) const {
    ArrayRef<int64_t> shape = shapeOf(inputs[0]);
    size_t given = inputs.size();
    SmallVector<Value> pieces;
    for (int64_t done = 0; done < count_;) {
      int64_t tiles = tilesAlong(std::min(Selection::kSortedAtOnce, count_ - done));
      // Each further pass leaves out what is no worse than the last of the pass before.
      auto body = [&](OpBuilder &builder, ValueRange arguments) {
        SmallVector<Scalar> x = emit_.scalars(builder, arguments);
        Scalar key = keyOf(ArrayRef(x).take_front(given)).asUnsigned(false);
        if (x.size() > given)
          key = (flipSize(key) < flipSize(x.back().asUnsigned(false))).select(key, -1);
        return SmallVector<Value>(tiles, key.value());
      };
      auto combiner = [&](OpBuilder &builder, ValueRange arguments) {
        SmallVector<Scalar> x = words_.scalars(builder, arguments);
        return llvm::map_to_vector(llvm::seq(tiles), [&](int64_t i) { return greaterKey(x[i], x[tiles + i]).value(); });
      };
      SmallVector<Attribute> least(tiles, emit_.builder().getI32IntegerAttr(-1));
      ValueRange best = buildGeneric(emit_.builder(), emit_.location(), shape, inputs, body,
                                     {1, least, combiner, {}, nullptr, /*isTopK=*/true})
                            .getResults();
      Index index = emit_.dimensions(shape.size());
      for (Value tile : best) {
        pieces.push_back(emit_.view(tile, extendedBy(lines_, std::min(kTopK, count_ - done)), index));
        done += kTopK;
      }
      index.back() = emit_.builder().getAffineConstantExpr(kTopK - 1);
      inputs.resize(given);
      inputs.push_back(emit_.view(best.back(), shape, index));
    }
    return concatenate(words_, pieces, axis_);
  }

  /// A signed word that is greater for a better value, and equal for an equal one.
  Scalar wordOf(Scalar value) const {
    Type word = emit_.builder().getI32Type();
    if (value.isFloat()) {
      value = nanAsInfinity(value);
      return flipSize((order_.largest ? value + 0 : value.like(0) - value).bitcast(word).asUnsigned(false));
    }
    Scalar bits = value.to(word).asUnsigned(false);
    bits = value.isUnsigned() ? bits ^ INT32_MIN : bits;
    return order_.largest ? bits : ~bits;
  }

  /// Values that fill a word leave no room for an index. So one sort finds the last winner's value, and another the
  /// indices of all better elements and of the first that equal it.
  Value bySortingTwice(Elements candidates) const {
    ArrayRef<int64_t> shape = shapeOf(candidates.values);
    Value best = sort({candidates.values}, [&](Scalars x) { return flipSize(wordOf(x[0])); });
    Index index = emit_.dimensions(axis_);
    index.push_back(emit_.builder().getAffineConstantExpr(count_ - 1));
    Value last = words_.map(lines_, emit_.view(best, lines_, index), [](Scalars x) { return flipSize(x[0]); });
    Value keys = sort({candidates.values, candidates.indices, emit_.spread(last, shape, axis_)}, [&](Scalars x) {
      Scalar word = wordOf(x[0]), key = x[1] ^ Selection::kLastIndex;
      return (word < x[2]).select(key.like(-1), (word == x[2]).select(key, key | (Selection::kLastIndex + 1)));
    });
    return words_.map(winners_, keys, [](Scalars x) { return ~x[0] & Selection::kLastIndex; });
  }

  /// Of distinct signed keys.
  Value greatestInRounds(Value keys) const {
    // Less the last winner, the keys that are left wrap round to the top of the unsigned words, in the same order.
    Emitter wrapping(emit_.builder(), emit_.location(), /*isUnsigned=*/true);
    Value winner = words_.reduce(keys, nullptr, {"max", 1}), winners = emit_.spread(winner, winners_, axis_);
    for (int64_t round = 1; round < count_; ++round) {
      winner =
          wrapping.reduce({keys, emit_.spread(winner, shapeOf(keys), axis_)}, [](Scalars x) { return x[0] - x[1]; },
                          {"max", 1, [](Scalars x) { return x[0] + x[1]; }, winner});
      winners =
          words_.map(winners_, {emit_.coordinates(winners_, axis_), emit_.spread(winner, winners_, axis_), winners},
                     [&](Scalars x) { return (x[0] == round).select(x[1], x[2]); });
    }
    return winners;
  }

  /// Counts the rivals that beat each element, and then finds the one of `labels` with each such count. An element is
  /// one of each of `parts`, and `isBeaten` sees its rival's and then its own.
  Value ranked(Value labels, ValueRange parts, Formula isBeaten) const {
    Shape pairs = extendedBy(shapeOf(labels), shapeOf(labels).back());
    SmallVector<Value> inputs;
    for (int64_t repeated : {axis_, axis_ + 1})
      for (Value part : parts)
        inputs.push_back(emit_.spread(part, pairs, repeated));
    Value places = emit_.reduce(emit_.convert(emit_.map(pairs, inputs, isBeaten), emit_.builder().getI32Type()),
                                nullptr, {"sum", 1});
    pairs[axis_] = count_;
    return matching(labels, emit_.spread(places, pairs, axis_), emit_.coordinates(pairs, axis_));
  }

  /// The winners' indices, by comparisons of values and indices.
  Value byPairs(Elements candidates, Method method) const {
    ArrayRef<int64_t> shape = shapeOf(candidates.values);
    auto firstBeatsSecond = [&](Scalars x) { return beats({x[0], x[1]}, {x[2], x[3]}, order_); };
    Value indices = candidates.indices;
    Value values = emit_.map(shape, candidates.values, [](Scalars x) { return nanAsInfinity(x[0]); });
    if (method == Method::Counting)
      return ranked(indices, {values, indices}, firstBeatsSecond);

    // Each round finds the best of what the previous winner beats.
    TypedAttr worst = worstValue(emit_, element_, order_);
    SmallVector<Value> left{values, indices}, winners;
    for (int64_t round = 0; round < count_; ++round) {
      ValueRange best = findBest(emit_, left, 1, order_, [](Scalars x) { return Candidate{x[0], x[1]}; });
      // With 64-bit values, this is all that one generic can read.
      Value isLeft =
          emit_.map(shape, {emit_.spread(best[0], shape, axis_), emit_.spread(best[1], shape, axis_), values, indices},
                    firstBeatsSecond);
      left = {emit_.map(shape, {isLeft, values}, [&](Scalars x) { return x[0].select(x[1], x[1].constant(worst)); }),
              emit_.map(shape, {isLeft, indices}, [](Scalars x) { return x[0].select(x[1], INT32_MAX); })};
      winners.push_back(emit_.reshape(best[1], extendedBy(lines_, 1)));
    }
    return concatenate(emit_, winners, axis_);
  }

  /// The second reads integers as signed, whatever the values are.
  const Emitter &emit_, words_;
  const Selection &prices_;
  Order order_;
  int64_t count_;
  Type element_;
  Shape lines_;
  int64_t axis_;
  Shape winners_;
};

} // namespace

Value decompose(const Emitter &emit, TopKOp op, ValueRange operands) {
  int64_t rank = shapeOf(op).size(), axis = fromFront(op.getAxis(), rank), count = op.getCount();
  Value values = emit.moveLast(operands[0], axis);
  Type element = elementTypeOf(values);
  Estimates estimates(op);
  Selection prices(estimates, {.lines = llvm::product_of(shapeOf(values).drop_back()),
                               .count = count,
                               .isWord = element.getIntOrFloatBitWidth() <= 32,
                               .isNarrow = emit.isCoarse() && element.isF32(),
                               .isConstant = !dependsOnArguments(values),
                               .isOneChip = meshOf(op).chips() == 1});
  Elements winners = Selector(emit, prices, values, count, {!op.getSmallest()}).select(values, /*needsOrder=*/true);
  Value result = !op.getValues()  ? Emitter(emit.builder(), emit.location(), /*isUnsigned=*/true)
                                        .convert(winners.indices, emit.builder().getI64Type())
                 : winners.values ? winners.values
                                  : gatherElements(emit, values, winners.indices, rank - 1);
  return emit.transpose(result, computePermutationVector(rank, rank - 1, axis));
}

} // namespace tilewright::tt
