#include "passes/front/Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright::tt {

SmallVector<Scalar> Emitter::scalars(OpBuilder &builder, ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) { return Scalar(builder, value, isUnsigned_); });
}

Value Emitter::constant(TypedAttr value) const { return arith::ConstantOp::create(builder_, location_, value); }

Value Emitter::splat(ArrayRef<int64_t> shape, TypedAttr element) const {
  auto type = RankedTensorType::get(shape, element.getType());
  return constant(DenseElementsAttr::get(type, ArrayRef<Attribute>(element).take_front(type.getNumElements())));
}

Value Emitter::coordinates(ArrayRef<int64_t> shape, int64_t axis) const {
  Value iota = IotaOp::create(builder_, location_, RankedTensorType::get(shape[axis], builder_.getI32Type()));
  return view(iota, shape, builder_.getAffineDimExpr(axis));
}

Value Emitter::view(Value source, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> index, TypedAttr fill) const {
  if (llvm::is_contained(shape, 0) || typeOf(source).getNumElements() == 0)
    return splat(shape, fill ? fill : builder_.getZeroAttr(elementTypeOf(source)));
  Index guard;
  for (auto [coordinate, extent] : llvm::zip_equal(index, shapeOf(source)))
    for (AffineExpr condition : {coordinate, extent - 1 - coordinate})
      if (fill && rangeOf(condition, {shape}).lowest < 0)
        guard.push_back(condition);
  if (!guard.empty())
    return Access{source, Shape(shape), mapOf(shape.size(), index), guard, fill}.build(builder_, location_);
  if (TypedAttr element = splatOf(source))
    return splat(shape, element);
  return buildView(builder_, location_, source, mapOf(shape.size(), index), shape);
}

Index Emitter::broadcastIndex(ArrayRef<AffineExpr> index, ArrayRef<int64_t> shape) const {
  Index result(index.take_back(shape.size()));
  for (auto [coordinate, extent] : llvm::zip_equal(result, shape))
    if (extent == 1)
      coordinate = builder_.getAffineConstantExpr(0);
  return result;
}

Value Emitter::broadcast(Value source, ArrayRef<int64_t> shape) const {
  if (shapeOf(source) == shape)
    return source;
  return view(source, shape, broadcastIndex(dimensions(shape.size()), shapeOf(source)));
}

Value Emitter::reshape(Value source, ArrayRef<int64_t> shape) const {
  if (shapeOf(source) == shape)
    return source;
  return view(source, shape, reshapeMap(shape, shapeOf(source), builder_.getContext()).getResults());
}

Value Emitter::transpose(Value source, ArrayRef<int64_t> permutation) const {
  if (isIdentityPermutation(permutation))
    return source;
  return view(source, applyPermutation(shapeOf(source), permutation),
              applyPermutation(dimensions(permutation.size()), invertPermutationVector(permutation)));
}

static Shape otherAxes(size_t rank, ArrayRef<int64_t> axes) {
  Shape others;
  for (int64_t axis : llvm::seq<int64_t>(rank))
    if (!llvm::is_contained(axes, axis))
      others.push_back(axis);
  return others;
}

Value Emitter::moveLast(Value source, ArrayRef<int64_t> axes) const {
  Shape order = otherAxes(shapeOf(source).size(), axes);
  llvm::append_range(order, axes);
  return transpose(source, order);
}

Value Emitter::spread(Value reduced, ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) const {
  Index index;
  for (int64_t axis : otherAxes(shape.size(), axes))
    index.push_back(builder_.getAffineDimExpr(axis));
  return view(reduced, shape, index);
}

Value Emitter::map(ArrayRef<int64_t> shape, ValueRange inputs, Formula formula) const {
  llvm::SmallSetVector<Value, 4> varying;
  for (Value input : inputs)
    if (!splatOf(input))
      varying.insert(input);
  auto body = [&](OpBuilder &builder, ValueRange arguments) {
    SmallVector<Value> values;
    for (Value input : inputs) {
      TypedAttr element = splatOf(input);
      values.push_back(element ? arith::ConstantOp::create(builder, location_, element)
                               : arguments[llvm::find(varying, input) - varying.begin()]);
    }
    return SmallVector<Value>{formula(scalars(builder, values)).value()};
  };
  auto operands = llvm::map_to_vector(varying, [&](Value input) { return broadcast(input, shape); });
  return buildGeneric(builder_, location_, shape, operands, body).getResult(0);
}

TypedAttr Emitter::identity(StringRef kind, Type element) const {
  if (kind != "max" && kind != "min")
    return numberAttribute(element, kind == "and" ? -1 : kind == "prod");
  bool lowest = kind == "max";
  if (auto real = dyn_cast<FloatType>(element))
    return FloatAttr::get(real, APFloat::getInf(real.getFloatSemantics(), lowest));
  unsigned width = element.getIntOrFloatBitWidth();
  APInt least = isUnsigned_ || width == 1 ? APInt::getZero(width) : APInt::getSignedMinValue(width);
  return IntegerAttr::get(element, lowest ? least : ~least);
}

Scalar combine(StringRef kind, Scalar first, Scalar second) {
  if (kind == "max" || kind == "min")
    return kind == "max" ? first.max(second) : first.min(second);
  if (kind == "and" || kind == "or" || kind == "xor")
    return first.apply(("arith." + kind + "i").str(), second);
  return kind == "prod" ? first * second : first + second;
}

Value Emitter::reduce(ValueRange inputs, Formula term, const Reducer &reducer) const {
  ArrayRef<int64_t> domain = shapeOf(inputs.front());
  auto body = [&](OpBuilder &builder, ValueRange values) {
    return SmallVector<Value>{term ? term(scalars(builder, values)).value() : values.front()};
  };
  auto combiner = [&](OpBuilder &builder, ValueRange values) {
    SmallVector<Scalar> x = scalars(builder, values);
    return SmallVector<Value>{combine(reducer.kind, x[0], x[1]).value()};
  };
  auto epilogue = [&](OpBuilder &builder, ValueRange values) {
    SmallVector<Scalar> x = scalars(builder, values);
    if (reducer.kind == "mean")
      x[0] = x[0] / ShapedType::getNumElements(domain.take_back(reducer.dimensions));
    return SmallVector<Value>{(reducer.finish ? reducer.finish(x) : x[0]).value()};
  };
  Attribute neutral = identity(reducer.kind, elementTypeOf(inputs.front()));
  Reduction reduction{static_cast<int64_t>(reducer.dimensions), neutral, combiner, reducer.extras};
  if (reducer.finish || reducer.kind == "mean")
    reduction.epilogue = epilogue;
  return buildGeneric(builder_, location_, domain, inputs, body, reduction).getResult(0);
}

Value Emitter::convert(Value tensor, Type element) const {
  if (elementTypeOf(tensor) == signless(element))
    return tensor;
  return map(shapeOf(tensor), tensor, [&](Scalars x) { return x[0].to(element); });
}

void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseUnused(inner);
  }
}

} // namespace tilewright::tt
