#include "passes/tiling/ReadProbe.h"

#include "passes/tiling/Patches.h"
#include "tilewright/tt/Index.h"

#include <random>

using namespace mlir;

namespace tilewright::tt {
namespace {

Shape evaluateAll(ArrayRef<AffineExpr> expressions, ArrayRef<int64_t> point, ArrayRef<int64_t> symbols = {}) {
  Shape values;
  for (AffineExpr expression : expressions)
    values.push_back(evaluate(expression, point, symbols));
  return values;
}

} // namespace

ReadProbe::ReadProbe(Access access, OperandRole role, const Estimates &estimates)
    : access_(std::move(access)), role_(role), estimates_(estimates) {
  constexpr int kSamples = 8;
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): every run must choose alike.
  Shape symbols(access_.bounds.size(), 0);
  auto isInside = [&](ArrayRef<int64_t> point) {
    return llvm::all_of(access_.guard, [&](AffineExpr condition) { return evaluate(condition, point) >= 0; });
  };
  for (int sample = 0; sample < kSamples; ++sample) {
    Shape point;
    for (int64_t extent : access_.shape)
      point.push_back(static_cast<int64_t>(random()) % std::max<int64_t>(extent, 1));
    Shape next = point;
    int64_t column = next[role.axes.column]++;
    if (column + 1 < access_.shape[role.axes.column] && (column + 1) % kFaceSide != 0 && isInside(point) &&
        isInside(next))
      samples_.push_back({column, evaluateAll(access_.map.getResults(), point, symbols),
                          evaluateAll(access_.map.getResults(), next, symbols)});
  }
}

ReadPrice ReadProbe::priceFrom(AffineMap toPhysical, ArrayRef<int64_t> shape, Format format) const {
  size_t row = shape.size() - 2, column = shape.size() - 1;
  for (const Sample &sample : samples_) {
    Shape first = evaluateAll(toPhysical.getResults(), sample.first);
    Shape second = evaluateAll(toPhysical.getResults(), sample.second);
    auto follows = [&](size_t axis) {
      Shape expected = first;
      expected[axis] += shape[axis] == 1 ? 0 : 1;
      return second == expected && (shape[axis] == 1 || (first[axis] - sample.column) % kFaceSide == 0);
    };
    if (!follows(column) && !(role_.abilities.transposes && follows(row)))
      return byElements();
  }
  Access placed = access_.rebased(access_.source, toPhysical);
  TileAccess read = TileAccess::analyze(placed, shape, format, role_.axes, role_.abilities);
  bool isProductOperand = role_.abilities.multipliesWindows;
  if (read.kind == ReadKind::Runs && (isProductOperand || role_.abilities.repeatsRows))
    if (std::optional<Halo> halo = Halo::find(placed, shape, format, role_.axes, isProductOperand);
        halo && favoursPatches(*halo, read, isProductOperand, estimates_))
      // A contraction reads its patches beside its products.
      return {read.kind,
              estimates_.tileMove + estimates_.cyclesOf(*halo, isProductOperand) / (isProductOperand ? 4 : 1)};
  return read.kind == ReadKind::Elements ? byElements() : ReadPrice{read.kind, estimates_.cyclesOf(read)};
}

ReadPrice ReadProbe::byElements() const {
  if (access_.indices.empty() || llvm::product_of(access_.shape) > estimates_.chip.workers() * kTileElements)
    return {ReadKind::Elements, estimates_.cyclesOf(ReadKind::Elements)};
  // Data leads anywhere, so each element waits for a read of its own, and thin tiles give idle workers a share.
  auto filled = [&](unsigned axis) { return std::min(access_.shape[axis], kTileSide); };
  return {ReadKind::Elements, filled(role_.axes.row) * filled(role_.axes.column) * estimates_.latency};
}

} // namespace tilewright::tt
