// Layer, RMS, instance and group norms.

#include "passes/front/Decompose.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The elements that share their statistics: those of the last `dimensions`, for so many `neighbours` along the one
/// before.
struct Groups {
  /// A group norm reshapes its input so that each group is a row, which would cut all tiles apart. It is computed in
  /// the shape from before, where that has such groups.
  Groups(Value input, int64_t axis, ValueRange weights) : shape(shapeOf(input)), dimensions(shape.size() - axis) {
    auto variesInGroup = [&](Value each) {
      return !splatOf(each) && llvm::product_of(shapeOf(each).take_back(dimensions)) > 1;
    };
    Access access = Access::of(input);
    ArrayRef<int64_t> source = shapeOf(access.source);
    if (llvm::any_of(weights, variesInGroup) || !access.isReshape())
      return;
    constexpr int64_t kFewestTogether = 16;
    size_t whole = 0;
    int64_t rest = size();
    while (whole < source.size() && rest > 1 && rest % source.end()[-1 - whole] == 0)
      rest /= source.end()[-1 - whole++];
    if (size() >= rest * kFewestTogether && whole < source.size() + (rest == 1) &&
        (rest == 1 || source.end()[-1 - whole] % rest == 0))
      std::tie(shape, dimensions, neighbours) = std::tuple(Shape(source), whole, rest);
  }

  int64_t size() const { return neighbours * llvm::product_of(ArrayRef(shape).take_back(dimensions)); }

  /// Sums some `terms` of the input over each group, and gives every element its group's results.
  SmallVector<Value> statistics(const Emitter &emit, Value input, size_t sums, ScalarBuilder terms,
                                ScalarBuilder finish) const {
    auto add = [&](OpBuilder &builder, ValueRange values) {
      SmallVector<Scalar> x = emit.scalars(builder, values);
      return llvm::map_to_vector(llvm::seq(sums), [&](size_t sum) { return (x[sum] + x[sums + sum]).value(); });
    };
    SmallVector<Attribute> zeros(sums, emit.identity("sum", elementTypeOf(input)));
    ValueRange results =
        buildGeneric(emit.builder(), emit.location(), shape, input, terms,
                     {static_cast<int64_t>(dimensions), zeros, add, {}, neighbours == 1 ? finish : nullptr})
            .getResults();
    Index index = emit.dimensions(shape.size() - dimensions);
    if (neighbours > 1) {
      Shape grouped(shapeOf(results[0]));
      grouped.back() /= neighbours;
      grouped.push_back(neighbours);
      auto parts = llvm::map_to_vector(results, [&](Value result) { return emit.reshape(result, grouped); });
      auto unchanged = [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); };
      results = buildGeneric(emit.builder(), emit.location(), grouped, parts, unchanged, {1, zeros, add, {}, finish})
                    .getResults();
      index.back() = index.back().floorDiv(neighbours);
    }
    return llvm::map_to_vector(results, [&](Value result) { return emit.view(result, shape, index); });
  }

  Shape shape;
  size_t dimensions;
  int64_t neighbours = 1;
};

} // namespace

Value normalise(const Emitter &emit, ValueRange operands, int64_t axis, float epsilon, bool centres) {
  ArrayRef<int64_t> shape = shapeOf(operands[0]);
  Groups groups(operands[0], fromFront(axis, shape.size()), operands.drop_front());
  Value input = emit.reshape(operands[0], groups.shape);
  auto mean = [&](Formula term, Formula finish) {
    auto terms = [&](OpBuilder &builder, ValueRange values) {
      return SmallVector<Value>{term(emit.scalars(builder, values)).value()};
    };
    return groups.statistics(emit, input, 1, terms, [&](OpBuilder &builder, ValueRange sums) {
      return SmallVector<Value>{finish(Scalar(builder, sums[0]) / groups.size()).value()};
    })[0];
  };
  auto centre = [&](Value by) { input = emit.map(groups.shape, {input, by}, [](Scalars x) { return x[0] - x[1]; }); };
  Value scale;
  if (centres && emit.isCoarse()) {
    // One pass finds both. The sums cancel if the mean is far larger than the deviation, but rounding the input to bf16
    // has then lost far more than they do in f32.
    auto terms = [&](OpBuilder &builder, ValueRange values) {
      Scalar x(builder, values[0]);
      return SmallVector<Value>{x.value(), (x * x).value()};
    };
    SmallVector<Value> moments = groups.statistics(emit, input, 2, terms, [&](OpBuilder &builder, ValueRange sums) {
      SmallVector<Scalar> x = emit.scalars(builder, sums);
      double share = 1.0 / static_cast<double>(groups.size());
      Scalar average = x[0] * share;
      return SmallVector<Value>{average.value(),
                                ((x[1] * share - average * average).abs() + epsilon).apply("math.rsqrt").value()};
    });
    centre(moments[0]);
    scale = moments[1];
  } else {
    auto itself = [](Scalars x) { return x[0]; };
    if (centres)
      centre(mean(itself, itself));
    scale =
        mean([](Scalars x) { return x[0] * x[0]; }, [&](Scalars x) { return (x[0] + epsilon).apply("math.rsqrt"); });
  }
  SmallVector<Value> factors{input, scale};
  for (Value weights : operands.drop_front())
    factors.push_back(emit.reshape(emit.broadcast(weights, shape), groups.shape));
  Value result = emit.map(groups.shape, factors, [](Scalars x) {
    Scalar scaled = x[0] * x[1] * x[2];
    return x.size() > 3 ? scaled + x[3] : scaled;
  });
  return emit.reshape(result, shape);
}

} // namespace tilewright::tt
