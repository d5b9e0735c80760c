#include "tools/tt-exec/SelfTest.h"

#include "runtime/adder/Adder.h"
#include "tilewright/runtime/Cards.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/Tool.h"
#include "tools/tt-exec/self-test/Programs.h"
#include "tools/tt-exec/self-test/Trial.h"

#include "absl/strings/ascii.h"
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>
#include <sys/utsname.h>

namespace tilewright::exec {
namespace {

using namespace adder;

using Findings = absl::StatusOr<std::string>;
using Json = nlohmann::ordered_json;

absl::Status expectEqual(const Tensor &got, const Tensor &wanted) { return compare("the result", got, wanted, {0, 0}); }

/// More than the rings hold, so that they wrap around.
absl::Status checkTransfers(const Device &device) {
  Tensor tensor = Tensor::zeros(ElementType::I32, {1024, 768});
  std::ranges::generate(tensor.elements<uint32_t>(), std::mt19937());
  TILEWRIGHT_TRY_LET(buffer, device.allocate(matrixBinding("x", tensor.type, tensor.shape[0], tensor.shape[1])));
  TILEWRIGHT_TRY(device.queue(0).write(buffer, tensor));
  TILEWRIGHT_TRY(device.queue(1).wait(device.queue(0).record()));
  TILEWRIGHT_TRY_LET(copy, device.queue(1).read(buffer).get());
  return expectEqual(copy, tensor);
}

/// Each worker adds one tile, before and after a launch that faults.
absl::Status checkWorkers(const Device &device) {
  int64_t rows = device.workerRows() * kTileSide, columns = wormhole::kWorkerColumns * kTileSide;
  TILEWRIGHT_TRY_LET(program,
                     device.load(makeBinary(ramp(rows, columns, 5, 2), wormhole::kWorkerColumns, device.workerRows())));
  for (int32_t first : {1, kFaulty, -7}) {
    Tensor input = ramp(rows, columns, first);
    absl::StatusOr<CallResult> result = device.call(program, {&input, 1});
    if (first == kFaulty && result.status().message() == "tile 0 is faulty")
      continue;
    TILEWRIGHT_TRY(result.status());
    TILEWRIGHT_TRY(first == kFaulty ? absl::InternalError("a worker's fault went unreported")
                                    : expectEqual(result->outputs[0], ramp(rows, columns, first + 5, 3)));
  }
  return absl::OkStatus();
}

std::vector<std::string> describeCards() {
  absl::StatusOr<std::vector<CardListing>> cards = listCards();
  if (!cards.ok())
    return {"pcie: " + messageOf(cards.status())};
  std::vector<std::string> lines;
  for (const auto &[name, description] : *cards)
    lines.push_back(fmt::format("{}: {}", name, description.value_or(messageOf(description.status()))));
  return lines;
}

/// Each step needs only what those before it have shown to work.
class SelfTest {
public:
  explicit SelfTest(const Options &options) : name_(options.device), options_(options.deviceOptions) {
    utsname host{};
    uname(&host);
    report_ = {{"version", std::string(absl::StripAsciiWhitespace(versionOf("tt-exec")))},
               {"host", fmt::format("{} {} {}", host.sysname, host.release, host.machine)},
               {"cards", describeCards()},
               {"device", name_},
               {"steps", Json::array()}};
  }

  absl::Status run() {
    inspectDevice(name_, options_, std::bind_front(&SelfTest::note, this)).IgnoreError();
    TILEWRIGHT_TRY(failure_);
    TILEWRIGHT_TRY(testOneChip());
    return testMesh();
  }

  std::string report() const { return report_.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

private:
  void note(std::string_view step, const Findings &findings) {
    std::string text = findings.value_or(messageOf(findings.status()));
    report_["steps"].push_back({{"step", step}, {"ok", findings.ok()}, {"findings", text}});
    if (findings.ok())
      fmt::print("ok: {}{}{}\n", step, text.empty() ? "" : ": ", text);
    std::fflush(stdout);
    failure_ = at(step, findings.status());
  }

  absl::Status check(std::string_view step, const absl::Status &status) {
    note(step, status.ok() ? Findings("") : status);
    return failure_;
  }

  /// The result must have the simulator's bits, and the values that `reference` gives, if there is one.
  absl::Status measure(std::string_view step, const Device &device, std::span<const std::byte> program,
                       Tensor (*reference)(const Trial &) = nullptr) {
    std::optional<uint64_t> measured, modelled;
    auto attempt = [&]() -> Findings {
      TILEWRIGHT_TRY_LET(trial, Trial::of(program));
      TILEWRIGHT_TRY_LET(real, trial.runOn(device));
      TILEWRIGHT_TRY_LET(model, trial.simulate());
      measured = real.report.cycles;
      modelled = model.report.cycles;
      if (reference)
        TILEWRIGHT_TRY(expectEqual(real.outputs[0], reference(trial)));
      TILEWRIGHT_TRY(at("against the simulator", expectEqual(real.outputs[0], model.outputs[0])));
      return fmt::format("{} cycles measured, {} modelled", measured ? fmt::to_string(*measured) : "no",
                         modelled.value_or(0));
    };
    note(step, attempt());
    if (measured)
      report_["steps"].back()["measured_cycles"] = *measured;
    if (modelled)
      report_["steps"].back()["modelled_cycles"] = *modelled;
    return failure_;
  }

  absl::Status testOneChip() {
    absl::StatusOr<Device> device = Device::open(name_, options_);
    TILEWRIGHT_TRY(check("starting the dispatcher", device.status()));
    TILEWRIGHT_TRY(check("3 MiB to DRAM on one queue, and back on the other", checkTransfers(*device)));
    TILEWRIGHT_TRY(
        check(fmt::format("launches and a fault on {} x {} workers", wormhole::kWorkerColumns, device->workerRows()),
              checkWorkers(*device)));
    TILEWRIGHT_TRY(measure("a sum of one tile", *device, launchProgram()));
    TILEWRIGHT_TRY(measure("a sum that streams through DRAM", *device, streamProgram()));
    TILEWRIGHT_TRY(measure("functions on the vector unit", *device, vectorProgram()));
    return measure("a matmul of 512 x 256 x 512", *device, matmulProgram(),
                   [](const Trial &trial) { return productOf(trial.inputs[0], trial.inputs[1]); });
  }

  absl::Status testMesh() {
    DeviceOptions options = options_;
    TILEWRIGHT_TRY_LET(pair, findTarget("n300"));
    options.target = pair;
    absl::StatusOr<Device> device = Device::open(name_, options);
    if (absl::IsFailedPrecondition(device.status())) {
      note("no second chip to exchange with", messageOf(device.status()));
      return absl::OkStatus();
    }
    TILEWRIGHT_TRY(check("starting a second chip, and the routers", device.status()));
    return measure("an all-gather between two chips", *device, exchangeProgram(),
                   [](const Trial &trial) { return trial.inputs[0]; });
  }

  std::string name_;
  DeviceOptions options_;
  Json report_;
  absl::Status failure_;
};

} // namespace

void listDevices() { fmt::print("sim: the built-in simulator\n{}\n", fmt::join(describeCards(), "\n")); }

absl::Status runSelfTest(const Options &options) {
  std::string path = options.report && options.binary.empty() ? *options.report : "tilewright-self-test.json";
  TILEWRIGHT_TRY(at("the self-test's report, for which --report names another file", checkWritable(path)));
  SelfTest test(options);
  absl::Status status = test.run();
  std::string report = test.report();
  absl::Status written = writeFile(path, std::as_bytes(std::span(report)));
  if (written.ok())
    fmt::print("{} has all of this, to attach to a bug report\n", path);
  status.Update(written);
  return status;
}

} // namespace tilewright::exec
