#include "tilewright/tt/TileAccess.h"

#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Formats.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// `access` over tiles and places in a tile; see TileAccess::access.
Access splitIntoTiles(const Access &access, TileAxes axes) {
  MLIRContext *context = access.map.getContext();
  unsigned rank = access.shape.size();
  int64_t columns = std::min(access.shape[axes.column], kTileSide);
  Shape shape = inTiles(access.shape, axes);
  shape.append({std::min(access.shape[axes.row], kTileSide), llvm::divideCeilSigned(columns, kFaceSide),
                std::min(columns, kFaceSide)});
  SmallVector<AffineExpr> index = dimensionsUpTo(rank + 3, context);
  index[axes.row] = index[axes.row] * kTileSide + index[rank];
  index[axes.column] = index[axes.column] * kTileSide + index[rank + 1] * kFaceSide + index[rank + 2];
  index.truncate(rank);
  Access result = access.reindexed(AffineMap::get(rank + 3, 0, index, context), shape);

  // Rounding down keeps a condition's sign, and shows when it is the same throughout a tile or half row.
  auto placesIn = [&](AffineExpr condition) {
    return llvm::count_if(llvm::seq(rank, rank + 3), [&](unsigned place) { return condition.isFunctionOfDim(place); });
  };
  for (AffineExpr &condition : result.guard)
    for (AffineExpr original = condition; int64_t side : {kTileSide, kFaceSide})
      if (AffineExpr coarse = simplify(original.floorDiv(side), {shape}); placesIn(coarse) < placesIn(condition))
        condition = coarse;
  return result;
}

/// Drops a condition that only puts zeros in place of the source's padding columns, and says where in a tile they
/// start.
int64_t takeTailGuard(Access &access, ArrayRef<int64_t> source, TileAxes axes) {
  AffineExpr column = getAffineDimExpr(axes.column, access.map.getContext());
  int64_t columns = source.back();
  if (access.guard.empty() || columns == 1 || columns % kFaceSide == 0 || access.map.getResults().back() != column ||
      tilesAlong(access.shape[axes.column]) != tilesAlong(columns) || bitsOf(access.fill) != 0 ||
      llvm::any_of(access.map.getResults().drop_back(),
                   [&](AffineExpr other) { return other.isFunctionOfDim(axes.column); }))
    return 0;
  auto *tail = llvm::find(access.guard, simplify(columns - 1 - column, {access.shape}));
  if (tail == access.guard.end() || !access.indices.empty() ||
      llvm::count_if(access.guard, [&](AffineExpr condition) { return condition.isFunctionOfDim(axes.column); }) > 1)
    return 0;
  access.guard.erase(tail);
  return columns % kTileSide;
}

ReadKind classify(const TileAccess &read, bool repeatsRow, bool repeatsColumn, Abilities abilities) {
  const Access &access = read.access;
  Extents extents{access.shape, access.bounds};
  MLIRContext *context = access.map.getContext();
  // Whether the choice of source tile, or of the fill value, changes along a dimension.
  auto jumps = [&](unsigned dimension) {
    return read.place.tile.isFunctionOfDim(dimension) ||
           llvm::any_of(access.guard, [&](AffineExpr condition) { return condition.isFunctionOfDim(dimension); }) ||
           llvm::any_of(access.indices, [&](const Access &index) { return index.dependsOn(dimension); });
  };
  // An axis of extent 1 simplifies to 0, and must be filled with copies; so it equals nothing.
  auto equals = [&](AffineExpr found, AffineExpr place) {
    place = simplify(place, extents);
    return found == place && !isa<AffineConstantExpr>(place);
  };
  AffineExpr row = getAffineDimExpr(read.rowDimension(), context);
  AffineExpr lane = getAffineDimExpr(read.laneDimension(), context);
  AffineExpr column = getAffineDimExpr(read.halfDimension(), context) * kFaceSide + lane;

  if (jumps(read.laneDimension()))
    return ReadKind::Elements;
  if (!jumps(read.halfDimension()) && !jumps(read.rowDimension())) {
    bool columnsStay = repeatsColumn || equals(read.place.column, column);
    bool isOneRow = !read.place.row.isFunctionOfDim(read.rowDimension()) &&
                    !read.place.row.isFunctionOfDim(read.halfDimension()) &&
                    !read.place.row.isFunctionOfDim(read.laneDimension());
    if (abilities.repeatsRows && columnsStay && isOneRow)
      return ReadKind::Row;
    if (columnsStay && (repeatsRow || equals(read.place.row, row)))
      return ReadKind::Whole;
    if (abilities.transposes && (repeatsRow || equals(read.place.row, column)) &&
        (repeatsColumn || equals(read.place.column, row)))
      return ReadKind::Transposed;
  }
  bool lanesStay = repeatsColumn ||
                   (equals(simplify(read.place.column % kFaceSide, extents), lane) &&
                    !simplify(read.place.column.floorDiv(kFaceSide), extents).isFunctionOfDim(read.laneDimension()));
  return lanesStay && !read.place.row.isFunctionOfDim(read.laneDimension()) ? ReadKind::Runs : ReadKind::Elements;
}

} // namespace

Triple tilesIn(ArrayRef<int64_t> shape) {
  return {llvm::product_of(shape.drop_back(2)), tilesAlong(shape[shape.size() - 2]), tilesAlong(shape.back())};
}

int64_t tileBytesOf(Format format) { return tileBytes(tileFormatOf(format)); }

Shape inTiles(ArrayRef<int64_t> domain, TileAxes axes) {
  Shape shape(domain);
  shape[axes.row] = tilesAlong(domain[axes.row]);
  shape[axes.column] = tilesAlong(domain[axes.column]);
  return shape;
}

TilePlace placeOf(const Access &access, ArrayRef<int64_t> source) {
  Extents extents{access.shape, access.bounds};
  unsigned rank = source.size();
  SmallVector<AffineExpr> index(access.map.getResults());
  AffineExpr zero = getAffineConstantExpr(0, access.map.getContext());
  auto within = [&](unsigned axis) { return source[axis] == 1 ? zero : simplify(index[axis] % kTileSide, extents); };
  TilePlace place{.row = within(rank - 2), .column = within(rank - 1)};
  // Within a single tile the quotient is 0 for every element that is really read.
  for (unsigned axis : {rank - 2, rank - 1})
    index[axis] = source[axis] <= kTileSide ? zero : index[axis].floorDiv(kTileSide);
  place.tile = simplify(linearize(index, inTiles(source, {rank - 2, rank - 1}), zero.getContext()), extents);
  AffineExpr batch = linearize(ArrayRef(index).drop_back(2), source.drop_back(2), zero.getContext());
  place.coordinates = {simplify(batch, extents), simplify(index[rank - 2], extents),
                       simplify(index[rank - 1], extents)};
  return place;
}

SmallVector<AffineExpr> indexCoordinatesOf(const Access &access) {
  SmallVector<AffineExpr> coordinates;
  for (const Access &index : access.indices)
    llvm::append_range(coordinates, index.map.getResults());
  return coordinates;
}

TileAccess TileAccess::analyze(const Access &access, ArrayRef<int64_t> source, Format format, TileAxes axes,
                               Abilities abilities) {
  Access unpadded = access;
  int64_t keptColumns = takeTailGuard(unpadded, source, axes);
  TileAccess read{.access = splitIntoTiles(unpadded, axes), .keptColumns = keptColumns};
  read.place = placeOf(read.access, source);
  read.kind = classify(read, source[source.size() - 2] == 1, source.back() == 1,
                       format == Format::BF16 ? abilities : Abilities());
  if (keptColumns != 0)
    read.kind = std::max(read.kind, ReadKind::Runs);
  return read;
}

TileAccess TileAccess::ofIota(const Access &access, TileAxes axes) {
  TileAccess read{.access = splitIntoTiles(access, axes)};
  AffineExpr value = read.access.map.getResult(0);
  std::optional<int64_t> perLane = coefficientOf(value, read.laneDimension());
  std::optional<int64_t> perHalf = coefficientOf(value, read.halfDimension());
  bool hasOneHalf = read.access.shape[read.halfDimension()] == 1;
  if (access.isPlain() && coefficientOf(value, read.rowDimension()) && perLane &&
      (hasOneHalf || perHalf == *perLane * kFaceSide))
    read.kind = ReadKind::Position;
  return read;
}

OperandRole OperandRole::ofInput(Tiling tiling, unsigned parallelRank, unsigned rank, unsigned input) {
  OperandRole role = ofEpilogueInput(parallelRank);
  if (tiling == Tiling::ReduceColumns || (tiling == Tiling::Contract && input == 0))
    role.axes.column = rank - 1;
  else if (tiling != Tiling::Lanewise)
    role.axes.row = rank - 1;
  // Only the unpacker of the right operand can transpose.
  if (tiling == Tiling::Contract)
    role.abilities = {.transposes = input == 1, .multipliesWindows = input == 0};
  return role;
}

OperandRole OperandRole::ofEpilogueInput(unsigned parallelRank) {
  return {{parallelRank - 2, parallelRank - 1}, {.transposes = true, .repeatsRows = true}};
}

OperandRole roleOf(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  unsigned parallelRank = generic.getParallelShape().size(), number = operand.getOperandNumber();
  return number < generic.getInputs().size()
             ? OperandRole::ofInput(*generic.getTiling(), parallelRank, generic.getDomain().size(), number)
             : OperandRole::ofEpilogueInput(parallelRank);
}

TileAccess tileAccessOf(OpOperand &operand) {
  OperandRole role = roleOf(operand);
  Access access = Access::of(operand.get());
  if (access.source.getDefiningOp<IotaOp>())
    return TileAccess::ofIota(access, role.axes);
  return TileAccess::analyze(access, shapeOf(access.source), tilesOf(access.source).getFormat(), role.axes,
                             role.abilities);
}

bool isComputed(Value tensor) { return isa_and_present<GenericOp, ExchangeOp, UpdateOp>(tensor.getDefiningOp()); }

SmallVector<OpOperand *> readersOf(Value tensor) {
  SmallVector<OpOperand *> readers;
  for (OpOperand &use : tensor.getUses()) {
    if (isa<GenericOp>(use.getOwner()))
      readers.push_back(&use);
    else if (auto view = dyn_cast<ViewOp>(use.getOwner()); view && use.getOperandNumber() == 0)
      readers.append(readersOf(view));
  }
  return readers;
}

void replaceOperand(OpOperand &operand, const Access &access) {
  auto before = operand.get().getDefiningOp<ViewOp>();
  OpBuilder builder(operand.getOwner());
  operand.set(access.build(builder, operand.getOwner()->getLoc()));
  if (before && before->use_empty())
    before.erase();
}

SmallVector<Value> sourcesOf(Value operand) {
  Access access = Access::of(operand);
  SmallVector<Value> sources{access.source};
  for (const Access &index : access.indices)
    sources.push_back(index.source);
  return sources;
}

void hoist(Operation *op, Operation *before) {
  if (!op || op->isBeforeInBlock(before))
    return;
  for (Value operand : op->getOperands())
    hoist(operand.getDefiningOp(), before);
  op->moveBefore(before);
}

std::optional<unsigned> reducedAxisOf(GenericOp generic) {
  if (generic.getTiling() == Tiling::ReduceRows)
    return kRows;
  return generic.getTiling() == Tiling::ReduceColumns ? std::optional(kColumns) : std::nullopt;
}

Triple workOf(GenericOp generic) {
  Triple tiles = tilesIn(generic.getParallelShape());
  if (std::optional<unsigned> axis = reducedAxisOf(generic))
    tiles[*axis] = llvm::product_of(generic.getReducedShape().drop_back()) * tilesAlong(generic.getDomain().back());
  return tiles;
}

// Faces that hold only padding stay behind, except where that may be relied on to be zero, or holds partial results.
std::array<int64_t, 2> facesToRead(OpOperand &operand, const TileAccess &read) {
  auto generic = cast<GenericOp>(operand.getOwner());
  auto along = [&](unsigned axis) {
    int64_t extent = shapeOf(operand.get())[axis];
    bool isHalf = read.kind == ReadKind::Whole && extent > 1 && extent <= kFaceSide &&
                  generic.getTiling() != Tiling::Contract && !combinesColumns(generic) && !isPlainCopy(generic);
    return isHalf ? 1 : 2;
  };
  return {along(roleOf(operand).axes.row), along(roleOf(operand).axes.column)};
}

bool isPlainCopy(GenericOp generic) {
  Block &body = generic.getBody().front();
  if (generic.isReduction() || generic.getInputs().size() != 1 || generic.getNumResults() != 1 ||
      body.getTerminator()->getOperand(0) != body.getArgument(0))
    return false;
  TileAccess read = tileAccessOf(generic->getOpOperand(0));
  // The vector unit clears part of a row far faster than the reader.
  return !llvm::is_contained({ReadKind::Position, ReadKind::Row, ReadKind::Transposed}, read.kind) &&
         read.keptColumns == 0 &&
         tilesOf(read.access.source).getFormat() == tilesOf(generic.getResult(0)).getFormat() && !generic.getPatches();
}

bool copiesWeights(GenericOp generic) {
  return generic.getInputs().size() == 1 && weightsBehind(generic.getInputs()[0]) && isPlainCopy(generic);
}

WeightsOp weightsBehind(Value tensor) {
  if (auto copy = tensor.getDefiningOp<GenericOp>())
    return copiesWeights(copy) ? weightsBehind(copy.getInputs()[0]) : nullptr;
  if (auto read = tensor.getDefiningOp<ReadInterface>())
    tensor = read.getWeights();
  return tensor ? tensor.getDefiningOp<WeightsOp>() : nullptr;
}

bool hasZeroPadding(OpOperand &operand) {
  Access access = Access::of(operand.get());
  Value source = access.source;
  if (!weightsBehind(source) || !access.isPlain())
    return false;
  size_t axis = shapeOf(source).size() - (operand.getOperandNumber() == 0 ? 1 : 2);
  return shapeOf(source)[axis] == access.shape.back() &&
         access.map.getResult(axis) == getAffineDimExpr(access.shape.size() - 1, source.getContext()) &&
         tileAccessOf(operand).kind == ReadKind::Whole;
}

WeightsOp rightWeightsOf(GenericOp contraction) {
  WeightsOp weights = weightsBehind(Access::of(contraction.getInputs()[1]).source);
  return weights && weights.getNorms() && hasZeroPadding(contraction->getOpOperand(1)) ? weights : nullptr;
}

bool clearsPadding(GenericOp contraction, unsigned operand) {
  if (contraction.getDomain().back() % kTileSide == 0 || hasZeroPadding(contraction->getOpOperand(operand)))
    return false;
  // On the matrix unit zero times anything is zero, and the right operand's padding is whole rows.
  return !usesMatrixUnit(contraction) || operand == 1;
}

bool usesMatrixUnit(GenericOp generic) { return generic.getTiling() == Tiling::Contract && generic.getOperandFormat(); }

} // namespace tilewright::tt
