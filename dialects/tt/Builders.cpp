#include "tilewright/tt/Builders.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/Intricacy.h"
#include "tilewright/tt/Precision.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Simplifies the map and drops the conditions that always hold.
Access normalized(Access access) {
  Extents extents{access.shape, access.bounds};
  access.map = simplify(access.map, extents);
  SmallVector<AffineExpr> guard;
  for (AffineExpr condition : access.guard) {
    condition = simplify(condition, extents);
    if (rangeOf(condition, extents).lowest < 0 && !llvm::is_contained(guard, condition))
      guard.push_back(condition);
  }
  access.guard = guard;
  if (guard.empty())
    access.fill = nullptr;
  return access;
}

/// `outer` applied to the source of `inner`, unless one view cannot say both.
std::optional<Access> compose(const Access &outer, const Access &inner) {
  bool fillsDiffer = !outer.guard.empty() && !inner.guard.empty() && outer.fill != inner.fill;
  // An index operand has no fill, so it must not be read where the outer guard fails.
  if (fillsDiffer || (!inner.indices.empty() && !outer.isPlain()) || (!outer.indices.empty() && !inner.guard.empty()))
    return std::nullopt;
  if (outer.indices.empty()) {
    Access result = inner.reindexed(outer.map, outer.shape);
    llvm::append_range(result.guard, outer.guard);
    result.fill = outer.guard.empty() ? result.fill : outer.fill;
    return isIntricate(result) ? std::nullopt : std::optional(result);
  }
  return outer.rebased(inner.source, inner.map);
}

/// Whether a gather is among the views that make `tensor`.
bool isGathered(Value tensor) {
  for (auto view = tensor.getDefiningOp<ViewOp>(); view; view = view.getSource().getDefiningOp<ViewOp>())
    if (!view.getIndices().empty())
      return true;
  return false;
}

SmallVector<Type> fillRegion(OpBuilder &builder, Location location, Region &region, TypeRange arguments,
                             ScalarBuilder contents) {
  OpBuilder::InsertionGuard restore(builder);
  Block *block = builder.createBlock(&region, {}, arguments, SmallVector<Location>(arguments.size(), location));
  SmallVector<Value> values = contents(builder, block->getArguments());
  YieldOp::create(builder, location, values);
  return llvm::to_vector(ValueRange(values).getTypes());
}

SmallVector<Type> elementTypesOf(ValueRange tensors) { return llvm::map_to_vector(tensors, elementTypeOf); }

} // namespace

Access Access::identity(Value tensor) {
  Shape shape(shapeOf(tensor));
  return normalized({tensor, shape, AffineMap::getMultiDimIdentityMap(shape.size(), tensor.getContext())});
}

Access Access::of(Value tensor) {
  auto view = tensor.getDefiningOp<ViewOp>();
  if (!view)
    return identity(tensor);
  Access access{view.getSource(), Shape(shapeOf(tensor)), view.getMap()};
  if (view.getGuard()) {
    access.guard.assign(view.getGuard()->getResults());
    access.fill = *view.getFill();
  }
  for (Value index : view.getIndices()) {
    // Following gathers on both sides, only to find that they do not compose, would take exponential time.
    Access through = isGathered(index) ? identity(index) : of(index);
    access.indices.push_back(through.isPlain() ? through : identity(index));
    access.gatherLocation = view.getLoc();
  }
  access.bounds.assign(view.getBounds().value_or(ArrayRef<int64_t>()));
  access = normalized(access);
  if (auto inner = access.source.getDefiningOp<ViewOp>(); inner && (inner.getIndices().empty() || access.isPlain()))
    return compose(access, of(access.source)).value_or(access);
  return access;
}

Access Access::reindexed(AffineMap outer, ArrayRef<int64_t> newShape) const {
  Access result = *this;
  result.shape.assign(newShape);
  result.map = map.replaceDimsAndSymbols(outer.getResults(), {}, newShape.size(), map.getNumSymbols());
  for (AffineExpr &condition : result.guard)
    condition = condition.replaceDims(outer.getResults());
  for (Access &index : result.indices)
    index = index.reindexed(outer, newShape);
  return normalized(result);
}

Access Access::rebased(Value newSource, AffineMap inner) const {
  Access result = *this;
  result.source = newSource;
  result.map = inner.replaceDimsAndSymbols(map.getResults(), {}, map.getNumDims(), map.getNumSymbols());
  return normalized(result);
}

bool Access::dependsOn(unsigned dimension) const {
  return map.isFunctionOfDim(dimension) ||
         llvm::any_of(guard, [&](AffineExpr condition) { return condition.isFunctionOfDim(dimension); }) ||
         llvm::any_of(indices, [&](const Access &index) { return index.dependsOn(dimension); });
}

bool Access::isIdentity() const {
  return isPlain() && ArrayRef(shape) == shapeOf(source) && map == identity(source).map;
}

bool Access::isReshape() const {
  return isPlain() && llvm::product_of(shape) == typeOf(source).getNumElements() &&
         keepsOrder(map, shape, shapeOf(source));
}

bool isIntricate(const Access &access) {
  constexpr int kMostDivisions = 24;
  int divisions = 0;
  for (AffineExpr expression : llvm::concat<const AffineExpr>(access.map.getResults(), access.guard))
    expression.walk([&](AffineExpr part) {
      divisions += part.getKind() == AffineExprKind::Mod || part.getKind() == AffineExprKind::FloorDiv ? 1 : 0;
    });
  return divisions > kMostDivisions || llvm::any_of(access.indices, isIntricate);
}

Value Access::build(OpBuilder &builder, Location location) const {
  if (isIdentity())
    return source;
  if (gatherLocation && !indices.empty())
    location = gatherLocation;
  auto indexTensors = llvm::map_to_vector(indices, [&](const Access &index) { return index.build(builder, location); });
  AffineMapAttr guardMap;
  if (!guard.empty())
    guardMap = AffineMapAttr::get(AffineMap::get(shape.size(), 0, guard, builder.getContext()));
  return ViewOp::create(builder, location, RankedTensorType::get(shape, elementTypeOf(source)), source, indexTensors,
                        AffineMapAttr::get(map), indices.empty() ? nullptr : builder.getDenseI64ArrayAttr(bounds),
                        guardMap, fill);
}

Value buildView(OpBuilder &builder, Location location, Value source, AffineMap map, ArrayRef<int64_t> shape) {
  Access composed = Access::of(source).reindexed(map, shape);
  return (isIntricate(composed) ? Access::identity(source).reindexed(map, shape) : composed).build(builder, location);
}

std::pair<Access, AffineMap> withoutRepeats(const Access &access) {
  MLIRContext *context = access.map.getContext();
  Shape distinct = access.shape;
  SmallVector<AffineExpr> index = dimensionsUpTo(distinct.size(), context);
  for (auto [dimension, extent] : llvm::enumerate(distinct))
    if (!access.dependsOn(dimension) && extent != 0)
      std::tie(extent, index[dimension]) = std::pair(1, getAffineConstantExpr(0, context));
  AffineMap expansion = AffineMap::get(index.size(), 0, index, context);
  return {access.reindexed(expansion, distinct), expansion};
}

GenericOp buildGeneric(OpBuilder &builder, Location location, ArrayRef<int64_t> domain, ValueRange inputs,
                       ScalarBuilder body, const Reduction &reduction) {
  Region bodyRegion, combiner, epilogue;
  // The regions have no parent yet, so a listener must not hear of their ops.
  OpBuilder detached(builder.getContext());
  SmallVector<Type> types = fillRegion(detached, location, bodyRegion, elementTypesOf(inputs), body);
  if (reduction.combiner) {
    SmallVector<Type> pair = types;
    pair.append(types);
    fillRegion(detached, location, combiner, pair, reduction.combiner);
  }
  if (reduction.epilogue) {
    types.append(elementTypesOf(reduction.epilogueInputs));
    types = fillRegion(detached, location, epilogue, types, reduction.epilogue);
  }
  Shape shape(domain.drop_back(reduction.dimensions));
  if (reduction.isTopK)
    shape.push_back(kTopK);
  for (Type &type : types)
    type = RankedTensorType::get(shape, type);
  auto generic =
      GenericOp::create(builder, location, types, inputs, reduction.epilogueInputs, domain, reduction.dimensions,
                        reduction.combiner ? builder.getArrayAttr(reduction.identities) : nullptr, reduction.isTopK,
                        nullptr, nullptr, nullptr, nullptr, false, nullptr, nullptr, nullptr);
  generic.getBody().takeBody(bodyRegion);
  generic.getCombiner().takeBody(combiner);
  generic.getEpilogue().takeBody(epilogue);
  return generic;
}

GenericOp rebuildGeneric(OpBuilder &builder, GenericOp model, ValueRange inputs, ScalarBuilder body,
                         ValueRange epilogueInputs, ScalarBuilder epilogue) {
  GenericOp made = model.isReduction()
                       ? buildGeneric(builder, model.getLoc(), model.getDomain(), inputs, body,
                                      {static_cast<int64_t>(model.getReduced()), model.getIdentities()->getValue(),
                                       copyOf(model.getCombiner()), epilogueInputs, epilogue, model.getTopK()})
                       : buildGeneric(builder, model.getLoc(), model.getDomain(), inputs, body);
  multiplyLike(made, model);
  roundLike(made, model);
  return made;
}

Value buildCopy(OpBuilder &builder, Location location, Value tensor) {
  auto unchanged = [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); };
  Value copy = buildGeneric(builder, location, shapeOf(tensor), tensor, unchanged).getResult(0);
  // A tiled copy says its format in its type.
  if (!tilesOf(Access::of(tensor).source))
    holdLike(copy, tensor);
  return copy;
}

Value buildTiledCopy(OpBuilder &builder, Location location, const Access &access) {
  Value copy = buildCopy(builder, location, access.build(builder, location));
  auto tiles = TilesAttr::get(builder.getContext(), tilesOf(access.source).getFormat());
  copy.setType(typeOf(copy).cloneWithEncoding(tiles));
  copy.getDefiningOp<GenericOp>().setTiling(Tiling::Lanewise);
  return copy;
}

SmallVector<Value> inlineScalars(OpBuilder &builder, Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookup(value); });
}

} // namespace tilewright::tt
