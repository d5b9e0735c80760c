#pragma once

#include "runtime/pcie/Driver.h"
#include "tilewright/chip/Wormhole.h"
#include "tilewright/simulator/Simulator.h"

#include <functional>
#include <set>

namespace tilewright::runtime {

/// Answers as tt-kmd would, for simulated cards that keep their state from one opening to the next.
class SimulatedDriver final : public Driver {
public:
  explicit SimulatedDriver(const SimulatorOptions &options = {})
      : options_(options), chips_(createSimulator(options)) {}

  std::vector<unsigned> list() override;
  int open(unsigned number, bool isExclusive, std::unique_ptr<DeviceFile> &opened) override;
  void pause(std::chrono::microseconds duration) override;
  bool isOnArmHost() const override { return isArm; }

  /// Goes behind the runtime's back, through the driver's own TLB.
  uint32_t peek(wormhole::Coordinate tile, uint32_t address, unsigned card = 0);
  void poke(wormhole::Coordinate tile, uint32_t address, uint32_t value, unsigned card = 0);

  /// Called before each access to the device and each pause.
  std::function<void()> onStep = [] {};
  bool isInstalled = true, hasIommu = true, hasHugePages = false;
  int openError = 0;
  uint16_t deviceId = wormhole::pcie::kDeviceId;
  /// The card reads all ones and does nothing, until it is reset.
  bool hasVanished = false;
  /// Nothing runs, but the card can be read.
  bool isFrozen = false;
  /// As when the process dies: nothing more comes from it, and its files are closed.
  bool ignoresProcess = false;
  /// The cards that are between the last two steps of a reset; and each step so far, with its card.
  std::set<unsigned> resetting;
  std::vector<std::pair<unsigned, uint32_t>> resetSteps;
  bool isArm = false;
  /// The first that the simulator has reported.
  absl::Status brokenRule;
  bool runsFast = false;
  uint8_t minorRelease = 9, patchRelease = 0;
  /// The codes of the messages to the ARC processors of chips with PCIe.
  std::vector<uint32_t> arcMessages;
  /// May change what the runtime reads at an offset of BAR0.
  std::function<uint32_t(uint64_t, uint32_t)> onLoad = [](uint64_t, uint32_t word) { return word; };

private:
  class File;
  class Memory;

  void reboot();

  SimulatorOptions options_;
  std::unique_ptr<Backend> chips_;
  std::set<unsigned> held_;
};

} // namespace tilewright::runtime
