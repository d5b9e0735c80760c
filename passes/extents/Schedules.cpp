// A schedule costs the same whatever the extents within its bounds. So the bounds are chosen such that, over a grid of
// shapes, the cheapest schedule that holds a shape is estimated to cost little more than one for just that shape.

#include "passes/cost/Estimates.h"
#include "tilewright/passes/Extents.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

#include <cmath>
#include <numeric>
#include <set>

using namespace mlir;

namespace tilewright {
namespace {

using Point = std::vector<int64_t>;

/// The estimates are no better than this, so a smaller waste is not worth a schedule.
constexpr double kNegligibleWaste = 1.05;
/// The time to compile a schedule grows with its composites, from that of 200 for the smallest. The default keeps the
/// sum to about a minute of one processor.
constexpr size_t kCompositesToCompile = 3200, kCompositesOfAnySchedule = 200, kFewestSchedules = 4;
constexpr double kMostPoints = 1024, kFinestStep = 1.09;

class Estimator {
public:
  Estimator(ModuleOp module, ArrayRef<Work> work, bool usesMatrixUnit) {
    tt::Estimates estimates(module);
    double workers = estimates.chip.workerRows * estimates.chip.workerColumns;
    int64_t elementBytes = usesMatrixUnit ? 2 : 4;
    for (const Work &each : work) {
      // A product reuses its tiles. Any other composite brings each across the chip, which all workers share.
      double cycles =
          each.isProduct
              ? static_cast<double>(usesMatrixUnit ? estimates.matrixProduct : estimates.vectorProduct) / workers
              : static_cast<double>(estimates.crossingCycles(elementBytes * kTileSide * kTileSide));
      cycles += static_cast<double>(2 * estimates.tileMove) / workers;
      auto alike = llvm::find_if(kinds_, [&](const auto &kind) { return kind.first == each; });
      (alike == kinds_.end() ? kinds_.emplace_back(each, 0) : *alike).second += cycles;
      fixed_ += each.isProduct ? static_cast<double>(estimates.region) : 0;
    }
    int64_t weights = 0;
    module.walk([&](Operation *op) {
      for (Value operand : isa<tt::MatmulOp, tt::ConvOp>(op) ? op->getOperands() : op->getOperands().take_front(0))
        weights += tt::isConstant(operand) ? tt::typeOf(operand).getNumElements() : 0;
    });
    fixed_ +=
        static_cast<double>(estimates.region + estimates.latency + estimates.crossingCycles(weights * elementBytes));
  }

  double cyclesAt(const Point &point) const {
    double cycles = fixed_;
    for (const auto &[work, price] : kinds_) {
      double tiles = 1;
      size_t tiled = work.isProduct ? 3 : 2;
      for (auto [i, formula] : llvm::enumerate(work.domain)) {
        auto extent = static_cast<double>(std::max<int64_t>(formula.evaluate(point), 1));
        // A lone row takes the vector unit only the two faces that hold it.
        tiles *= i + tiled < work.domain.size()       ? extent
                 : formula.isConstant() || extent > 1 ? std::ceil(extent / kTileSide)
                                                      : 0.5;
      }
      cycles += tiles * price;
    }
    return cycles;
  }

private:
  double fixed_ = 0;
  std::vector<std::pair<Work, double>> kinds_;
};

bool reads(const ExtentFormula &formula, size_t variable) {
  for (size_t at = 0; at < formula.words.size(); at += 3)
    if (formula.words[at] == ExtentFormula::Variable && std::cmp_equal(formula.words[at + 1], variable))
      return true;
  return false;
}

/// The shapes that calls can have. A dimension that must equal a function of the others, as a mask's length does,
/// follows.
class Space {
public:
  explicit Space(const Signature &signature) : ranges_(signature.dimensions), leaders_(ranges_.size()) {
    for (const ShapeCondition &condition : signature.conditions)
      if (condition.isEquality && !follow(condition.left, condition.right))
        follow(condition.right, condition.left);
  }

  bool isFree(size_t dimension) const {
    return !leaders_[dimension] && ranges_[dimension].lowest < ranges_[dimension].highest;
  }

  Point highest() const {
    return completed(llvm::to_vector(llvm::map_range(ranges_, std::mem_fn(&DimensionRange::highest))));
  }

  Point with(Point point, size_t dimension, int64_t extent) const {
    point[dimension] = extent;
    return completed(point);
  }

private:
  Point completed(ArrayRef<int64_t> free) const {
    Point point = free;
    for (auto [extent, leader, range] : llvm::zip_equal(point, leaders_, ranges_))
      extent = leader ? std::clamp(leader->evaluate(free), range.lowest, range.highest) : extent;
    return point;
  }

  bool follow(const ExtentFormula &follower, const ExtentFormula &leader) {
    std::optional<size_t> dimension = follower.asVariable();
    if (!dimension || leaders_[*dimension] || reads(leader, *dimension))
      return false;
    for (auto [other, earlier] : llvm::enumerate(leaders_))
      if (earlier && (reads(*earlier, *dimension) || reads(leader, other)))
        return false;
    leaders_[*dimension] = leader;
    return true;
  }

  std::vector<DimensionRange> ranges_;
  std::vector<std::optional<ExtentFormula>> leaders_;
};

/// Extents in even ratios, each raised as far as that is free, as it is to the end of a tile.
std::set<int64_t> ladderOf(const Space &space, const Estimator &estimator, size_t dimension,
                           const DimensionRange &range, double rungs) {
  auto cyclesAt = [&](int64_t extent) { return estimator.cyclesAt(space.with(space.highest(), dimension, extent)); };
  auto raised = [&](int64_t extent) {
    auto above = llvm::seq_inclusive(extent, range.highest);
    double cycles = cyclesAt(extent);
    return *std::prev(
        std::partition_point(above.begin() + 1, above.end(), [&](int64_t more) { return cyclesAt(more) <= cycles; }));
  };
  int64_t first = raised(std::clamp<int64_t>(1, range.lowest, range.highest));
  double step =
      std::max(kFinestStep, std::pow(static_cast<double>(range.highest) / static_cast<double>(first), 1 / (rungs - 1)));
  std::set<int64_t> ladder{range.highest};
  for (int64_t extent = first; extent < range.highest;
       extent =
           raised(std::clamp<int64_t>(std::llround(static_cast<double>(extent) * step), extent + 1, range.highest)))
    ladder.insert(extent);
  return ladder;
}

/// Some points of a grid as the bounds of schedules. The last point is always one.
class Cover {
public:
  Cover(std::vector<Point> points, const Estimator &estimator) : points_(std::move(points)), held_(points_.size()) {
    for (auto [point, held] : llvm::zip_equal(points_, held_)) {
      cycles_.push_back(estimator.cyclesAt(point));
      for (auto [number, other] : llvm::enumerate(points_))
        if (llvm::all_of_zip(other, point, std::less_equal()))
          held.push_back(number);
    }
  }

  std::vector<Point> choose(size_t most) {
    while (chosen_.size() + 1 < most && *llvm::max_element(wastes()) > kNegligibleWaste)
      addBest();
    // The early choices were made for fewer schedules than there are now.
    for (size_t turn = 0; turn < 2 * chosen_.size(); ++turn) {
      chosen_.erase(chosen_.begin());
      addBest();
    }
    std::vector<Point> bounds;
    for (size_t number : std::set(chosen_.begin(), chosen_.end()))
      if (number + 1 < points_.size())
        bounds.push_back(points_[number]);
    return bounds;
  }

private:
  /// For each point, how many times its own cycles it takes.
  std::vector<double> wastes() const {
    std::vector<double> wastes;
    for (double own : cycles_)
      wastes.push_back(cycles_.back() / own);
    for (size_t bound : chosen_)
      for (size_t point : held_[bound])
        wastes[point] = std::min(wastes[point], cycles_[bound] / cycles_[point]);
    return wastes;
  }

  /// Lowers the sum of the squares most.
  void addBest() {
    std::vector<double> before = wastes(), gains(points_.size());
    for (auto [bound, gain] : llvm::enumerate(gains))
      for (size_t point : held_[bound])
        gain += std::max(std::pow(before[point], 2) - std::pow(cycles_[bound] / cycles_[point], 2), 0.0);
    chosen_.push_back(llvm::max_element(gains) - gains.begin());
  }

  std::vector<Point> points_;
  /// For each point, those within it.
  std::vector<std::vector<size_t>> held_;
  std::vector<double> cycles_;
  std::vector<size_t> chosen_;
};

} // namespace

std::vector<std::vector<DimensionRange>> chooseSchedules(ModuleOp module, ArrayRef<Work> work,
                                                         const ScheduleOptions &options) {
  Signature signature = Signature::of(module).value_or(Signature());
  Space space(signature);
  auto free =
      llvm::filter_to_vector(llvm::seq(signature.dimensions.size()), [&](size_t each) { return space.isFree(each); });
  if (free.empty())
    return {};
  Estimator estimator(module, work, options.usesMatrixUnit);
  std::vector<Point> points{space.highest()};
  for (auto [done, dimension] : llvm::enumerate(free)) {
    double rungs =
        std::pow(kMostPoints / static_cast<double>(points.size()), 1.0 / static_cast<double>(free.size() - done));
    if (rungs < 2)
      continue;
    std::set<int64_t> ladder =
        ladderOf(space, estimator, dimension, signature.dimensions[dimension], std::floor(rungs));
    for (const Point &point : std::exchange(points, {}))
      for (int64_t extent : ladder)
        points.push_back(space.with(point, dimension, extent));
  }

  size_t composites = kCompositesOfAnySchedule;
  module.walk([&](tt::Composite) { ++composites; });
  std::vector<std::vector<DimensionRange>> schedules;
  for (const Point &bounds :
       Cover(points, estimator)
           .choose(options.most.value_or(std::max(kCompositesToCompile / composites, kFewestSchedules))))
    for (auto [range, bound] : llvm::zip_equal(schedules.emplace_back(signature.dimensions), bounds))
      range.highest = bound;
  return schedules;
}

} // namespace tilewright
