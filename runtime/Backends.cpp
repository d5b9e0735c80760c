#include "runtime/Backends.h"

#include "runtime/pcie/Pcie.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Status.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include <fmt/format.h>

namespace tilewright::runtime {
namespace {

constexpr std::string_view kSim = "sim:";

std::optional<unsigned> cardNumberOf(std::string_view name) {
  absl::string_view text(name.data(), name.size());
  unsigned number = 0;
  return absl::ConsumePrefix(&text, "pcie:") && absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> openBackend(std::string_view name, const DeviceOptions &options) {
  constexpr std::string_view kTtsim = "ttsim:";
  if (name == "sim")
    return createSimulator(simulatorOptionsFor(options.target));
  if (name.starts_with(kSim)) {
    absl::StatusOr<SimulatorOptions> machine = parseSimulatorOptions(name.substr(kSim.size()), options.target);
    TILEWRIGHT_TRY(at(fmt::format("device '{}'", name), machine.status()));
    return createSimulator(*machine);
  }
  if (name.starts_with(kTtsim) && name != kTtsim)
    return openTtsim(std::string(name.substr(kTtsim.size())), options);
  if (std::optional<unsigned> number = cardNumberOf(name))
    return openPcie(Driver::ofSystem(), *number, options.target.mesh.chips() > 1);
  return absl::InvalidArgumentError(fmt::format("unknown device '{}'; use sim, ttsim:PATH or pcie:N", name));
}

bool holdsGarbage(std::string_view name) {
  if (!name.starts_with(kSim))
    return false;
  absl::StatusOr<SimulatorOptions> machine = parseSimulatorOptions(name.substr(kSim.size()), {});
  return machine.ok() && machine->garbage;
}

absl::Status resetBackend(std::string_view name, const DeviceOptions &options) {
  if (std::optional<unsigned> number = cardNumberOf(name))
    return at(name, resetPcie(Driver::ofSystem(), *number, options));
  return openBackend(name, {}).status();
}

} // namespace tilewright::runtime
