#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tilewright::simulator::calibration {

/// A published measurement, and the experiment that repeats it on the simulator.
struct Row {
  std::string name, what, source;
  double published = 0;
  std::function<double()> model;
};

/// The rows that the model was fitted to.
std::vector<Row> transferRows();
std::vector<Row> tileRows();

/// The rows of the "Noc Estimator" files in a copy of tt-low-level-documentation's
/// data_movement_doc/perf_plots/wormhole_b0/csv, but for those that take over `longest` cycles.
std::vector<Row> estimatorRows(const std::filesystem::path &folder, double longest);

} // namespace tilewright::simulator::calibration
