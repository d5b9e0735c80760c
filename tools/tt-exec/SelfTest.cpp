#include "tools/tt-exec/SelfTest.h"

#include "runtime/adder/Adder.h"
#include "tilewright/runtime/Cards.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace tilewright::exec {
namespace {

using namespace adder;

absl::Status expectEqual(const Tensor &got, const Tensor &wanted) {
  std::span<const int32_t> left = got.elements<int32_t>(), right = wanted.elements<int32_t>();
  auto [wrong, expected] = std::ranges::mismatch(left, right);
  return wrong == left.end()
             ? absl::OkStatus()
             : absl::DataLossError(fmt::format("element {} is {}, not {}", wrong - left.begin(), *wrong, *expected));
}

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

absl::Status report(std::string_view step, const absl::Status &status) {
  if (status.ok())
    fmt::print("ok: {}\n", step);
  std::fflush(stdout);
  return at(step, status);
}

} // namespace

void listDevices() {
  fmt::print("sim: the built-in simulator\n");
  absl::StatusOr<std::vector<CardListing>> cards = listCards();
  if (!cards.ok())
    return fmt::print("pcie: {}\n", messageOf(cards.status()));
  for (const auto &[name, description] : *cards)
    fmt::print("{}: {}\n", name, description.value_or(messageOf(description.status())));
}

absl::Status runSelfTest(const Options &options) {
  absl::StatusOr<Device> device = Device::open(options.device, options.deviceOptions);
  TILEWRIGHT_TRY(report("opening " + options.device, device.status()));
  TILEWRIGHT_TRY(report("3 MiB to DRAM on one queue, and back on the other", checkTransfers(*device)));
  return report(fmt::format("launches and a fault on {} x {} workers", wormhole::kWorkerColumns, device->workerRows()),
                checkWorkers(*device));
}

} // namespace tilewright::exec
