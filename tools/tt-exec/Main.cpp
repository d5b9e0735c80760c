#include "tilewright/binary/Shapes.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/TensorFiles.h"
#include "tools/tt-exec/Calls.h"
#include "tools/tt-exec/SelfTest.h"
#include "tools/tt-exec/Summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <ranges>
#include <set>

namespace tilewright::exec {
namespace {

std::atomic<bool> isInterrupted = false;

bool isFed(std::span<const Binary> entryPoints, const Binding &input) {
  return std::ranges::any_of(entryPoints, [&](const Binary &entry) {
    return std::ranges::any_of(
        entry.outputs, [&](const Binding &output) { return !output.feeds.empty() && output.feeds == input.name; });
  });
}

/// Each dimension that varies is as in the first call's other inputs, or else as short as it may be.
Tensor zeroState(const Binding &state, const Calls &calls, std::span<const Binary> entryPoints,
                 std::span<const Given> others) {
  const Binary &entry = entryPoints[*std::ranges::find_if(
      calls.entries, [&](size_t number) { return findBinding(entryPoints[number].inputs, state.name).has_value(); })];
  std::vector<int64_t> values;
  for (const DimensionRange &range : entry.dimensions)
    values.push_back(range.lowest);
  for (const Given &other : std::views::reverse(others)) {
    std::optional<size_t> number = findBinding(entry.inputs, other.name);
    if (!number || !entry.inputs[*number].admits(other.tensor.shape))
      continue;
    for (size_t axis = 0; axis < entry.inputs[*number].extents.size(); ++axis)
      if (std::optional<size_t> dimension = entry.inputs[*number].extents[axis].asVariable())
        values[*dimension] = other.tensor.shape[axis];
  }
  return Tensor::zeros(state.type, shapeFor(state, values));
}

absl::StatusOr<std::vector<Given>> readInputs(const Options &options, std::span<const Binary> entryPoints,
                                              const Calls &calls, const Paths &paths) {
  std::vector<Given> inputs;
  std::vector<const Binding *> zeroed;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Binding &binding = calls.inputs[i];
    if (paths[i]) {
      TILEWRIGHT_TRY_LET(tensor, readInput(*paths[i], binding));
      inputs.push_back({0, binding.name, std::move(tensor)});
    } else if (!calls.isGivenLater(binding, entryPoints)) {
      if (bool isState = isFed(entryPoints, binding); !isState || !options.zeroesState)
        return missingInput(binding, isState ? " or --zero-state" : "");
      zeroed.push_back(&binding);
    }
  }
  for (const CallFile &file : calls.ownInputs) {
    TILEWRIGHT_TRY_LET(tensor, readInput(file.path, file.binding));
    inputs.push_back({file.call, file.binding.name, std::move(tensor)});
  }
  std::vector<Given> all;
  for (const Binding *state : zeroed)
    all.push_back({0, state->name, zeroState(*state, calls, entryPoints, inputs)});
  std::ranges::move(inputs, std::back_inserter(all));
  return all;
}

/// What is wanted of the calls.
struct Results {
  std::vector<Wish> wishes;
  /// For each of the first wishes its file, or none for a summary.
  Paths paths;
  /// For each of the others, the values that it should have and where they came from.
  std::vector<Tensor> expected;
  Paths sources;
};

absl::StatusOr<Results> planResults(const Options &options, const Calls &calls) {
  Results results;
  bool summarizes =
      options.outputs.empty() && options.collected.empty() && options.expected.empty() && calls.ownOutputs.empty();
  for (bool stacks : {false, true}) {
    TILEWRIGHT_TRY_LET(paths, assignOutputs(stacks ? options.collected : options.outputs, calls.outputs));
    for (size_t i = 0; i < paths.size(); ++i) {
      if (!paths[i] && (stacks || !summarizes))
        continue;
      results.wishes.push_back({i, stacks});
      results.paths.push_back(paths[i]);
    }
  }
  for (const CallFile &file : calls.ownOutputs) {
    results.wishes.push_back({.output = *findBinding(calls.outputs, file.binding.name), .call = file.call});
    results.paths.emplace_back(file.path);
  }
  TILEWRIGHT_TRY_LET(sources, assignExpected(options.expected, calls.outputs));
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i])
      continue;
    TILEWRIGHT_TRY_LET(tensor, readExpected(*sources[i], calls.outputs[i]));
    results.wishes.push_back({i});
    results.expected.push_back(std::move(tensor));
    results.sources.push_back(sources[i]);
  }
  return results;
}

absl::Status checkExpected(const Options &options, const Calls &calls, const Results &results, const Outcome &outcome) {
  std::vector<std::string> problems;
  for (size_t wish = results.paths.size(); const Tensor &expected : results.expected) {
    const std::string &name = calls.outputs[results.wishes[wish].output].name;
    if (absl::Status status = compare(name, outcome.tensors[wish++], expected, options.tolerance); !status.ok())
      problems.push_back(messageOf(status));
  }
  return problems.empty() ? absl::OkStatus()
                          : absl::FailedPreconditionError(fmt::format("{}", fmt::join(problems, "\n  and ")));
}

/// Runs before the device does, so that a mistake costs no time.
absl::Status checkDestinations(const Options &options, Paths taken, Paths written) {
  std::erase(taken, std::nullopt);
  taken.emplace_back(options.binary);
  size_t read = taken.size();
  std::set<std::string> shared;
  for (std::optional<std::string> &path : written)
    if (path && isSafetensors(*path) && !shared.insert(*path).second)
      path.reset();
  written.push_back(options.report);
  written.push_back(options.trace);
  written.push_back(options.html);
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

absl::Status writeResults(const Options &options, const Calls &calls, const Results &results, const Outcome &outcome) {
  std::vector<TensorToWrite> tensors;
  for (size_t i = 0; i < results.paths.size(); ++i) {
    const std::string &name = calls.outputs[results.wishes[i].output].name;
    if (results.paths[i])
      tensors.push_back({*results.paths[i], name, &outcome.tensors[i]});
    else
      std::puts(fmt::format("{}: {}", name, summarize(outcome.tensors[i])).c_str());
  }
  std::deque<std::string> texts;
  auto keep = [&](std::string text) { return std::as_bytes(std::span(texts.emplace_back(std::move(text)))); };
  TILEWRIGHT_TRY_LET(files, layOutFiles(tensors, texts));
  if (options.profile)
    std::fputs(formatTable(*outcome.profile).c_str(), stdout);
  if (options.trace)
    files.push_back({*options.trace, {keep(formatTrace(*outcome.profile))}});
  if (options.html)
    files.push_back(
        {*options.html,
         {keep(formatHtml(*outcome.profile, outcome.last, std::filesystem::path(options.binary).filename()))}});
  if (std::fflush(stdout) != 0)
    return absl::UnavailableError("cannot write to the standard output");
  if (options.report)
    files.push_back({*options.report, {keep(outcome.report)}});
  return writeFiles(files);
}

absl::Status runBinary(const Options &options) {
  TILEWRIGHT_TRY_LET(entryPoints, readEntryPoints(options.binary));
  TILEWRIGHT_TRY_LET(calls, Calls::of(options.calls, entryPoints));
  TILEWRIGHT_TRY_LET(inputPaths, assignInputs(options.inputs, calls.inputs));
  TILEWRIGHT_TRY_LET(results, planResults(options, calls));
  TILEWRIGHT_TRY(check(calls, entryPoints, results.wishes));
  TILEWRIGHT_TRY_LET(inputs, readInputs(options, entryPoints, calls, inputPaths));
  for (const CallFile &file : calls.ownInputs)
    inputPaths.emplace_back(file.path);
  inputPaths.insert(inputPaths.end(), results.sources.begin(), results.sources.end());
  TILEWRIGHT_TRY(checkDestinations(options, inputPaths, results.paths));

  TILEWRIGHT_TRY_LET(outcome, runOnDevice(options, entryPoints, calls, std::move(inputs), results.wishes));
  TILEWRIGHT_TRY(checkExpected(options, calls, results, outcome));
  return writeResults(options, calls, results, outcome);
}

absl::Status run(int count, char **arguments) {
  TILEWRIGHT_TRY_LET(options, parseOptions(count, arguments));
  // A card must be stopped first. A second signal ends the process regardless.
  if (options.device.starts_with("pcie:")) {
    options.deviceOptions.interruption = &isInterrupted;
    struct sigaction action = {};
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    action.sa_handler = [](int) { isInterrupted = true; };
    for (int signal : {SIGINT, SIGTERM})
      sigaction(signal, &action, nullptr);
  }
  std::fputs(options.answer.c_str(), stdout);
  if (options.listsDevices)
    listDevices();
  if (options.resets)
    TILEWRIGHT_TRY(Device::reset(options.device, options.deviceOptions));
  if (options.testsDevice)
    TILEWRIGHT_TRY(runSelfTest(options));
  return options.binary.empty() ? absl::OkStatus() : runBinary(options);
}

} // namespace
} // namespace tilewright::exec

int main(int count, char **arguments) {
  // A closed pipe or a limit on a file's size is then an error like any other, which removes the temporary files.
  for (int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
  absl::Status status = tilewright::exec::run(count, arguments);
  if (status.ok())
    return 0;
  std::fprintf(stderr, "tt-exec: error: %s\n", tilewright::messageOf(status).c_str());
  return 1;
}
