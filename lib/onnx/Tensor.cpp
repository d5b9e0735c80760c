#include "lib/onnx/Padded.h"

#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Scalar.h"

#include <cmath>
#include <numeric>

using namespace mlir;

namespace tilewright::importer {

bool Tensor::varies() const { return value_ && node_->live().markOf(value_); }

Extent Tensor::liveExtent(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    return 1;
  axis = tt::fromFront(axis, rank());
  return varies() ? node_->live().markOf(value_)->axes[axis].extent() : tt::shapeOf(value_)[axis];
}

LiveShape Tensor::liveShape() const {
  return llvm::map_to_vector(axesFrom(0, rank()), [&](int64_t axis) { return liveExtent(axis); });
}

int64_t Tensor::extent(int64_t axis) const {
  Extent live = liveExtent(axis);
  if (!live.known())
    node_->fail(mustBeFixed(node_->data().operatorName, live));
  return live.known().value_or(1);
}

Shape Tensor::shape() const {
  return llvm::map_to_vector(axesFrom(0, rank()), [&](int64_t axis) { return extent(axis); });
}

Tensor Tensor::filled(double fill) const {
  if (!varies())
    return *this;
  Padded padded(*node_, *this);
  for (int64_t axis : padded.varyingAxes())
    padded.closeGaps(axis);
  padded.fill(padded.varyingAxes(), like(fill));
  return padded.data;
}

Tensor Tensor::limited(int64_t axis, const Extent &extent) const {
  Padded padded(*node_, *this);
  padded.closeGaps(axis = checkedAxis(axis));
  return padded.with(axis, {extent, padded.data.extent(axis)});
}

Type Tensor::element() const { return value_ ? tt::elementTypeOf(value_) : node_->builder().getF32Type(); }
int64_t Tensor::checkedAxis(int64_t axis) const { return node_->checkedAxis(axis, rank()); }
Tensor Tensor::like(double number) const { return node_->constant({}, element(), number); }

Tensor Tensor::apply(StringRef function, ArrayRef<Operand> others) const {
  SmallVector<Tensor> operands{*this};
  for (const Operand &other : others)
    operands.push_back(other.number   ? operands.back().like(*other.number)
                       : other.extent ? node_->live().scalarOf(*node_, *other.extent, operands.back().element())
                                      : other.tensor);
  return node_->make("elementwise", operands, {{"function", function}});
}

Tensor Tensor::operator+(Operand other) const { return apply("add", other); }
Tensor Tensor::operator-(Operand other) const { return apply("sub", other); }
Tensor Tensor::operator*(Operand other) const { return apply("mul", other); }
Tensor Tensor::operator/(Operand other) const { return apply("div", other); }
Tensor Tensor::operator<(Operand other) const { return apply("lt", other); }
Tensor Tensor::operator>(Operand other) const { return apply("gt", other); }
Tensor Tensor::operator<=(Operand other) const { return apply("le", other); }
Tensor Tensor::operator>=(Operand other) const { return apply("ge", other); }
Tensor Tensor::operator&(Operand other) const { return apply("and", other); }
Tensor Tensor::operator|(Operand other) const { return apply("or", other); }
Tensor Tensor::operator<<(Operand other) const { return apply("shl", other); }
Tensor Tensor::operator>>(Operand other) const { return apply("shr", other); }
Tensor Tensor::operator==(Operand other) const { return apply("eq", other); }
Tensor Tensor::operator!=(Operand other) const { return apply("ne", other); }
Tensor Tensor::scaled(double factor) const { return factor == 1 ? *this : *this * factor; }
Tensor Tensor::clamp(Operand lowest, Operand highest) const { return apply("max", lowest).apply("min", highest); }
Tensor Tensor::select(Tensor ifTrue, Operand ifFalse) const { return apply("select", {ifTrue, ifFalse}); }
Tensor Tensor::cast(Type type) const { return type == element() ? *this : node_->make("cast", *this, {}, {}, type); }

Tensor Tensor::bitcast(Type type) const { return node_->make("bitcast", *this, {}, {}, type); }

Tensor Tensor::widened() const {
  return isFloat() && element().getIntOrFloatBitWidth() < 32 ? cast(node_->builder().getF32Type()) : *this;
}

Tensor Tensor::asReals() const { return isFloat() ? *this : cast(node_->builder().getF32Type()); }
Tensor Tensor::asWords() const { return cast(node_->builder().getI32Type()); }

Tensor Tensor::saturate(Type integer) const {
  int bits = integer.getIntOrFloatBitWidth() - !integer.isUnsignedInteger();
  double end = std::ldexp(1, bits), lowest = integer.isUnsignedInteger() ? 0 : -end;
  Tensor whole = widened().apply("round");
  if (bits <= std::numeric_limits<float>::digits)
    return whole.clamp(lowest, end - 1).cast(integer);
  // No f32 is the highest value of so wide a type.
  Tensor highest = like(lowest).cast(integer).apply("not");
  return (whole >= end).select(highest, whole.apply("max", {lowest}).cast(integer));
}

Tensor Tensor::reshape(const LiveShape &to) const {
  if (to == liveShape())
    return *this;
  return varies() || !to.known() ? reshapePadded(*node_, *this, to) : node_->make("reshape", *this, {}, *to.known());
}

Tensor Tensor::broadcast(const LiveShape &to) const {
  if (to == liveShape())
    return *this;
  return varies() || !to.known() ? broadcastPadded(*node_, *this, to)
                                 : node_->make("broadcast", *this, {}, *to.known());
}

Tensor Tensor::transpose(Integers permutation) const {
  return node_->make("transpose", *this, {{"permutation", permutation}});
}

Tensor Tensor::swap(int64_t first, int64_t second) const {
  Shape order = axesFrom(0, rank());
  first = checkedAxis(first);
  second = checkedAxis(second);
  if (node_->hasFailed() || first == second)
    return *this;
  std::swap(order[first], order[second]);
  return transpose(order);
}

Tensor Tensor::unsqueeze(int64_t axis) const {
  LiveShape to = liveShape();
  to.insert(to.begin() + node_->checkedAxis(axis, rank() + 1), 1);
  return reshape(to);
}

Tensor Tensor::along(int64_t axis, int64_t rank) const {
  LiveShape to = Shape(std::max<int64_t>(rank - node_->checkedAxis(axis, rank), 1), 1);
  to.front() = liveShape().product();
  return reshape(to);
}

/// `values`, with the entry for an axis that has been checked replaced.
template <typename Values>
static Values with(Values values, size_t axis, typename Values::value_type value) {
  if (axis < values.size())
    values[axis] = value;
  return values;
}

Tensor Tensor::repeatEach(int64_t axis, int64_t count) const {
  axis = checkedAxis(axis);
  Tensor spaced = unsqueeze(axis + 1);
  return spaced.broadcast(with(spaced.liveShape(), axis + 1, count))
      .reshape(with(liveShape(), axis, liveExtent(axis) * count));
}

Tensor Tensor::slice(int64_t axis, const Extent &first, const Extent &count, int64_t step) const {
  axis = checkedAxis(axis);
  if (first == 0 && step == 1 && count == liveExtent(axis))
    return *this;
  if (varies() || !first.known() || !count.known())
    return slicePadded(*node_, *this, axis, first, count, step);
  int64_t start = first.constant(), size = count.constant();
  return node_->make("slice", *this,
                     {{"starts", with(Shape(rank(), 0), axis, size ? start : 0)},
                      {"sizes", with(shape(), axis, size)},
                      {"steps", with(Shape(rank(), 1), axis, size > 1 ? step : 1)}});
}

std::vector<Tensor> Tensor::split(int64_t axis, const LiveShape &sizes) const {
  Extent whole = liveExtent(checkedAxis(axis)), start, sum = std::accumulate(sizes.begin(), sizes.end(), Extent());
  if (!whole.known())
    node_->requireEqual(sum, whole);
  auto mayFit = [&](const Extent &size) { return size.highest() >= 0 && size.lowest() <= whole.highest(); };
  if (!node_->require(llvm::all_of(sizes, mayFit) && (sum - whole).known().value_or(0) == 0,
                      "cannot split extent " + whole.text() + " into parts " + sizes.text()))
    return std::vector<Tensor>(sizes.size(), Tensor(*node_, nullptr));
  node_->requireEqual(sum, whole);
  std::vector<Tensor> parts;
  for (const Extent &size : sizes)
    parts.push_back(slice(axis, std::exchange(start, start + size), size.atMost(whole.highest())));
  return parts;
}

Tensor Tensor::at(int64_t axis, int64_t index) const {
  axis = checkedAxis(axis);
  return slice(axis, index, 1).reshapeAxes(axis, axis + 1, {});
}

Tensor Tensor::moveLast(int64_t axis) const {
  Shape order = axesFrom(0, checkedAxis(axis));
  int64_t moved = order.size();
  order.append(axesFrom(moved + 1, rank()));
  order.push_back(moved);
  return transpose(order);
}

Tensor Tensor::moveLastTo(int64_t axis) const {
  Shape order = axesFrom(0, rank() - 1);
  order.insert(order.begin() + checkedAxis(axis), rank() - 1);
  return transpose(order);
}

Tensor Tensor::reshapeAxes(int64_t first, int64_t end, const LiveShape &extents) const {
  LiveShape to = liveShape();
  if (!node_->require(0 <= first && first <= end && end <= rank(), "shape " + to.text() + " has too few dimensions"))
    return {*node_, nullptr};
  to.insert(to.erase(to.begin() + first, to.begin() + end), extents.begin(), extents.end());
  return reshape(to);
}

Tensor Tensor::pad(Integers low, Integers high, double fill) const {
  if (varies()) {
    Tensor x = *this;
    for (auto [axis, before, after] : llvm::enumerate(low, high))
      x = x.padAxis(axis, before, after, fill);
    return x;
  }
  return node_->make("pad", *this,
                     {{"low", low}, {"high", high}, {"fill", tt::numberAttribute(tt::signless(element()), fill)}});
}

Tensor Tensor::padAxis(int64_t axis, const Extent &low, const Extent &high, double fill) const {
  axis = checkedAxis(axis);
  if (low == 0 && high == 0)
    return *this;
  if (!low.known() || !high.known() || !liveExtent(axis).known())
    return padPadded(*node_, *this, axis, low, high, like(fill));
  Padded padded(*node_, *this);
  padded.data = padded.data.pad(with(Shape(rank(), 0), axis, low.constant()),
                                with(Shape(rank(), 0), axis, high.constant()), fill);
  return padded.with(axis, padded.data.extent(axis));
}

Tensor Tensor::gather(Tensor indices, int64_t axis) const {
  return node_->make("gather", {*this, indices}, {{"axis", axis}});
}

Tensor Tensor::gatherElements(Tensor indices, int64_t axis) const {
  return node_->make("gather", {*this, indices}, {{"axis", axis}, {"elements", true}});
}

Tensor Tensor::reduce(StringRef kind, Integers axes, bool keep) const {
  return node_->make("reduce", *this, {{"kind", kind}, {"axes", axes}, {"keep", keep}});
}

Tensor Tensor::matmul(Tensor right) const { return node_->make("matmul", {*this, right}); }

Tensor Tensor::softmax(int64_t axis, bool log) const {
  return node_->make("softmax", *this, {{"axis", axis}, {"log", log}});
}

} // namespace tilewright::importer
