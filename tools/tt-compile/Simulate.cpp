#include "tools/tt-compile/Simulate.h"

#include "tilewright/runtime/Device.h"
#include "tilewright/tensor/Status.h"

namespace tilewright {

absl::StatusOr<uint64_t> simulateCall(const Binary &binary) {
  TILEWRIGHT_TRY_LET(device, Device::open("sim", {.target = binary.machine()}));
  TILEWRIGHT_TRY_LET(program, device.load(binary));
  std::vector<Tensor> inputs;
  for (const Binding &input : binary.inputs)
    inputs.push_back(Tensor::zeros(input.type, input.shape));
  TILEWRIGHT_TRY_LET(result, device.call(program, inputs));
  return result.report.cycles.value_or(0);
}

} // namespace tilewright
