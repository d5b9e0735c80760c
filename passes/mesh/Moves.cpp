#include "passes/mesh/Moves.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// A gather goes along the second axis and then the first, and a scatter the other way round.
int64_t byAxisCycles(const Mesh &mesh, Route route, int64_t bytes, const Estimates &estimates) {
  return estimates.transferCycles(mesh, route, MeshAxes::First, bytes * mesh.extents[1]) +
         estimates.transferCycles(mesh, route, MeshAxes::Second,
                                  route == Route::Scatter ? bytes * mesh.extents[0] : bytes);
}

/// The ring through a large mesh is longer than its two axes together, and crosses its middle on fewer links.
bool goesByAxis(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes, const Estimates &estimates) {
  return route != Route::Permute && axes == MeshAxes::Both && llvm::min_element(mesh.extents)[0] > 1 &&
         byAxisCycles(mesh, route, bytes, estimates) < estimates.transferCycles(mesh, route, axes, bytes);
}

/// A split over both axes is a coarse one over the first, whose pieces the second splits again.
Splits byAxis(const Mesh &mesh, const Splits &partition) {
  if (partition.empty() || partition[0].axes != MeshAxes::Both)
    return partition;
  auto [dimension, axes, extent] = partition[0];
  return {{dimension, MeshAxes::First, extent * mesh.extents[1]}, {dimension, MeshAxes::Second, extent}};
}

unsigned axisOf(const Split &split) { return static_cast<unsigned>(split.axes); }

/// `tensor` grown to `shape`.
Value padded(const Emitter &emit, Value tensor, ArrayRef<int64_t> shape) {
  return emit.view(tensor, shape, emit.dimensions(shape.size()), emit.builder().getZeroAttr(elementTypeOf(tensor)));
}

} // namespace

Machine Machine::of(Operation *function) {
  const Chip &chip = chipOf(function);
  return {meshOf(function), chip.workers(), chip.dramChannels * chip.channelBytes,
          std::make_shared<Estimates>(function)};
}

std::optional<MeshAxes> Machine::effective(MeshAxes axes) const {
  if (mesh.size(axes) == 1)
    return std::nullopt;
  return axes != MeshAxes::Both ? axes
         : mesh.extents[0] == 1 ? MeshAxes::Second
         : mesh.extents[1] == 1 ? MeshAxes::First
                                : axes;
}

Splits Machine::resolve(const Splits &pin, ArrayRef<int64_t> shape) const {
  Splits partition;
  for (const Split &split : pin)
    if (std::optional<MeshAxes> axes = effective(split.axes); axes && !llvm::is_contained(shape, 0))
      partition.push_back({split.dimension, *axes, pieceExtentOf(shape[split.dimension], mesh.size(*axes))});
  return partition;
}

int64_t Machine::exchangeCycles(Route route, MeshAxes axes, int64_t bytes) const {
  return goesByAxis(mesh, route, axes, bytes, *estimates) ? byAxisCycles(mesh, route, bytes, *estimates)
                                                          : estimates->transferCycles(mesh, route, axes, bytes);
}

int64_t tilesFor(ArrayRef<int64_t> shape) {
  while (!shape.empty() && shape.back() == 1)
    shape = shape.drop_back();
  return shape.empty() ? 1 : tilesAlong(shape.back()) * tilesAlong(llvm::product_of(shape.drop_back()));
}

int64_t bytesOf(ArrayRef<int64_t> shape, Format format) { return tilesFor(shape) * tileBytesOf(format); }

int64_t pieceExtentOf(int64_t extent, int64_t parts) {
  int64_t least = divideCeilSigned(extent, parts), tiles = tilesAlong(least) * kTileSide;
  return extent % parts != 0 && tiles * (parts - 1) < extent ? tiles : least;
}

Shape pieceShapeOf(ArrayRef<int64_t> shape, const Splits &partition) {
  Shape piece(shape);
  for (const Split &split : partition)
    if (split.dimension < piece.size())
      piece[split.dimension] = split.extent;
  return piece;
}

MeshAxes axesOf(const Splits &splits) { return splits.size() == 2 ? MeshAxes::Both : splits.front().axes; }

Value buildExchange(const Emitter &emit, const Mesh &mesh, Value input, Route route, MeshAxes axes,
                    unsigned dimension) {
  int64_t chips = mesh.size(axes);
  Shape shape(shapeOf(input));
  if (route == Route::Scatter)
    shape[dimension] /= chips;
  shape.insert(shape.begin(), chips);
  Index index = emit.dimensions(shape.size());
  if (chips == 1)
    return emit.view(input, shape, ArrayRef(index).drop_front());

  if (goesByAxis(mesh, route, axes, bytesOf(ArrayRef(shape).drop_front(), exactFormatOf(elementTypeOf(input))),
                 Estimates(input.getParentBlock()->getParentOp()))) {
    AffineExpr row = index[0].floorDiv(mesh.extents[1]), column = index[0] % mesh.extents[1];
    bool gathers = route == Route::Gather;
    Value half = buildExchange(emit, mesh, input, route, gathers ? MeshAxes::Second : MeshAxes::First, dimension);
    Value whole = gathers ? buildExchange(emit, mesh, half, route, MeshAxes::First)
                          : buildExchange(emit, mesh, half, route, MeshAxes::Second, dimension + 1);
    index[0] = gathers ? column : row;
    index.insert(index.begin(), gathers ? row : column);
    return emit.view(whole, shape, index);
  }
  return ExchangeOp::create(emit.builder(), emit.location(), typeOf(input).clone(shape), input, route, alongOf(axes),
                            dimension, nullptr);
}

Value buildScatter(const Emitter &emit, const Mesh &mesh, Value input, const Split &split) {
  Shape shape(shapeOf(input));
  shape[split.dimension] = split.extent * mesh.size(split.axes);
  return buildExchange(emit, mesh, padded(emit, input, shape), Route::Scatter, split.axes, split.dimension);
}

Value buildPositions(const Emitter &emit, const Mesh &mesh, const Split &split) {
  std::array<int64_t, 2> steps{};
  for (const Split &part : byAxis(mesh, {split}))
    steps[axisOf(part)] = part.extent;
  OpBuilder &builder = emit.builder();
  return IotaOp::create(builder, emit.location(), RankedTensorType::get(split.extent, builder.getI32Type()),
                        builder.getDenseI64ArrayAttr(steps));
}

Value buildConstantPiece(const Emitter &emit, const Mesh &mesh, Value whole, const Splits &partition) {
  if (partition.empty())
    return whole;
  if (whole.getDefiningOp<IotaOp>())
    return buildPositions(emit, mesh, partition.front());
  Shape piece = pieceShapeOf(shapeOf(whole), partition), shape{1, 1};
  if (TypedAttr splat = splatOf(whole))
    return emit.splat(piece, splat);
  shape.append(piece);
  Index all = emit.dimensions(shape.size()), index(ArrayRef(all).drop_front(2));
  for (const Split &split : byAxis(mesh, partition)) {
    shape[axisOf(split)] = mesh.extents[axisOf(split)];
    index[split.dimension] = index[split.dimension] + all[axisOf(split)] * split.extent;
  }
  Value pieces = emit.view(whole, shape, index, emit.builder().getZeroAttr(elementTypeOf(whole)));
  return PieceOp::create(emit.builder(), whole.getLoc(), typeOf(whole).clone(piece), pieces);
}

Move::Move(const Machine &machine, Value whole, const Splits &from, const Splits &to)
    : machine_(machine), whole_(typeOf(whole)), format_(formatOf(whole)), from_(from), to_(to) {
  Splits before = byAxis(machine.mesh, from), after = byAxis(machine.mesh, to);
  bool nests = before.size() != from.size() || after.size() != to.size();
  for (const Split &split : before) {
    bool stays = llvm::is_contained(after, split) && (split.axes == MeshAxes::First || !nests || !kept_.empty());
    (stays ? kept_ : joined_).push_back(split);
  }
  llvm::copy_if(after, std::back_inserter(cut_), [&](const Split &split) { return !llvm::is_contained(kept_, split); });
  auto isOneDimension = [](const Splits &splits) {
    return !splits.empty() && splits.front().dimension == splits.back().dimension;
  };
  swaps_ = isOneDimension(joined_) && isOneDimension(cut_) && axesOf(joined_) == axesOf(cut_) &&
           joined_[0].dimension != cut_[0].dimension;
}

int64_t Move::cycles() const {
  ArrayRef<int64_t> shape = whole_.getShape();
  Shape result = pieceShapeOf(shape, to_);
  int64_t cycles = 0;
  if (swaps_)
    cycles = machine_.exchangeCycles(Route::Scatter, axesOf(joined_),
                                     bytesOf(pieceShapeOf(pieceShapeOf(shape, from_), cut_), format_));
  else if (!joined_.empty())
    cycles = machine_.exchangeCycles(Route::Gather, axesOf(joined_), bytesOf(pieceShapeOf(shape, from_), format_));
  // Fetching the chip's coordinates delays a reader, and seams inside tiles slow it down.
  cycles += cut_.empty() ? 0 : std::llround(machine_.estimates->chip.prices.cutLatency);
  for (const Split &split : llvm::concat<const Split>(joined_, cut_)) {
    auto inner = llvm::count_if(shape.drop_front(split.dimension + 1), [](int64_t extent) { return extent != 1; });
    if (inner < 2 && split.extent % kTileSide != 0)
      cycles += divideCeilSigned(tilesFor(result), machine_.workers) *
                machine_.estimates->cyclesOf(inner == 0 && split.extent % kFaceSide != 0 ? ReadKind::Elements
                                                                                         : ReadKind::Runs);
  }
  return cycles;
}

Value Move::join(const Emitter &emit, Value stacked, ArrayRef<int64_t> shape) const {
  Index all = emit.dimensions(shape.size()), index = all;
  AffineExpr rank = emit.builder().getAffineConstantExpr(0);
  for (const Split &split : joined_) {
    rank = rank * machine_.mesh.size(split.axes) + index[split.dimension].floorDiv(split.extent);
    index[split.dimension] = index[split.dimension] % split.extent;
  }
  index.insert(index.begin(), rank);
  return emit.view(stacked, shape, index);
}

Value Move::cut(const Emitter &emit, Value joined) const {
  if (cut_.empty())
    return joined;
  Access access{.shape = pieceShapeOf(whole_.getShape(), to_)};
  Shape covered = access.shape;
  Index index = emit.dimensions(covered.size());
  for (const Split &split : cut_) {
    int64_t parts = machine_.mesh.size(split.axes);
    covered[split.dimension] += (parts - 1) * split.extent;
    index[split.dimension] =
        index[split.dimension] + emit.builder().getAffineSymbolExpr(access.indices.size()) * split.extent;
    Value coordinate = buildPositions(emit, machine_.mesh, {0, split.axes, 1});
    access.indices.push_back(Access::of(emit.view(coordinate, access.shape, emit.builder().getAffineConstantExpr(0))));
    access.bounds.push_back(parts);
  }
  access.source = padded(emit, joined, covered);
  access.map = emit.mapOf(index.size(), index, cut_.size());
  return access.build(emit.builder(), emit.location());
}

Value Move::build(const Emitter &emit, Value piece) const {
  const Mesh &mesh = machine_.mesh;
  if (swaps_)
    return join(emit, buildScatter(emit, mesh, piece, {cut_[0].dimension, axesOf(cut_), cut_.back().extent}),
                pieceShapeOf(whole_.getShape(), to_));
  if (!joined_.empty())
    piece = join(emit, buildExchange(emit, mesh, piece, Route::Gather, axesOf(joined_)),
                 pieceShapeOf(whole_.getShape(), kept_));
  return cut(emit, piece);
}

} // namespace tilewright::tt
