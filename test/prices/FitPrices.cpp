// Fits a chip's prices to simulated cycles, and prints them as designated initializers. `./dev bench prices` runs it.
// Each argument is a folder with `planned.mlirbc`, and with `cycles.txt`: those of the launch, and of each region. It
// leaves there `predicted.txt`, with the same under the new prices, to show what the model cannot explain.

#include "passes/cost/Timeline.h"
#include "tools/common/Dialects.h"

#include "mlir/Parser/Parser.h"
#include <fmt/ranges.h>

#include <fstream>
#include <numeric>

namespace tilewright::sched {
namespace {

using Vector = std::vector<double>;

constexpr std::pair<std::string_view, double Prices::*> kPrices[] = {
#define TILEWRIGHT_PRICE(name) {#name, &Prices::name},
#include "tilewright/target/Prices.def"
#undef TILEWRIGHT_PRICE
};

struct Sample {
  Timeline timeline;
  Chip chip;
  /// The launch's first.
  Vector cycles;
};

/// Of the logarithms. Regions without a barrier between them take each other's time, so a short one says little.
Vector errorsOf(std::span<const Sample> samples, const Prices &prices) {
  constexpr double kSlack = 500, kWeightOfLaunch = 1.5;
  Vector errors;
  for (const Sample &sample : samples) {
    Chip chip = sample.chip;
    chip.prices = prices;
    Prediction prediction = sample.timeline.price(chip);
    errors.push_back(kWeightOfLaunch * std::log(prediction.cycles / sample.cycles[0]));
    for (auto [predicted, simulated] : llvm::zip_equal(prediction.regions, llvm::drop_begin(sample.cycles)))
      errors.push_back(std::log((predicted + kSlack) / (simulated + kSlack)));
  }
  return errors;
}

/// Grows only linearly for large errors, which are the model's and not the prices'.
double lossOf(double error) { return std::hypot(error, 0.05); }

/// Solves a system whose right side is the last column, and whose matrix is positive definite.
Vector solve(std::vector<Vector> rows) {
  for (size_t pivot = 0; pivot < rows.size(); ++pivot)
    for (size_t row = 0; row < rows.size(); ++row)
      for (double ratio = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
           size_t column : llvm::seq(rows.size() + 1))
        rows[row][column] -= ratio * rows[pivot][column];
  Vector solution;
  for (auto [number, row] : llvm::enumerate(rows))
    solution.push_back(row.back() / row[number]);
  return solution;
}

/// Damped Gauss-Newton steps on the logarithms of the prices. A price that the samples say little of stays near its
/// start.
Prices fit(std::span<const Sample> samples, const Prices &start) {
  constexpr double kNudge = 0.02, kPull = 3, kSteps = 30;
  auto drift = [&](const Prices &prices, size_t which) {
    return std::log(prices.*kPrices[which].second / start.*kPrices[which].second);
  };
  auto totalOf = [&](const Prices &prices) {
    double total = llvm::sum_of(llvm::map_range(errorsOf(samples, prices), lossOf));
    for (size_t which : llvm::seq(std::size(kPrices)))
      total += kPull / 2 * std::pow(drift(prices, which), 2);
    return total;
  };
  Prices best = start;
  for (double damping = 10, step = 0; step < kSteps; ++step) {
    Vector errors = errorsOf(samples, best);
    std::vector<Vector> slopes, rows;
    for (auto price : llvm::make_second_range(kPrices)) {
      Prices nudged = best;
      nudged.*price *= std::exp(kNudge);
      for (auto [slope, error] : llvm::zip_equal(slopes.emplace_back(errorsOf(samples, nudged)), errors))
        slope = (slope - error) / kNudge;
    }
    for (auto [which, own] : llvm::enumerate(slopes)) {
      Vector weighted = own, &row = rows.emplace_back();
      for (auto [slope, error] : llvm::zip_equal(weighted, errors))
        slope /= lossOf(error);
      for (const Vector &other : slopes)
        row.push_back(std::inner_product(weighted.begin(), weighted.end(), other.begin(), 0.0));
      row[which] += kPull + damping;
      row.push_back(-std::inner_product(weighted.begin(), weighted.end(), errors.begin(), kPull * drift(best, which)));
    }
    Prices next = best;
    for (auto [price, change] : llvm::zip_equal(llvm::make_second_range(kPrices), solve(std::move(rows))))
      next.*price *= std::exp(change);
    bool isBetter = totalOf(next) < totalOf(best);
    damping *= isBetter ? 0.5 : 4;
    best = isBetter ? next : best;
  }
  return best;
}

int run(std::span<char *> folders) {
  mlir::DialectRegistry registry;
  registerEverything(registry);
  mlir::MLIRContext context(registry);
  context.loadAllAvailableDialects();
  std::optional<Workloads> workloads;
  std::vector<Sample> samples;
  for (std::string folder : folders) {
    auto module = mlir::parseSourceFile<mlir::ModuleOp>(folder + "/planned.mlirbc", &context);
    if (!module)
      return 1;
    module->walk([&](ProgramOp program) {
      std::ifstream file(folder + "/cycles.txt");
      samples.push_back({Timeline(program, workloads ? *workloads : workloads.emplace(program)), chipOf(program),
                         Vector(std::istream_iterator<double>(file), {})});
    });
  }
  Prices fitted = fit(samples, samples.at(0).chip.prices);
  for (auto [folder, sample] : llvm::zip_equal(folders, samples)) {
    sample.chip.prices = fitted;
    Prediction prediction = sample.timeline.price(sample.chip);
    std::ofstream(std::string(folder) + "/predicted.txt")
        << fmt::format("{:.0f} {:.0f}", prediction.cycles, fmt::join(prediction.regions, " "));
  }
  for (auto [name, price] : kPrices)
    fmt::print("    .{} = {:.4g},\n", name, fitted.*price);
  return 0;
}

} // namespace
} // namespace tilewright::sched

int main(int count, char **arguments) { return tilewright::sched::run({arguments + 1, arguments + count}); }
