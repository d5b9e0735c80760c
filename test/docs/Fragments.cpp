// The manual's examples of the library inside. test_docs.py checks that it quotes them as they stand here.

#include "tilewright/runtime/Device.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Status.h"

#include <cstdio>

using namespace tilewright;

namespace {

absl::StatusOr<CallResult> callOnce(const Binary &binary, std::span<const Tensor> inputs) {
  TILEWRIGHT_TRY_LET(device, Device::open("sim", {.target = binary.machine()}));
  TILEWRIGHT_TRY_LET(program, device.load(binary)); // Once, for any number of calls.
  return device.call(program, inputs);
}

absl::StatusOr<Tensor> callOnTwoQueues(const Binary &binary, const Tensor &tensor) {
  auto opened = tilewright::Device::open(tilewright::createSimulator({.garbage = true}));
  TILEWRIGHT_TRY_LET(device, opened);
  TILEWRIGHT_TRY_LET(program, device.load(binary));
  TILEWRIGHT_TRY_LET(input, device.allocate(binary.inputs[0]));
  TILEWRIGHT_TRY_LET(output, device.allocate(binary.outputs[0]));

  Queue compute = device.queue(0), transfer = device.queue(1);
  TILEWRIGHT_TRY(transfer.write(input, tensor));
  TILEWRIGHT_TRY(compute.wait(transfer.record()));
  Future<LaunchReport> launch = compute.launch(program, {&input, 1}, {&output, 1});
  TILEWRIGHT_TRY(transfer.wait(compute.record()));
  Future<Tensor> result = transfer.read(output);

  TILEWRIGHT_TRY(launch.get().status());
  return result.get();
}

absl::Status run() {
  TILEWRIGHT_TRY_LET(binary, readBinary(ADDER_BINARY));
  Tensor zeros = Tensor::zeros(binary.inputs[0].type, binary.inputs[0].shape);
  TILEWRIGHT_TRY_LET(first, callOnce(binary, {&zeros, 1}));
  TILEWRIGHT_TRY_LET(second, callOnTwoQueues(binary, zeros));
  bool isRight = first.outputs[0] == second && second.elements<int32_t>().back() == 60;
  return isRight ? absl::OkStatus() : absl::InternalError("the sums are wrong");
}

} // namespace

int main() {
  absl::Status status = run();
  std::puts(status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
