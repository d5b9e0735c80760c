#include "tools/tt-exec/Calls.h"

#include "tilewright/tensor/Status.h"
#include "tools/common/Progress.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <numeric>
#include <set>
#include <utility>

namespace tilewright::exec {
namespace {

std::string formatReport(std::span<const Program> programs, std::span<const uint64_t> cycles,
                         const DeviceCounters &counters) {
  nlohmann::ordered_json report = {{"launches", counters.launches}};
  if (!cycles.empty())
    report["cycles"] = std::accumulate(cycles.begin(), cycles.end(), uint64_t{0});
  if (cycles.size() > 1)
    report["cycles_of_calls"] = std::vector(cycles.begin(), cycles.end());
  if (counters.traffic) {
    report["dram_bytes"] = counters.traffic->dramBytes;
    report["noc_bytes"] = counters.traffic->nocBytes;
    report["ethernet_bytes"] = counters.traffic->ethernetBytes;
    report["accumulator_errata"] = counters.traffic->accumulatorErrata;
    report["refused_multicasts"] = counters.traffic->refusedMulticasts;
  }
  uint64_t predicted = 0;
  for (const Program &program : programs)
    predicted += program.binary().predictedCycles;
  report["predicted_cycles"] = predicted;
  auto total = [&](int64_t Limits::*limit) {
    uint64_t sum = 0;
    for (const Program &program : programs)
      sum += program.binary().limits.*limit;
    return sum;
  };
  report["least_matrix_cycles"] = total(&Limits::matrixCycles);
  report["least_vector_cycles"] = total(&Limits::vectorCycles);
  report["least_dram_bytes"] = total(&Limits::dramBytes);
  report["least_ethernet_bytes"] = total(&Limits::ethernetBytes);
  return report.dump(2) + '\n';
}

/// What the device has done for the calls themselves, and not to load them or to watch their values.
class Meter {
public:
  explicit Meter(Device device) : device_(std::move(device)) {}

  /// Leaves out all since the device's counters were `before`.
  void disregardSince(const DeviceCounters &before) { add(disregarded_, device_.counters(), before); }

  DeviceCounters read() const {
    DeviceCounters counters = device_.counters();
    add(counters, {}, disregarded_);
    return counters;
  }

private:
  static void add(DeviceCounters &sum, const DeviceCounters &plus, const DeviceCounters &minus) {
    sum.launches += plus.launches - minus.launches;
    for (auto bytes : {&Traffic::dramBytes, &Traffic::nocBytes, &Traffic::ethernetBytes})
      if (sum.traffic)
        (*sum.traffic).*bytes += plus.traffic.value_or(Traffic()).*bytes - minus.traffic.value_or(Traffic()).*bytes;
  }

  Device device_;
  DeviceCounters disregarded_{.traffic = Traffic()};
};

/// The outputs that one call reads, and the wishes that they go to.
struct Reads {
  std::vector<size_t> outputs, wishes;
};

std::vector<Reads> planReads(const Calls &calls, std::span<const Binary> entryPoints, std::span<const Wish> wishes) {
  std::vector<Reads> reads(calls.entries.size());
  for (size_t wish = 0; wish < wishes.size(); ++wish) {
    for (size_t call = wishes[wish].call.value_or(reads.size() - 1) + 1; call-- > 0;) {
      std::span<const Binding> outputs = entryPoints[calls.entries[call]].visibleOutputs();
      std::optional<size_t> output = findBinding(outputs, calls.outputs[wishes[wish].output].name);
      if (!output)
        continue;
      // Only its number tells one of the last call's outputs from another of the same name.
      reads[call].outputs.push_back(calls.entries[call] == calls.entries.back() ? wishes[wish].output : *output);
      reads[call].wishes.push_back(wish);
      if (!wishes[wish].stacks)
        break;
    }
  }
  return reads;
}

absl::Status unstackable(const std::string &name, const std::string &one, const std::string &other) {
  return absl::InvalidArgumentError(
      fmt::format("cannot collect '{}': it is {} in one call and {} in another", name, one, other));
}

absl::Status stack(Tensor &all, const Tensor &next, const std::string &name) {
  if (all.shape.empty()) {
    all = {next.type, next.shape};
    all.shape.insert(all.shape.begin(), 0);
  }
  if (std::span shape = std::span(all.shape).subspan(1); !std::ranges::equal(shape, next.shape))
    return unstackable(name, describe(all.type, shape), describe(next.type, next.shape));
  ++all.shape[0];
  all.bytes.insert(all.bytes.end(), next.bytes.begin(), next.bytes.end());
  return absl::OkStatus();
}

/// Whether some tensor suits both.
bool mayAgree(const Binding &first, const Binding &second) {
  return first.type == second.type &&
         std::ranges::equal(first.declaredShape(), second.declaredShape(),
                            [](int64_t a, int64_t b) { return a == b || std::min(a, b) < 0; });
}

void addFiles(std::vector<CallFile> &files, size_t call, std::span<const Binding> bindings, const Paths &paths) {
  for (size_t i = 0; i < paths.size(); ++i)
    if (paths[i])
      files.push_back({call, bindings[i], *paths[i]});
}

/// Any of the entry point's schedules may be the one that runs.
absl::Status requestAllZones(Binary &entry) {
  for (Binary &schedule : entry.schedules)
    TILEWRIGHT_TRY(requestZones(schedule));
  return requestZones(entry);
}

} // namespace

absl::StatusOr<Calls> Calls::of(std::span<const CallOption> options, std::span<const Binary> entryPoints) {
  Calls calls;
  // What each input holds so far.
  std::map<std::string, const Binding *> held;
  std::vector<const Binary *> order;
  for (const auto &[name, count, inputs, outputs] : options) {
    if (name.empty() && entryPoints.size() > 1)
      return absl::InvalidArgumentError(
          fmt::format("the binary has {} entry points, such as '{}'; pass --call=ENTRY[:N]", entryPoints.size(),
                      entryPoints[0].name));
    TILEWRIGHT_TRY_LET(number, findEntryPoint(entryPoints, name.empty() ? entryPoints[0].name : name));
    const Binary &entry = *order.emplace_back(&entryPoints[number]);
    TILEWRIGHT_TRY_LET(inputPaths, assignInputs(inputs, entry.visibleInputs()));
    TILEWRIGHT_TRY_LET(outputPaths, assignOutputs(outputs, entry.visibleOutputs()));
    addFiles(calls.ownInputs, calls.entries.size(), entry.inputs, inputPaths);
    calls.entries.insert(calls.entries.end(), count, number);
    addFiles(calls.ownOutputs, calls.entries.size() - 1, entry.outputs, outputPaths);
    // The second call is like all later ones.
    for (size_t call = 0; call < std::min<size_t>(count, 2); ++call) {
      for (size_t i = 0; const Binding &input : entry.visibleInputs()) {
        auto [place, isNew] = held.try_emplace(input.name, &input);
        if (isNew)
          calls.inputs.push_back(input);
        if (inputPaths[i++] && call == 0)
          place->second = &input;
        if (const Binding &value = *place->second; !mayAgree(value, input))
          return absl::InvalidArgumentError(
              fmt::format("'{}' takes input '{}' as {}, but an earlier call leaves it as {}", entry.name, input.name,
                          describe(input), describe(value)));
      }
      for (const Binding &output : entry.outputs)
        if (!output.feeds.empty())
          held[output.feeds] = &output;
    }
  }
  std::ranges::copy(order.back()->visibleOutputs(), std::back_inserter(calls.outputs));
  for (size_t call = order.size(); call-- > 0;)
    for (const Binding &output : order[call]->visibleOutputs())
      if (!findBinding(calls.outputs, output.name))
        calls.outputs.push_back(output);
  return calls;
}

bool Calls::isGivenLater(const Binding &input, std::span<const Binary> entryPoints) const {
  auto first = std::ranges::find_if(
      entries, [&](size_t entry) { return findBinding(entryPoints[entry].inputs, input.name).has_value(); });
  return std::ranges::any_of(ownInputs, [&](const CallFile &file) {
    return file.binding.name == input.name && std::cmp_equal(file.call, first - entries.begin());
  });
}

absl::Status check(const Calls &calls, std::span<const Binary> entryPoints, std::span<const Wish> wishes) {
  for (size_t entry : std::set(calls.entries.begin(), calls.entries.end())) {
    for (const Wish &wish : wishes) {
      const Binding &last = calls.outputs[wish.output];
      for (const Binding &output : entryPoints[entry].outputs)
        if (wish.stacks && output.name == last.name && !mayAgree(output, last))
          return unstackable(last.name, describe(output), describe(last));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Outcome> runOnDevice(const Options &options, std::vector<Binary> entryPoints, const Calls &calls,
                                    std::vector<Given> inputs, std::span<const Wish> wishes) {
  Progress progress("tt-exec");
  progress.show("loading " + options.binary);
  Binary &last = entryPoints[calls.entries.back()];
  DeviceOptions deviceOptions = options.deviceOptions;
  deviceOptions.target = last.machine();
  TILEWRIGHT_TRY_LET(device, Device::open(options.device, deviceOptions));
  std::vector<Reads> reads = planReads(calls, entryPoints, wishes);
  bool isProfiled = options.isProfiled();
  if (isProfiled && !device.hasTiming())
    return absl::InvalidArgumentError(
        fmt::format("device '{}' has no timing, so it gives no profile; use --device=sim", options.device));
  if (isProfiled)
    TILEWRIGHT_TRY(at(options.binary, requestAllZones(last)));
  absl::StatusOr<std::vector<Program>> programs = device.load(entryPoints);
  Meter meter(device);
  meter.disregardSince({});
  TILEWRIGHT_TRY(at(options.binary, programs.status()));

  Session session(device);
  auto given = inputs.begin();
  std::vector<Program> chosen;
  auto placeOf = [&](size_t call) {
    return reads.size() == 1 ? options.binary : fmt::format("{}: call {}", options.binary, call + 1);
  };
  std::set<std::string> warnings;
  auto enqueue = [&](size_t call) -> absl::StatusOr<PendingCall> {
    for (; given != inputs.end() && given->call == call; ++given)
      session.set(given->name, std::move(given->tensor));
    TILEWRIGHT_TRY_LET(program, session.choose((*programs)[calls.entries[call]]));
    chosen.push_back(program);
    bool startsProfile = isProfiled && call + 1 == reads.size(), startsAlone = startsProfile || program.probe();
    if (startsAlone || call == 0) {
      TILEWRIGHT_TRY(session.prepare(program));
      TILEWRIGHT_TRY(startsAlone ? device.queue(0).finish() : device.queue(0).levelChips());
    }
    if (program.probe()) {
      progress.show(fmt::format("watching call {} of {} on {}", call + 1, reads.size(), options.device));
      DeviceCounters before = device.counters();
      for (const std::string &warning : session.findNonFinite(program)) {
        progress.erase();
        if (warnings.insert(warning).second)
          std::fprintf(stderr, "tt-exec: warning: %s: %s\n", placeOf(call).c_str(), warning.c_str());
      }
      meter.disregardSince(before);
    }
    if (startsProfile) {
      reads[call].outputs.push_back(program.outputs().size() - 1);
      device.takeSamples();
    }
    return session.enqueue(program, reads[call].outputs);
  };
  std::vector<PendingCall> pending;
  // An earlier call's fault may be the cause, and is told first.
  absl::Status refusal;
  while (refusal.ok() && pending.size() < reads.size()) {
    absl::StatusOr<PendingCall> enqueued = enqueue(pending.size());
    refusal = at(placeOf(pending.size()), enqueued.status());
    if (enqueued.ok())
      pending.push_back(std::move(*enqueued));
  }

  Outcome outcome{std::vector<Tensor>(wishes.size())};
  std::vector<uint64_t> cycles;
  for (size_t call = 0; call < pending.size(); ++call) {
    progress.show(fmt::format("running call {} of {} on {}", call + 1, reads.size(), options.device));
    absl::StatusOr<CallResult> result = PendingCall(std::move(pending[call])).get();
    TILEWRIGHT_TRY(at(placeOf(call), result.status()));
    if (result->report.cycles)
      cycles.push_back(*result->report.cycles);
    for (size_t read = 0; size_t wish : reads[call].wishes) {
      Tensor &tensor = result->outputs[read++];
      if (wishes[wish].stacks)
        TILEWRIGHT_TRY(stack(outcome.tensors[wish], tensor, calls.outputs[wishes[wish].output].name));
      else
        outcome.tensors[wish] = std::move(tensor);
    }
    if (isProfiled && call + 1 == reads.size()) {
      outcome.last = chosen.back().binary();
      outcome.profile.emplace(outcome.last, result->outputs.back(), device.takeSamples());
    }
  }
  TILEWRIGHT_TRY(refusal);
  outcome.report = formatReport(chosen, cycles, meter.read());
  return outcome;
}

} // namespace tilewright::exec
