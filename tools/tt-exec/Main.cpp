#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Npy.h"
#include "tilewright/tensor/Status.h"
#include "tools/tt-exec/Options.h"
#include "tools/tt-exec/Profile.h"
#include "tools/tt-exec/Summary.h"
#include "tools/tt-exec/Supervisor.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <deque>

namespace tilewright::exec {
namespace {

using Paths = std::vector<std::optional<std::string>>;

struct Outcome {
  std::vector<Tensor> outputs;
  std::string report;
  std::optional<Profile> profile;
};

absl::StatusOr<std::vector<Tensor>> readInputs(const Binary &binary, const Paths &paths) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Binding &binding = binary.inputs[i];
    if (!paths[i])
      return absl::InvalidArgumentError(fmt::format("input '{0}', {1}, is missing; pass --input={0}=FILE.npy",
                                                    binding.name, describe(binding.type, binding.shape)));
    TILEWRIGHT_TRY_LET(tensor, readNpy(*paths[i]));
    if (absl::Status status = checkTensor(binding, tensor); !status.ok())
      return absl::InvalidArgumentError(fmt::format("{}: input {}", *paths[i], messageOf(status)));
    inputs.push_back(std::move(tensor));
  }
  return inputs;
}

/// Runs before the device does, so that a mistake costs no time.
absl::Status checkDestinations(const Options &options, Paths taken, Paths written) {
  taken.emplace_back(options.binary);
  size_t read = taken.size();
  written.push_back(options.report);
  written.push_back(options.trace);
  std::erase(written, std::nullopt);
  for (const std::optional<std::string> &path : written) {
    TILEWRIGHT_TRY(checkWritable(*path));
    for (size_t i = 0; i < taken.size(); ++i)
      if (isSameFile(*path, *taken[i]))
        return absl::InvalidArgumentError(fmt::format(
            "{}: {}", *path, i < read ? "writing it would overwrite an input" : "it would be written twice"));
    taken.push_back(path);
  }
  return absl::OkStatus();
}

/// Loading moves nothing that counts as traffic, so the device's totals are those of its one launch.
std::string formatReport(const Limits &limits, const LaunchReport &launch, const DeviceCounters &counters) {
  nlohmann::ordered_json report = {{"launches", counters.launches}};
  if (launch.cycles)
    report["cycles"] = *launch.cycles;
  if (counters.traffic) {
    report["dram_bytes"] = counters.traffic->dramBytes;
    report["noc_bytes"] = counters.traffic->nocBytes;
    report["ethernet_bytes"] = counters.traffic->ethernetBytes;
    report["accumulator_errata"] = counters.traffic->accumulatorErrata;
  }
  report["least_matrix_cycles"] = limits.matrixCycles;
  report["least_vector_cycles"] = limits.vectorCycles;
  report["least_dram_bytes"] = limits.dramBytes;
  report["least_ethernet_bytes"] = limits.ethernetBytes;
  return report.dump(2) + '\n';
}

absl::StatusOr<Outcome> runOnDevice(const Options &options, Binary binary, std::span<const Tensor> inputs) {
  DeviceOptions deviceOptions = options.deviceOptions;
  deviceOptions.target = binary.machine();
  TILEWRIGHT_TRY_LET(device, Device::open(options.device, deviceOptions));
  bool isProfiled = options.profile || options.trace;
  if (isProfiled) {
    TILEWRIGHT_TRY(at(options.binary, requestZones(binary)));
    device.takeSamples();
  }
  absl::StatusOr<Program> program = device.load(binary);
  TILEWRIGHT_TRY(at(options.binary, program.status()));
  absl::StatusOr<CallResult> result = device.call(*program, inputs);
  TILEWRIGHT_TRY(at(options.binary, result.status()));
  Outcome outcome{std::move(result->outputs), formatReport(binary.limits, result->report, device.counters())};
  if (isProfiled)
    outcome.profile.emplace(binary, outcome.outputs.back(), device.takeSamples());
  return outcome;
}

absl::Status writeResults(const Options &options, const Binary &binary, const Paths &paths, const Outcome &outcome) {
  std::deque<std::string> texts;
  auto keep = [&](std::string text) { return std::as_bytes(std::span(texts.emplace_back(std::move(text)))); };
  std::vector<FileToWrite> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Tensor &output = outcome.outputs[i];
    if (paths[i])
      files.push_back({*paths[i], {keep(npyHeader(output)), output.bytes}});
    else if (options.outputs.empty())
      std::puts(fmt::format("{}: {}", binary.outputs[i].name, summarize(output)).c_str());
  }
  if (options.profile)
    std::fputs(formatTable(*outcome.profile).c_str(), stdout);
  if (options.trace)
    files.push_back({*options.trace, {keep(formatTrace(*outcome.profile))}});
  if (std::fflush(stdout) != 0)
    return absl::UnavailableError("cannot write to the standard output");
  if (options.report)
    files.push_back({*options.report, {keep(outcome.report)}});
  return writeFiles(files);
}

/// Gives the exit status.
absl::StatusOr<int> run(int count, char **arguments) {
  TILEWRIGHT_TRY_LET(options, parseOptions(count, arguments));
  if (!options.answer.empty()) {
    std::fputs(options.answer.c_str(), stdout);
    return 0;
  }
  TILEWRIGHT_TRY_LET(binary, readBinary(options.binary));
  TILEWRIGHT_TRY_LET(inputPaths, assignFiles("input", options.inputs, binary.inputs));
  TILEWRIGHT_TRY_LET(outputPaths, assignFiles("output", options.outputs, binary.outputs));
  TILEWRIGHT_TRY_LET(inputs, readInputs(binary, inputPaths));
  TILEWRIGHT_TRY(checkDestinations(options, inputPaths, outputPaths));

  if ((options.profile || options.trace) && options.device.starts_with("ttsim:"))
    return absl::InvalidArgumentError("ttsim has no timing, so it gives no profile; use --device=sim");

  Supervisor supervisor;
  if (options.device.starts_with("ttsim:")) {
    absl::StatusOr<std::optional<int>> childStatus = supervisor.fork();
    TILEWRIGHT_TRY(at(options.binary, childStatus.status()));
    if (*childStatus)
      return **childStatus;
  }
  supervisor.startCapture();
  absl::StatusOr<Outcome> outcome = runOnDevice(options, binary, inputs);
  supervisor.endCapture();
  TILEWRIGHT_TRY(outcome.status());
  TILEWRIGHT_TRY(writeResults(options, binary, outputPaths, *outcome));
  return 0;
}

} // namespace
} // namespace tilewright::exec

int main(int count, char **arguments) {
  // A closed pipe is then an error like any other, which removes the temporary files.
  std::signal(SIGPIPE, SIG_IGN);
  absl::StatusOr<int> status = tilewright::exec::run(count, arguments);
  if (status.ok())
    return *status;
  std::fprintf(stderr, "tt-exec: error: %s\n", tilewright::messageOf(status.status()).c_str());
  return 1;
}
