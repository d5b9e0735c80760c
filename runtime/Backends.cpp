#include "runtime/Backends.h"

#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

namespace tilewright::runtime {

absl::StatusOr<std::unique_ptr<Backend>> openBackend(std::string_view name, const DeviceOptions &options) {
  constexpr std::string_view kTtsim = "ttsim:";
  constexpr std::string_view kSim = "sim:";
  if (name == "sim")
    return createSimulator(simulatorOptionsFor(options.target));
  if (name.starts_with(kSim)) {
    absl::StatusOr<SimulatorOptions> machine = parseSimulatorOptions(name.substr(kSim.size()), options.target);
    TILEWRIGHT_TRY(at(fmt::format("device '{}'", name), machine.status()));
    return createSimulator(*machine);
  }
  if (name.starts_with(kTtsim) && name != kTtsim)
    return openTtsim(std::string(name.substr(kTtsim.size())), options.timeout);
  if (name.starts_with("pcie:"))
    return absl::UnimplementedError(
        fmt::format("device '{}': cards are not supported yet; use sim or ttsim:PATH", name));
  return absl::InvalidArgumentError(fmt::format("unknown device '{}'; use sim or ttsim:PATH", name));
}

} // namespace tilewright::runtime
