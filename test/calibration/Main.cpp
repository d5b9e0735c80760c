// Prints modelled against published cycles, and fails if they are too far apart.

#include "test/calibration/Rows.h"
#include "test/calibration/Transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tilewright::simulator::calibration {
namespace {

constexpr double kMedianError = 7, kLargeError = 20, kShareWithin = 0.9;
/// Longer rows of the vendor's files only repeat shorter ones, and take minutes.
constexpr double kLongestRow = 250'000;

constexpr const char *kUsage = R"(usage: calibration [--data=FOLDER] [NAME...]

Runs the published micro-benchmarks on the simulator. Names, such as N9 or D4, select rows.
With --data it runs the "Noc Estimator" files in FOLDER instead, a copy of data_movement_doc/perf_plots/wormhole_b0/csv
from github.com/tenstorrent/tt-low-level-documentation; a name is then a file's, such as "L1 All to All".
)";

int report(const std::vector<Row> &rows) {
  fmt::print("| Row | Experiment | Published | Modelled | Error | Source |\n|---|---|--:|--:|--:|---|\n");
  std::vector<double> errors;
  for (const Row &row : rows) {
    double modelled = row.model(), error = 100 * (modelled / row.published - 1);
    errors.push_back(std::abs(error));
    fmt::print("| {} | {} | {:.0f} | {:.0f} | {:+.1f}% | {} |\n", row.name, row.what, row.published, modelled, error,
               row.source);
  }
  auto within = std::ranges::count_if(errors, [](double error) { return error <= kLargeError; });
  fmt::print("\nThe median error is {:.1f}%, and {} of {} rows are within {}%.\n", median(errors), within, rows.size(),
             kLargeError);
  return median(errors) > kMedianError || static_cast<double>(within) < kShareWithin * static_cast<double>(rows.size());
}

int calibrate(std::vector<std::string_view> names) {
  constexpr std::string_view kData = "--data=";
  std::vector<Row> rows;
  if (!names.empty() && names[0] == "--help") {
    fmt::print("{}", kUsage);
    return 0;
  }
  if (!names.empty() && names[0].starts_with(kData)) {
    rows = estimatorRows(names[0].substr(kData.size()), kLongestRow);
    names.erase(names.begin());
  } else {
    rows = transferRows();
    std::ranges::move(tileRows(), std::back_inserter(rows));
  }
  for (std::string_view name : names)
    if (std::ranges::find(rows, name, &Row::name) == rows.end())
      throw std::runtime_error(fmt::format("there is no row '{}'; see --help", name));
  std::erase_if(rows,
                [&](const Row &row) { return !names.empty() && std::ranges::find(names, row.name) == names.end(); });
  if (rows.empty())
    throw std::runtime_error("the folder has no \"Noc Estimator\" files");
  return report(rows);
}

} // namespace
} // namespace tilewright::simulator::calibration

int main(int argc, char **argv) {
  try {
    return tilewright::simulator::calibration::calibrate({argv + 1, argv + argc});
  } catch (const std::exception &error) {
    std::fprintf(stderr, "calibration: error: %s\n", error.what());
    return 2;
  }
}
