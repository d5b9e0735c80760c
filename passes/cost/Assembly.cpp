#include "passes/cost/Assembly.h"

#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// The operations in the expressions that place and guard a read, each once.
SmallVector<AffineBinaryOpExpr> operationsOf(const TileAccess &read) {
  SmallVector<AffineBinaryOpExpr> operations;
  SmallVector<AffineExpr> roots{read.place.tile, read.place.row, read.place.column};
  llvm::append_range(roots, read.access.guard);
  for (AffineExpr root : roots)
    root.walk([&](AffineExpr part) {
      if (auto binary = dyn_cast<AffineBinaryOpExpr>(part); binary && !llvm::is_contained(operations, binary))
        operations.push_back(binary);
    });
  return operations;
}

/// 0 for a sum or a product.
int64_t divisorOf(AffineBinaryOpExpr operation) {
  bool divides = operation.getKind() != AffineExprKind::Add && operation.getKind() != AffineExprKind::Mul;
  return divides ? cast<AffineConstantExpr>(operation.getRHS()).getValue() : 0;
}

/// Dividing by other than a power of two takes several instructions.
double arithmeticOf(const TileAccess &read) {
  constexpr double kDivision = 4;
  double total = 0;
  for (AffineBinaryOpExpr operation : operationsOf(read))
    total += divisorOf(operation) > 0 && !llvm::isPowerOf2_64(divisorOf(operation)) ? kDivision : 1;
  return total;
}

/// The first element of the tile that lies so far through the view.
Shape pointAt(const TileAccess &read, int64_t numerator, int64_t denominator) {
  Shape point(read.access.shape.size(), 0);
  for (unsigned dimension : llvm::seq(read.rowDimension()))
    point[dimension] = (read.access.shape[dimension] - 1) * numerator / denominator;
  return point;
}

/// A run ends where one of these changes.
SmallVector<AffineExpr> runMarksOf(const TileAccess &read) {
  unsigned row = read.rowDimension();
  SmallVector<AffineExpr> marks = indexCoordinatesOf(read.access);
  marks.append({read.place.tile, getAffineDimExpr(row, read.place.tile.getContext()).floorDiv(kFaceSide),
                read.place.row.floorDiv(kFaceSide)});
  for (AffineBinaryOpExpr operation : operationsOf(read)) {
    std::optional<int64_t> slope = coefficientOf(operation.getLHS(), row);
    if (int64_t divisor = divisorOf(operation); divisor > 0 && (!slope || *slope % divisor != 0))
      marks.push_back(operation.getLHS().floorDiv(divisor));
  }
  return marks;
}

void countRuns(const TileAccess &read, Assembly &tile) {
  constexpr int64_t kSamples = 3;
  const Access &access = read.access;
  unsigned row = read.rowDimension(), half = read.halfDimension();
  auto moves = [&](AffineExpr expression) { return expression.isFunctionOfDim(half); };
  int64_t halves = moves(read.place.tile) || moves(read.place.row) || llvm::any_of(access.guard, moves) ? 2 : 1;
  SmallVector<AffineExpr> marks = runMarksOf(read);
  Shape symbols(access.indices.size(), 0);
  for (int64_t sample : llvm::seq(kSamples)) {
    Shape point = pointAt(read, 2 * sample + 1, 2 * kSamples), before;
    for (int64_t expected = -1; point[row] < access.shape[row]; ++point[row]) {
      Shape now;
      bool isFilled = false;
      for (point[half] = halves; point[half]-- > 0;) {
        isFilled = llvm::any_of(access.guard, [&](AffineExpr condition) {
          return condition.isFunctionOfDim(row) && evaluate(condition, point) < 0;
        });
        now.push_back(isFilled ? -1 - point[row] / kFaceSide : 0);
        // Rows that are filled in follow one another, wherever they would lie.
        for (AffineExpr mark : isFilled ? ArrayRef<AffineExpr>() : marks)
          now.push_back(evaluate(mark, point, symbols));
      }
      point[half] = 0;
      int64_t source = evaluate(read.place.row, point, symbols);
      bool startsRun = now != std::exchange(before, now), skips = source != std::exchange(expected, source + 1);
      tile.finds += startsRun ? static_cast<double>(halves) / kSamples : 0;
      tile.pieces += startsRun || (skips && !isFilled) ? 1.0 / kSamples : 0;
    }
  }
}

void countElements(const TileAccess &read, Assembly &tile) {
  const Access &access = read.access;
  auto extentOf = [&](unsigned dimension) { return access.dependsOn(dimension) ? access.shape[dimension] : 1; };
  int64_t rows = extentOf(read.rowDimension()), halves = extentOf(read.halfDimension()),
          lanes = extentOf(read.laneDimension());
  tile.pieces = static_cast<double>(rows * halves * lanes);
  tile.repeats = read.isAlikeInColumns() && !read.isAlikeInRows() ? tile.pieces * kTileSide : 0;
  if (!access.indices.empty())
    return;
  Shape point = pointAt(read, 1, 2);
  llvm::SmallDenseSet<int64_t, 64> faces;
  for (int64_t element : llvm::seq(rows * halves * lanes)) {
    point[read.rowDimension()] = element / lanes / halves;
    point[read.halfDimension()] = element / lanes % halves;
    point[read.laneDimension()] = element % lanes;
    faces.insert(4 * evaluate(read.place.tile, point) + evaluate(read.place.row, point) / kFaceSide * 2 +
                 evaluate(read.place.column, point) / kFaceSide);
  }
  tile.faces = faces.size();
}

} // namespace

int64_t tilesAlikeOf(const TileAccess &read, unsigned column) {
  constexpr int64_t kMostAlike = 16;
  Shape point = pointAt(read, 1, 2), symbols(read.access.indices.size(), 0);
  auto placeAt = [&](int64_t ahead) {
    point[column] = ahead;
    Shape place{evaluate(read.place.tile, point, symbols) - ahead, evaluate(read.place.row, point, symbols),
                evaluate(read.place.column, point, symbols)};
    for (AffineExpr condition : read.access.guard)
      place.push_back(evaluate(condition, point));
    return place;
  };
  int64_t count = 1;
  while (count < std::min(read.access.shape[column], kMostAlike) && placeAt(count) == placeAt(0))
    ++count;
  return count;
}

Assembly Assembly::of(const TileAccess &read) {
  Assembly tile{.kind = read.kind, .keptColumns = read.keptColumns};
  if (read.kind >= ReadKind::Runs) {
    tile.arithmetic = arithmeticOf(read);
    read.kind == ReadKind::Runs ? countRuns(read, tile) : countElements(read, tile);
  }
  // Data leads anywhere, so each element waits for a read of its own. Indices mostly share theirs with the next.
  if (!read.access.indices.empty())
    tile.lookups = read.kind == ReadKind::Elements ? tile.pieces / 2 : 1;
  return tile;
}

} // namespace tilewright::sched
