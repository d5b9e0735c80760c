#include "lib/onnx/Node.h"

#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Scalar.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {

int64_t Tensor::extent(int64_t axis) const {
  return axis < -rank() || axis >= rank() ? 1 : shape()[tt::fromFront(axis, rank())];
}

Type Tensor::element() const { return value_ ? tt::elementTypeOf(value_) : node_->builder().getF32Type(); }
int64_t Tensor::checkedAxis(int64_t axis) const { return node_->checkedAxis(axis, rank()); }
Tensor Tensor::like(double number) const { return node_->constant({}, element(), number); }

Tensor Tensor::apply(StringRef function, ArrayRef<Operand> others) const {
  SmallVector<Tensor> operands{*this};
  for (const Operand &other : others)
    operands.push_back(other.number ? operands.back().like(*other.number) : other.tensor);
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

Tensor Tensor::reshape(Integers to) const {
  return to == Integers(shape()) ? *this : node_->make("reshape", *this, {}, to);
}

Tensor Tensor::broadcast(Integers to) const {
  return to == Integers(shape()) ? *this : node_->make("broadcast", *this, {}, to);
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
  Shape to = shape();
  to.insert(to.begin() + node_->checkedAxis(axis, rank() + 1), 1);
  return reshape(to);
}

Tensor Tensor::along(int64_t axis, int64_t rank) const {
  Shape to(std::max<int64_t>(rank - node_->checkedAxis(axis, rank), 1), 1);
  to.front() = size();
  return reshape(to);
}

/// `values`, with the entry for an axis that has been checked replaced.
static Shape with(Shape values, size_t axis, int64_t value) {
  if (axis < values.size())
    values[axis] = value;
  return values;
}

Tensor Tensor::repeatEach(int64_t axis, int64_t count) const {
  axis = checkedAxis(axis);
  Tensor spaced = unsqueeze(axis + 1);
  return spaced.broadcast(with(spaced.shape(), axis + 1, count)).reshape(with(shape(), axis, extent(axis) * count));
}

Tensor Tensor::slice(int64_t axis, int64_t start, int64_t size, int64_t step) const {
  axis = checkedAxis(axis);
  if (start == 0 && step == 1 && size == extent(axis))
    return *this;
  return node_->make("slice", *this,
                     {{"starts", with(Shape(rank(), 0), axis, size ? start : 0)},
                      {"sizes", with(shape(), axis, size)},
                      {"steps", with(Shape(rank(), 1), axis, size > 1 ? step : 1)}});
}

std::vector<Tensor> Tensor::split(int64_t axis, Integers sizes) const {
  int64_t whole = extent(checkedAxis(axis)), start = 0;
  bool suit =
      llvm::all_of(sizes, [&](int64_t size) { return size >= 0 && size <= whole; }) && llvm::sum_of(sizes) == whole;
  if (!node_->require(suit, "cannot split extent " + Twine(whole) + " into parts " + tt::describe(sizes)))
    return std::vector<Tensor>(sizes.size(), Tensor(*node_, nullptr));
  std::vector<Tensor> parts;
  for (int64_t size : sizes)
    parts.push_back(slice(axis, std::exchange(start, start + size), size));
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

Tensor Tensor::reshapeAxes(int64_t first, int64_t end, Integers extents) const {
  Shape to = shape();
  if (!node_->require(0 <= first && first <= end && end <= rank(),
                      "shape " + tt::describe(to) + " has too few dimensions"))
    return {*node_, nullptr};
  to.insert(to.erase(to.begin() + first, to.begin() + end), extents.begin(), extents.end());
  return reshape(to);
}

Tensor Tensor::pad(Integers low, Integers high, double fill) const {
  return node_->make("pad", *this,
                     {{"low", low}, {"high", high}, {"fill", tt::numberAttribute(tt::signless(element()), fill)}});
}

Tensor Tensor::padAxis(int64_t axis, int64_t low, int64_t high, double fill) const {
  axis = checkedAxis(axis);
  return low || high ? pad(with(Shape(rank(), 0), axis, low), with(Shape(rank(), 0), axis, high), fill) : *this;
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
