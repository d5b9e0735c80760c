#include "tools/tt-exec/self-test/Trial.h"

#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"

#include <algorithm>
#include <random>

namespace tilewright::exec {

absl::StatusOr<Trial> Trial::of(std::span<const std::byte> file) {
  TILEWRIGHT_TRY_LET(entryPoints, parseEntryPoints({file}));
  Trial trial{std::move(entryPoints[0])};
  std::mt19937 random;
  for (const Binding &binding : trial.binary.inputs)
    std::ranges::generate(trial.inputs.emplace_back(Tensor::zeros(binding.type, binding.shape)).elements<float>(),
                          [&] { return static_cast<float>(random() % 3) - 1; });
  return trial;
}

absl::StatusOr<CallResult> Trial::runOn(const Device &device) const {
  TILEWRIGHT_TRY_LET(program, device.load(binary));
  TILEWRIGHT_TRY(device.call(program, inputs).status());
  return device.call(program, inputs);
}

absl::StatusOr<CallResult> Trial::simulate() const {
  SimulatorOptions machine = simulatorOptionsFor(binary.machine());
  machine.ethernetFirmware.clear();
  TILEWRIGHT_TRY_LET(device, Device::open(createSimulator(machine), {.target = binary.machine()}));
  return runOn(device);
}

Tensor productOf(const Tensor &left, const Tensor &right) {
  int64_t rows = left.shape[0], depth = left.shape[1], columns = right.shape[1];
  Tensor product = Tensor::zeros(ElementType::F32, {rows, columns});
  std::span<const float> a = left.elements<float>(), b = right.elements<float>();
  std::span<float> sums = product.elements<float>();
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t step = 0; step < depth; ++step)
      for (int64_t column = 0; column < columns; ++column)
        sums[row * columns + column] += a[row * depth + step] * b[step * columns + column];
  return product;
}

} // namespace tilewright::exec
