#include "tools/tt-exec/Calls.h"

#include "tilewright/tensor/Status.h"
#include "tools/common/Progress.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <numeric>
#include <set>

namespace tilewright::exec {
namespace {

std::string formatReport(std::span<const Binary> entryPoints, const Calls &calls, std::span<const uint64_t> cycles,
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
  for (size_t entry : calls.entries)
    predicted += entryPoints[entry].predictedCycles;
  report["predicted_cycles"] = predicted;
  auto total = [&](int64_t Limits::*limit) {
    uint64_t sum = 0;
    for (size_t entry : calls.entries)
      sum += entryPoints[entry].limits.*limit;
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
    for (size_t call = reads.size(); call-- > 0;) {
      const std::vector<Binding> &outputs = entryPoints[calls.entries[call]].outputs;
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

void stack(Tensor &all, const Tensor &next) {
  if (all.shape.empty()) {
    all = {next.type, next.shape};
    all.shape.insert(all.shape.begin(), 0);
  }
  ++all.shape[0];
  all.bytes.insert(all.bytes.end(), next.bytes.begin(), next.bytes.end());
}

} // namespace

absl::StatusOr<Calls> Calls::of(std::span<const CallOption> options, std::span<const Binary> entryPoints) {
  Calls calls;
  // What each input holds so far.
  std::map<std::string, const Binding *> held;
  std::vector<const Binary *> order;
  for (const auto &[name, count] : options) {
    if (name.empty() && entryPoints.size() > 1)
      return absl::InvalidArgumentError(
          fmt::format("the binary has {} entry points, such as '{}'; pass --call=ENTRY[:N]", entryPoints.size(),
                      entryPoints[0].name));
    TILEWRIGHT_TRY_LET(number, findEntryPoint(entryPoints, name.empty() ? entryPoints[0].name : name));
    calls.entries.insert(calls.entries.end(), count, number);
    const Binary &entry = *order.emplace_back(&entryPoints[number]);
    // The second call is like all later ones.
    for (size_t call = 0; call < std::min<size_t>(count, 2); ++call) {
      for (const Binding &input : entry.inputs) {
        auto [place, isNew] = held.try_emplace(input.name, &input);
        if (isNew)
          calls.inputs.push_back(input);
        if (const Binding &value = *place->second; value.type != input.type || value.shape != input.shape)
          return absl::InvalidArgumentError(
              fmt::format("'{}' takes input '{}' as {}, but an earlier call leaves it as {}", entry.name, input.name,
                          describe(input.type, input.shape), describe(value.type, value.shape)));
      }
      for (const Binding &output : entry.outputs)
        if (!output.feeds.empty())
          held[output.feeds] = &output;
    }
  }
  calls.outputs = order.back()->outputs;
  for (size_t call = order.size(); call-- > 0;)
    for (const Binding &output : order[call]->outputs)
      if (!findBinding(calls.outputs, output.name))
        calls.outputs.push_back(output);
  return calls;
}

absl::Status check(const Calls &calls, std::span<const Binary> entryPoints, std::span<const Wish> wishes) {
  for (size_t entry : std::set(calls.entries.begin(), calls.entries.end())) {
    for (const Wish &wish : wishes) {
      const Binding &last = calls.outputs[wish.output];
      for (const Binding &output : entryPoints[entry].outputs)
        if (wish.stacks && output.name == last.name && (output.type != last.type || output.shape != last.shape))
          return absl::InvalidArgumentError(fmt::format("cannot collect '{}': it is {} in one call and {} in another",
                                                        last.name, describe(output.type, output.shape),
                                                        describe(last.type, last.shape)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Outcome> runOnDevice(const Options &options, std::vector<Binary> entryPoints, const Calls &calls,
                                    std::vector<Tensor> inputs, std::span<const Wish> wishes) {
  Progress progress("tt-exec");
  progress.show("loading " + options.binary);
  Binary &last = entryPoints[calls.entries.back()];
  DeviceOptions deviceOptions = options.deviceOptions;
  deviceOptions.target = last.machine();
  TILEWRIGHT_TRY_LET(device, Device::open(options.device, deviceOptions));
  std::vector<Reads> reads = planReads(calls, entryPoints, wishes);
  bool isProfiled = options.isProfiled();
  if (isProfiled) {
    reads.back().outputs.push_back(last.outputs.size());
    TILEWRIGHT_TRY(at(options.binary, requestZones(last)));
  }
  absl::StatusOr<std::vector<Program>> programs = device.load(entryPoints);
  Meter meter(device);
  meter.disregardSince({});
  TILEWRIGHT_TRY(at(options.binary, programs.status()));

  Session session(device);
  for (size_t i = 0; i < inputs.size(); ++i)
    session.set(calls.inputs[i].name, std::move(inputs[i]));
  auto placeOf = [&](size_t call) {
    return reads.size() == 1 ? options.binary : fmt::format("{}: call {}", options.binary, call + 1);
  };
  std::set<std::string> warnings;
  auto enqueue = [&](size_t call) -> absl::StatusOr<PendingCall> {
    const Program &program = (*programs)[calls.entries[call]];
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
    if (startsProfile)
      device.takeSamples();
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
        stack(outcome.tensors[wish], tensor);
      else
        outcome.tensors[wish] = std::move(tensor);
    }
    if (isProfiled && call + 1 == reads.size())
      outcome.profile.emplace(last, result->outputs.back(), device.takeSamples());
  }
  TILEWRIGHT_TRY(refusal);
  outcome.report = formatReport(entryPoints, calls, cycles, meter.read());
  return outcome;
}

} // namespace tilewright::exec
