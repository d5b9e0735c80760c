#pragma once

#include "tilewright/runtime/Backend.h"
#include "tilewright/target/Target.h"

#include "absl/status/statusor.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tilewright {

struct SimulatorOptions {
  /// The rows of Tensix tiles that the chip lacks, as ARC reports them. An n150 has one bit set. Further
  /// chips lack as many rows, but other ones.
  uint32_t harvestingMask = 1 << 6;
  /// Starts the workers' L1, DRAM and Dst full of NaNs instead of zeros, which exposes reads of unwritten memory.
  bool garbage = false;
  /// The chips and their links. Only half of an n300's or a T3000's have PCIe.
  Mesh mesh;
  /// Whether the links between the cards of a T3000 are up.
  bool hasCables = true;
  /// Each transfer over a link takes up to this many cycles more, at random.
  uint32_t longestLinkDelay = 0;
  /// Packets, cores and coprocessors are held up at random. A correct program gives the same bits regardless.
  bool jitter = false;
  uint32_t seed = 0;
  /// About one in so many of a program's transfers over a link finds that the link has dropped; 0 for none.
  uint32_t linkDropPeriod = 0;
  /// For chips that have just been reset: the cycles until the ARC processor has booted, DRAM is trained, and the
  /// stand-in for the vendor's Ethernet firmware has started.
  struct Boot {
    uint32_t arc = 0, dram = 0, ethernet = 0;
  } boot;
  /// A file with the vendor's Ethernet firmware, version 6.9.0 or 7.1.0, to run in place of the stand-in.
  std::string ethernetFirmware;
  /// Leaves out timing, and with it the rules on races. A correct program gives the same bits.
  bool fast = false;
  /// The most host threads that it then uses; 0 for one on each processor that the process may use.
  uint32_t threads = 0;
};

/// A machine that has what `target` needs, and no more. TILEWRIGHT_ETHERNET_FIRMWARE gives its `ethernetFirmware`.
SimulatorOptions simulatorOptionsFor(const Target &target);

/// Reads a list such as "t3000,garbage,jitter=7". Without a target in it, the machine is that for `target`.
absl::StatusOr<SimulatorOptions> parseSimulatorOptions(std::string_view list, const Target &target);

/// Wormhole B0 chips, simulated on timed events. `letRun` fails on the first broken rule of the hardware, naming tile,
/// core and pc, and on a deadlock.
std::unique_ptr<Backend> createSimulator(const SimulatorOptions &options = {});

} // namespace tilewright
