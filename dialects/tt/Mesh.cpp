#include "tilewright/tt/Mesh.h"

#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Index.h"

#include "mlir/IR/BuiltinOps.h"

#define GET_OP_CLASSES
#include "tilewright/tt/Mesh.cpp.inc"

using namespace mlir;

namespace tilewright::tt {

void TTDialect::registerMeshOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tt/Mesh.cpp.inc"
      >();
}

Splits splitsOf(Attribute attribute) {
  Splits splits;
  if (auto array = dyn_cast_or_null<ArrayAttr>(attribute))
    for (Attribute each : array)
      if (auto split = dyn_cast<SplitAttr>(each))
        splits.push_back({split.getDimension(), axesOf(split.getAlong()), split.getExtent()});
  return splits;
}

ArrayAttr splitsAttribute(const Splits &splits, MLIRContext *context) {
  return ArrayAttr::get(context, llvm::map_to_vector(splits, [&](const Split &split) -> Attribute {
                          return SplitAttr::get(context, split.dimension, alongOf(split.axes), split.extent);
                        }));
}

FailureOr<Splits> parsePin(StringRef spec, size_t rank, function_ref<InFlightDiagnostic()> error) {
  SmallVector<StringRef> entries;
  if (!spec.trim().empty())
    spec.split(entries, ',');
  Splits splits;
  for (auto [dimension, entry] : llvm::enumerate(entries)) {
    constexpr std::array<StringLiteral, 3> kNames{"0", "1", "01"};
    if (entry.trim() == "_")
      continue;
    const auto *name = llvm::find(kNames, entry.trim());
    if (name == kNames.end())
      return error() << "'" << entry << "' in the pin '" << spec << "' is none of _, 0, 1 and 01";
    auto axes = static_cast<MeshAxes>(name - kNames.begin());
    if (llvm::any_of(splits, [&](const Split &other) {
          return other.axes == axes || other.axes == MeshAxes::Both || axes == MeshAxes::Both;
        }))
      return error() << "the pin '" << spec << "' uses an axis of the mesh twice";
    splits.insert(axes == MeshAxes::First ? splits.begin() : splits.end(), {static_cast<uint32_t>(dimension), axes});
  }
  if (entries.size() != rank)
    return error() << "the pin '" << spec << "' needs one entry for each of the tensor's " << rank << " dimensions";
  return splits;
}

LogicalResult verifyTargets(ArrayRef<int64_t> targets, int64_t chips, Location location) {
  auto isWrong = [&](int64_t target) {
    return target != -1 && (target < 0 || target >= chips || llvm::count(targets, target) > 1);
  };
  if (std::ssize(targets) != chips || llvm::any_of(targets, isWrong))
    return emitError(location) << "a permutation needs a target for each of its " << chips
                               << " chips: -1, or a rank that no other has";
  return success();
}

std::optional<Cut> followCut(const Access &access, unsigned dimension, int64_t parts, int64_t extent) {
  MLIRContext *context = access.map.getContext();
  unsigned part = access.shape.size();
  Shape shape = access.shape;
  shape[dimension] = extent;
  shape.push_back(parts);
  SmallVector<AffineExpr> index = dimensionsUpTo(part, context);
  index[dimension] = index[dimension] + getAffineDimExpr(part, context) * extent;
  Access parted = access.reindexed(AffineMap::get(part + 1, 0, index, context), shape);
  if (llvm::any_of(parted.guard, [&](AffineExpr condition) { return condition.isFunctionOfDim(part); }))
    return std::nullopt;
  Cut cut;
  for (auto [number, coordinate] : llvm::enumerate(parted.map.getResults())) {
    std::optional<int64_t> step = coefficientOf(coordinate, part);
    if (step == 0)
      continue;
    if (!step || cut.dimension)
      return std::nullopt;
    Extents extents{shape, access.bounds};
    Range first = rangeOf(simplify(coordinate - getAffineDimExpr(part, context) * *step, extents), extents);
    if (first.lowest < 0 || first.highest >= *step)
      return std::nullopt;
    cut = {number, *step};
  }
  return cut;
}

std::optional<unsigned> followTileCut(const Access &access, unsigned dimension, int64_t parts) {
  ArrayRef<int64_t> source = shapeOf(access.source);
  std::optional<Cut> cut = followCut(access, dimension, parts, access.shape[dimension] / parts);
  if (!cut || !cut->dimension || cut->extent * parts != source[*cut->dimension] ||
      (*cut->dimension + 2 >= source.size() && cut->extent % kTileSide != 0))
    return std::nullopt;
  return cut->dimension;
}

std::optional<MeshAxes> variationOf(Value constant) {
  Value source = Access::of(constant).source;
  std::array<bool, 2> varies{};
  if (auto piece = source.getDefiningOp<PieceOp>())
    varies = {shapeOf(piece.getPieces())[0] > 1, shapeOf(piece.getPieces())[1] > 1};
  else if (auto iota = source.getDefiningOp<IotaOp>(); iota && iota.getSteps())
    varies = {(*iota.getSteps())[0] != 0, (*iota.getSteps())[1] != 0};
  if (!varies[0] && !varies[1])
    return std::nullopt;
  return !varies[1] ? MeshAxes::First : !varies[0] ? MeshAxes::Second : MeshAxes::Both;
}

SmallVector<WeightsOp> weightsThatVary(Operation *function, std::optional<MeshAxes> axes) {
  return llvm::filter_to_vector(function->getRegion(0).getOps<WeightsOp>(),
                                [&](WeightsOp weights) { return variationOf(weights.getValues()) == axes; });
}

LogicalResult ShardOp::verify() {
  return parsePin(getSpec(), shapeOf(getInput()).size(), [&] { return emitError(); });
}

LogicalResult verifyExchange(Operation *exchange, RankedTensorType from, RankedTensorType to, Route route, Along along,
                             uint64_t dimension, std::optional<ArrayRef<int64_t>> targets) {
  int64_t chips = meshOf(exchange).size(axesOf(along));
  if (chips == 1)
    return exchange->emitOpError("needs a group of at least two chips");
  Shape shape(from.getShape());
  if (route == Route::Scatter) {
    if (dimension >= shape.size() || shape[dimension] % chips != 0)
      return exchange->emitOpError("needs a dimension that ") << chips << " chips divide evenly";
    shape[dimension] /= chips;
    if (isa_and_present<TilesAttr>(from.getEncoding()) && dimension + 2 >= shape.size() &&
        shape[dimension] % kTileSide != 0)
      return exchange->emitOpError("cannot cut tiles apart");
  }
  if (route != Route::Permute)
    shape.insert(shape.begin(), chips);
  if (to.getShape() != ArrayRef(shape) || to.getElementType() != from.getElementType())
    return exchange->emitOpError("needs a result of shape [") << shape << "] with the input's elements";
  if (targets.has_value() != (route == Route::Permute))
    return exchange->emitOpError("needs targets if it permutes, and only then");
  return targets ? verifyTargets(*targets, chips, exchange->getLoc()) : success();
}

LogicalResult ExchangeOp::verify() {
  return verifyExchange(*this, typeOf(getInput()), typeOf(getResult()), getRoute(), getAlong(), getDimension(),
                        getTargets());
}

OpFoldResult ExchangeOp::fold(FoldAdaptor) {
  RankedTensorType type = typeOf(getResult());
  if (type.getNumElements() == 0)
    return DenseElementsAttr::get(type, ArrayRef<Attribute>());
  return {};
}

LogicalResult PieceOp::verify() {
  Access access = Access::of(getPieces());
  Mesh mesh = meshOf(*this);
  auto fits = [&](unsigned axis) { return access.shape[axis] == 1 || access.shape[axis] == mesh.extents[axis]; };
  if (!isConstant(access.source) || !access.indices.empty() || access.shape.size() < 2 || !fits(0) || !fits(1) ||
      typeOf(getPieces()).clone(ArrayRef(access.shape).drop_front(2)) != getType())
    return emitOpError("needs a constant that has the result's shape after two dimensions for the mesh");
  return success();
}

} // namespace tilewright::tt
