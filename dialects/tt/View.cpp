#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether the expression only multiplies by constants and only divides by positive ones.
bool isQuasiAffine(AffineExpr expression) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary)
    return true;
  if (expression.getKind() == AffineExprKind::Add)
    return isQuasiAffine(binary.getLHS()) && isQuasiAffine(binary.getRHS());
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return constant && (expression.getKind() == AffineExprKind::Mul || constant.getValue() > 0) &&
         isQuasiAffine(binary.getLHS());
}

} // namespace

LogicalResult ViewOp::verify() {
  RankedTensorType source = typeOf(getSource()), result = typeOf(getResult());
  AffineMap map = getMap();
  ArrayRef<int64_t> bounds = getBounds().value_or(ArrayRef<int64_t>());
  if (source.getElementType() != result.getElementType())
    return emitOpError("cannot change the element type from ")
           << source.getElementType() << " to " << result.getElementType();
  if (map.getNumDims() != result.getRank() || map.getNumResults() != source.getRank())
    return emitOpError("needs a map from ") << result.getRank() << " dimensions to " << source.getRank();
  if (map.getNumSymbols() != getIndices().size() || bounds.size() != getIndices().size())
    return emitOpError("needs one index tensor and one bound for each symbol of the map");
  if (llvm::any_of(getIndices(), [&](Value index) { return shapeOf(index) != result.getShape(); }))
    return emitOpError("needs index tensors of the result's shape");
  if (getGuard().has_value() != getFill().has_value() || (getFill() && getFill()->getType() != result.getElementType()))
    return emitOpError("needs a fill value of type ") << result.getElementType() << " together with a guard";
  if (getGuard() && (getGuard()->getNumDims() != result.getRank() || getGuard()->getNumSymbols() != 0))
    return emitOpError("needs a guard over the result's ") << result.getRank() << " dimensions alone";
  if (!llvm::all_of(map.getResults(), isQuasiAffine) ||
      (getGuard() && !llvm::all_of(getGuard()->getResults(), isQuasiAffine)))
    return emitOpError("may only multiply by constants, and divide by positive constants");

  // A tiled source has padding, which a view may read, and a guard hides an unknown part of the range.
  if (getGuard() || source.getEncoding() || result.getNumElements() == 0)
    return success();
  Extents extents{result.getShape(), bounds};
  for (auto [dimension, coordinate] : llvm::enumerate(map.getResults())) {
    // Ranges are exact only for sums of distinct variables.
    bool isLinear = llvm::all_of(llvm::seq<unsigned>(map.getNumDims()),
                                 [&](unsigned each) { return coefficientOf(coordinate, each).has_value(); });
    Range range = rangeOf(simplify(coordinate, extents), extents);
    if (isLinear && (range.lowest < 0 || range.highest >= source.getDimSize(dimension)))
      return emitOpError("reads positions ") << range.lowest << " to " << range.highest << " of dimension " << dimension
                                             << ", which has extent " << source.getDimSize(dimension);
  }
  return success();
}

LogicalResult WeightsOp::verify() {
  RankedTensorType result = typeOf(getResult());
  if (!isa_and_present<TilesAttr>(result.getEncoding()) || result.getRank() < 2 ||
      result.dropEncoding() != getValues().getType())
    return emitOpError("needs a tiled result of its operand's shape and element type");
  for (Value bias : getBiases())
    if (!getNorms() || shapeOf(bias).take_back() != result.getShape().take_back())
      return emitOpError("takes biases only with norms, and with as many columns as it has itself");
  return success();
}

OpFoldResult ViewOp::fold(FoldAdaptor) {
  RankedTensorType type = typeOf(getResult());
  if (type.getNumElements() == 0)
    return DenseElementsAttr::get(type, ArrayRef<Attribute>());
  Access access = Access::of(getResult());
  if (access.isIdentity() && access.source.getType() == type)
    return access.source;
  auto neverHolds = [&](AffineExpr condition) { return rangeOf(condition, {access.shape}).highest < 0; };
  if (access.fill && (typeOf(access.source).getNumElements() == 0 || llvm::any_of(access.guard, neverHolds)))
    return DenseElementsAttr::get(type, access.fill);
  TypedAttr splat = typeOf(access.source).getEncoding() ? nullptr : splatOf(access.source);
  if (splat && access.indices.empty() && (!access.fill || access.fill == splat))
    return DenseElementsAttr::get(type, splat);
  return {};
}

LogicalResult ViewOp::canonicalize(ViewOp view, PatternRewriter &rewriter) {
  Access access = Access::of(view);
  // Simplifying is not quite idempotent, so a view that composes with nothing keeps its map.
  if (access.source == view.getSource() || access.isIdentity())
    return failure();
  rewriter.replaceOp(view, access.build(rewriter, view.getLoc()));
  return success();
}

} // namespace tilewright::tt
