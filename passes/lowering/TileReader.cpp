#include "passes/lowering/TileReader.h"

#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Formats.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

constexpr int64_t kFaceElements = kFaceSide * kFaceSide;

AffineExpr elementOf(const TilePlace &place, const Access &access) {
  return simplify(layout::elementInTile(place.row, place.column), {access.shape, access.bounds});
}

bool dependsOnData(AffineExpr expression) {
  auto stopAtSymbol = [](AffineExpr part) {
    return isa<AffineSymbolExpr>(part) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return expression.walk(stopAtSymbol).wasInterrupted();
}

/// Follows expressions as one dimension grows. They are linear in it until some remainder wraps around.
struct Slopes {
  int64_t of(AffineExpr expression) {
    if (!expression.isFunctionOfDim(dimension))
      return 0;
    auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
    if (!binary)
      return step;
    int64_t slope = of(binary.getLHS());
    if (expression.getKind() == AffineExprKind::Add)
      return slope + of(binary.getRHS());
    int64_t constant = cast<AffineConstantExpr>(binary.getRHS()).getValue();
    if (expression.getKind() == AffineExprKind::Mul)
      return slope * constant;
    bool isRemainder = expression.getKind() == AffineExprKind::Mod;
    if (slope % constant == 0)
      return isRemainder ? 0 : slope / constant;
    AffineExpr remainder = binary.getLHS() % constant;
    steps.insert((slope > 0 ? constant - 1 - remainder : remainder).floorDiv(std::abs(slope)));
    return isRemainder ? slope : 0;
  }

  unsigned dimension;
  int64_t step = 1;
  /// The least of these is how many more steps the slopes hold for.
  SetVector<AffineExpr> steps;
};

} // namespace

TileReader::TileReader(KernelBuilder &kernel, OpOperand &operand)
    : kernel_(kernel), read_(tileAccessOf(operand)), axes_(roleOf(operand).axes), shape_(shapeOf(operand.get())),
      location_(operand.get().getLoc()), op_(readOf(operand.get())), faces_(facesToRead(operand, read_)) {}

void TileReader::keep(ArrayRef<Word> tile) {
  kernel_.emit<tensix::ReadOp>(addressOf(tile), spaceOf(op_.getFrom()), format(), kernel_.parameter(op_.getFrom()),
                               sourceTileOf(tile), Word(0), Word(bytes()));
}

tensix::LoadMode TileReader::loadMode() const {
  return read_.kind == ReadKind::Row          ? tensix::LoadMode::Row
         : read_.kind == ReadKind::Transposed ? tensix::LoadMode::Transposed
                                              : tensix::LoadMode::Plain;
}

TileReader::Point TileReader::pointAt(ArrayRef<Word> tile, Word row, Word half, Word lane) {
  Point point(tile);
  point.append({row, half, lane});
  return point;
}

Word TileReader::evaluate(AffineExpr expression, const Point &point, ArrayRef<Word> symbols) {
  return kernel_.evaluate(expression, {read_.access.shape, read_.access.bounds}, point, symbols);
}

Word TileReader::firstPosition(ArrayRef<Word> tile) {
  Word position = evaluate(read_.access.map.getResult(0), pointAt(tile));
  if (auto steps = read_.access.source.getDefiningOp<IotaOp>().getSteps())
    for (uint32_t axis : {0, 1})
      position = position + kernel_.word<tensix::ChipOp>(axis) * (*steps)[axis];
  return position;
}

Word TileReader::endsRow(ArrayRef<Word> tile) const {
  return tile[axes_.column] + repeats_ == tilesAlong(shape_[axes_.column]);
}

bool TileReader::variesInTile(AffineExpr condition) const {
  return llvm::any_of(std::array{read_.rowDimension(), read_.halfDimension(), read_.laneDimension()},
                      [&](unsigned dimension) { return condition.isFunctionOfDim(dimension); });
}

Word TileReader::isInside(const Point &point, bool ofTile) {
  Word inside = 1;
  for (AffineExpr condition : read_.access.guard)
    if (variesInTile(condition) != ofTile)
      inside = inside & (-1 < evaluate(condition, point));
  return inside;
}

Word TileReader::addressOf(ArrayRef<Word> tile) {
  Home home = homeOf(buffer(), read_.place.coordinates, {read_.access.shape, read_.access.bounds});
  return kernel_.parameter(buffer()) + evaluate(home.slot, pointAt(tile)) * bytes();
}

TileReader::Source TileReader::locate(Value tensor, const TilePlace &place, const Access &access, const Point &point,
                                      ArrayRef<Word> symbols) {
  Value stored = bufferOf(tensor);
  Word base = kernel_.parameter(stored), element = evaluate(elementOf(place, access), point, symbols);
  if (!isSharded(stored))
    return {base, evaluate(place.tile, point, symbols), element};
  Home home = homeOf(stored, place.coordinates, {access.shape, access.bounds});
  base = base + evaluate(home.slot, point, symbols) * tileBytesOf(formatIn(stored));
  // Of a tile that several workers hold, only this one's copy is complete without a barrier.
  if (isInPlace())
    return {base, kernel_.worker(), element};
  return {base, evaluate(home.worker, point, symbols) + layoutOf(stored).replicaFor(kernel_.worker()), element};
}

Word TileReader::fetch(Value tensor, const Source &source) {
  return kernel_.word<tensix::FetchOp>(spaceOf(bufferOf(tensor)), tilesOf(tensor).getFormat(), source.base, source.tile,
                                       source.element);
}

TileReader::Source TileReader::sourceOf(const Point &point) {
  Words symbols;
  for (auto [index, bound] : llvm::zip_equal(read_.access.indices, read_.access.bounds)) {
    Word value = fetch(index.source, locate(index.source, placeOf(index, shapeOf(index.source)), index, point));
    std::string message = indexFault(bound, location_);
    symbols.push_back(kernel_.word<tensix::CheckIndexOp>(value, Word(bound), kernel_.parameter(message)));
  }
  return locate(read_.access.source, read_.place, read_.access, point, symbols);
}

Word TileReader::repeatsFrom(const Point &point) {
  const Access &access = read_.access;
  auto changes = [&](const Access &index) { return index.dependsOn(axes_.column); };
  if (read_.kind == ReadKind::Elements || llvm::any_of(access.indices, changes) ||
      (!isSharded(buffer()) && read_.kind != ReadKind::Runs) || shape_[axes_.column] % kTileSide != 0)
    return 1;
  Slopes slopes{axes_.column};
  Home home = homeOf(buffer(), read_.place.coordinates, {access.shape, access.bounds});
  auto stays = [&](AffineExpr expression) { return slopes.of(expression) == 0; };
  if (!(isSharded(buffer()) ? slopes.of(home.slot) == 1 && stays(home.worker) : slopes.of(read_.place.tile) == 1) ||
      !stays(elementOf(read_.place, access)) || !llvm::all_of(access.guard, stays))
    return 1;
  Word steps = INT16_MAX;
  for (AffineExpr limit : slopes.steps) {
    // One answer must hold for all rows.
    if (dependsOnData(limit) || limit.isFunctionOfDim(read_.rowDimension()) ||
        limit.isFunctionOfDim(read_.halfDimension()))
      return 1;
    steps = min(steps, evaluate(limit, point));
  }
  return steps + 1;
}

Word TileReader::readSome(ArrayRef<Word> tile, Word most, Word local) {
  Word repeats = repeatsFrom(pointAt(tile));
  repeats_ = repeats.known() == 1 || most.known() == 1 ? 1 : min(repeats, most);
  read(tile, local);
  return std::exchange(repeats_, 1);
}

std::optional<int64_t> TileReader::rowStride(int64_t period) const {
  Slopes slopes{read_.rowDimension(), period};
  if (llvm::any_of(indexCoordinatesOf(read_.access), [&](AffineExpr place) { return slopes.of(place) != 0; }) ||
      slopes.of(read_.place.tile) != 0)
    return std::nullopt;
  int64_t stride = slopes.of(elementOf(read_.place, read_.access));
  // Where a run ends must not depend on data.
  return llvm::none_of(slopes.steps, dependsOnData) ? std::optional(stride) : std::nullopt;
}

int64_t TileReader::rowPeriod() const {
  constexpr int64_t kLongest = 4;
  auto cutsRows = [&](AffineExpr condition) { return variesInTile(condition); };
  if (rowStride(1) == kFaceSide || llvm::any_of(read_.access.guard, cutsRows))
    return 1;
  auto changesOften = [&](int64_t period) {
    Slopes slopes{read_.rowDimension(), period};
    slopes.of(read_.place.tile);
    slopes.of(elementOf(read_.place, read_.access));
    return llvm::any_of(slopes.steps, [&](AffineExpr limit) {
      return rangeOf(limit, {read_.access.shape, read_.access.bounds}).highest * period < kLongest;
    });
  };
  for (int64_t period = 1; period <= kLongest; period *= 2)
    if (rowStride(period) && !changesOften(period))
      return period;
  return 1;
}

Word TileReader::runFrom(const Point &point, int64_t period) {
  if (!rowStride(period))
    return 1;
  Slopes slopes{read_.rowDimension(), period};
  slopes.of(read_.place.tile);
  for (AffineExpr place : indexCoordinatesOf(read_.access))
    slopes.of(place);
  slopes.of(elementOf(read_.place, read_.access));
  Word steps = kFaceSide, goesOn = 1;
  for (AffineExpr condition : read_.access.guard) {
    int64_t slope = slopes.of(condition);
    if (slope == 0)
      continue;
    // The distance to the change of sign. Once that is behind, it wraps to a large unsigned number.
    Word value = evaluate(condition, point), distance = (slope < 0 ? value : -1 - value) / std::abs(slope);
    steps = kernel_.word<arith::MinUIOp>(steps, distance);
    if (coefficientOf(condition, read_.rowDimension()).value_or(0) < 0)
      goesOn = goesOn & (-1 < value);
  }
  for (AffineExpr limit : slopes.steps)
    steps = min(steps, evaluate(limit, point));
  return kernel_.choose(goesOn, [&] { return steps + 1; }, kFaceSide);
}

int64_t TileReader::fillBits() const {
  TypedAttr fill = read_.access.fill;
  if (!fill || format() != Format::BF16)
    return fill ? static_cast<int64_t>(bitsOf(fill)) : 0;
  auto real = dyn_cast<FloatAttr>(fill);
  APFloat value = real ? withinBFloat16(real.getValue()) : APFloat(static_cast<float>(bitsOf(fill)));
  bool losesBits = false;
  value.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesBits);
  return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
}

void TileReader::copy(Word local, const Source &source, Word elements, int64_t faces) {
  Word offset = source.element * elementBytes();
  Word length = elements.known() == kTileElements ? bytes() : elements * elementBytes();
  forEachRepeat([&](Word ahead) {
    Word base = isSharded(buffer()) ? source.base + ahead : source.base,
         tile = isSharded(buffer()) ? source.tile : source.tile + ahead / bytes();
    for (int64_t face = 0; face < faces; ++face) {
      int64_t start = face * kFaceElements * elementBytes();
      kernel_.emit<tensix::ReadOp>(local + start + ahead, spaceOf(buffer()), format(), base, tile, offset + start,
                                   length, op_.getBothNocs());
    }
  });
}

/// There is always one, so the test comes last.
void TileReader::forEachRepeat(function_ref<void(Word)> body) {
  if (repeats_.known() == 1)
    return body(0);
  kernel_.stride(repeats_ * bytes(), [&](Word ahead) {
    body(ahead);
    return bytes();
  });
}

bool TileReader::halvesStayTogether() const {
  const Access &access = read_.access;
  unsigned half = read_.halfDimension();
  auto moves = [&](AffineExpr expression) { return expression.isFunctionOfDim(half); };
  return shape_[axes_.column] > kFaceSide && !moves(read_.place.tile) && llvm::none_of(access.guard, moves) &&
         llvm::none_of(access.indices, [&](const Access &index) { return index.dependsOn(half); }) &&
         coefficientOf(elementOf(read_.place, access), half) == kFaceElements;
}

bool TileReader::keepsFacesWhole() const {
  const Access &access = read_.access;
  if (!access.indices.empty() || shape_[axes_.row] % kFaceSide != 0)
    return false;
  unsigned row = read_.rowDimension();
  AffineExpr inFace = getAffineDimExpr(row, location_.getContext());
  Shape face = access.shape;
  face[row] = kFaceSide;
  return llvm::all_of(std::array{int64_t{0}, kFaceSide}, [&](int64_t first) {
    auto slopeOf = [&](AffineExpr expression) {
      return coefficientOf(simplify(expression.replace(inFace, inFace + first), {face, access.bounds}), row);
    };
    auto stays = [&](AffineExpr expression) { return slopeOf(expression) == 0; };
    return stays(read_.place.tile) && llvm::all_of(access.guard, stays) &&
           slopeOf(elementOf(read_.place, access)) == kFaceSide;
  });
}

void TileReader::fill(Word local, Word word, Word elements) {
  forEachRepeat([&](Word ahead) { kernel_.emit<tensix::FillOp>(local + ahead, word, elements * elementBytes() / 4); });
}

Word TileReader::fetch(const Point &point) {
  return kernel_.choose(
      isInside(point, /*ofTile=*/false), [&] { return fetch(read_.access.source, sourceOf(point)); }, fillBits());
}

void TileReader::readInOnePiece(const Point &point, Word local) {
  Source from = sourceOf(point);
  int64_t faceBytes = kFaceElements * elementBytes();
  if (read_.kind == ReadKind::Whole) {
    auto [faceRows, faceColumns] = faces_;
    if (faceColumns == 2)
      return copy(local, {from.base, from.tile, 0}, faceRows * 2 * kFaceElements);
    for (int64_t face = 0; face < 2 * faceRows; face += 2)
      copy(local + face * faceBytes, {from.base, from.tile, face * kFaceElements}, kFaceElements);
    return;
  }
  if (read_.kind == ReadKind::Row) {
    for (int64_t half : {0, 1})
      copy(local + half * faceBytes, {from.base, from.tile, from.element + half * kFaceElements}, kFaceSide);
    return;
  }
  for (auto [to, face] : llvm::enumerate(std::array<int64_t, 4>{0, 2, 1, 3}))
    copy(local + static_cast<int64_t>(to) * faceBytes, {from.base, from.tile, face * kFaceElements}, kFaceElements);
}

void TileReader::readRuns(ArrayRef<Word> tile, Word rows, Word columns, Word local) {
  // A row's two halves are mostly read together, each from one of two faces side by side.
  int64_t faces = halvesStayTogether() ? 2 : 1;
  int64_t halves = faces == 2 || (columns.known() && *columns.known() <= kFaceSide) ? 1 : 2;
  int64_t period = rowPeriod(), stride = rowStride(period).value_or(kFaceSide), rowBytes = kFaceSide * elementBytes();
  if (faces == 2 && keepsFacesWhole()) {
    return kernel_.loop(0, rows, kFaceSide, [&](Word row) {
      Point point = pointAt(tile, row);
      Word to = local + row * kTileSide * elementBytes();
      kernel_.when(
          isInside(point, /*ofTile=*/false), [&] { copy(to, sourceOf(point), 2 * kFaceElements); },
          [&] { fill(to, repeated(fillBits()), 2 * kFaceElements); });
    });
  }
  auto readRun = [&](Word row) -> Word {
    auto stepsIn = [&](Word count) { return (count + (period - 1)) / period; };
    Word run = runFrom(pointAt(tile, row, 0), period);
    if (run.known() != 1) {
      run = min(run, stepsIn(kFaceSide - row % kFaceSide));
      run = rows.known() == kTileSide ? run : min(run, stepsIn(rows - row));
      run = halves == 1 ? run : min(run, runFrom(pointAt(tile, row, 1), period));
    }
    for (int64_t half = 0; half < halves; ++half) {
      Point point = pointAt(tile, row, half);
      Word to = local + elementInTile(row, half * kFaceSide) * elementBytes();
      auto copyRun = [&] {
        Source from = sourceOf(point);
        if (stride == kFaceSide && period == 1)
          return copy(to, from, run * kFaceSide, faces);
        kernel_.loop(run, [&](Word each) {
          copy(to + each * (period * rowBytes), {from.base, from.tile, from.element + each * stride}, kFaceSide, faces);
        });
      };
      auto fillRun = [&] {
        for (int64_t face = 0; face < faces; ++face)
          fill(to + face * kFaceSide * rowBytes, repeated(fillBits()), run * kFaceSide);
      };
      kernel_.when(half == 0 ? 1 : kFaceSide < columns,
                   [&] { kernel_.when(isInside(point, /*ofTile=*/false), copyRun, fillRun); });
    }
    return run * period;
  };
  kernel_.loop(period == 1 ? 1 : min(rows, period),
               [&](Word phase) { kernel_.stride(rows - phase, [&](Word done) { return readRun(phase + done); }); });
}

void TileReader::readElements(ArrayRef<Word> tile, Word rows, Word columns, Word local) {
  const Access &access = read_.access;
  auto addressOf = [&](Word row, Word column) { return local + elementInTile(row, column) * elementBytes(); };
  if (!access.dependsOn(read_.halfDimension()) && !access.dependsOn(read_.laneDimension())) {
    return kernel_.loop(access.dependsOn(read_.rowDimension()) ? rows : 1, [&](Word row) {
      Word word = repeated(fetch(pointAt(tile, row)));
      if (!access.dependsOn(read_.rowDimension()))
        return fill(local, word, kTileElements);
      kernel_.loop(0, columns, kFaceSide, [&](Word column) { fill(addressOf(row, column), word, kFaceSide); });
    });
  }

  // The cores store whole words only, so bf16 elements go in pairs.
  int64_t perWord = 4 / elementBytes();
  auto wordAt = [&](Word row, Word column) {
    auto element = [&](Word at) { return fetch(pointAt(tile, row, at / kFaceSide, at % kFaceSide)); };
    return perWord == 1 ? element(column) : element(column) + element(min(column + 1, columns - 1)) * 0x10000;
  };
  kernel_.loop(access.dependsOn(read_.rowDimension()) ? rows : 1, [&](Word row) {
    kernel_.loop(0, columns, perWord, [&](Word column) {
      Word word = wordAt(row, column);
      if (access.dependsOn(read_.rowDimension()))
        return fill(addressOf(row, column), word, perWord);
      kernel_.loop(rows, [&](Word each) { fill(addressOf(each, column), word, perWord); });
    });
  });
}

void TileReader::read(ArrayRef<Word> tile, Word local) {
  Point point = pointAt(tile);
  kernel_.when(
      isInside(point, /*ofTile=*/true),
      [&] { read_.kind < ReadKind::Runs ? readInOnePiece(point, local) : readInPieces(tile, local); },
      [&] { fill(local, repeated(fillBits()), kTileElements); });
}

void TileReader::readInPieces(ArrayRef<Word> tile, Word local) {
  // Padding has no elements behind it, and an index there could lead anywhere.
  bool isLoneRow = shape_[axes_.row] == 1 && axes_.row + 2 == kernel_.generic().getParallelShape().size();
  Word rows = isLoneRow ? kernel_.rows() : filledAlong(shape_[axes_.row], tile[axes_.row]);
  Word columns = filledAlong(shape_[axes_.column], tile[axes_.column]);
  if (read_.kind == ReadKind::Runs)
    readRuns(tile, rows, columns, local);
  else
    readElements(tile, rows, columns, local);
  kernel_.when(read_.keptColumns == 0 || !clearsColumns ? 0 : endsRow(tile), [&] {
    kernel_.emit<tensix::ClearPaddingOp>(format(), local + (repeats_ - 1) * bytes(), Word(kTileSide),
                                         Word(read_.keptColumns));
  });
}

} // namespace tilewright::sched
