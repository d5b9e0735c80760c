// libtilewright-sim.so: one unharvested chip behind ttsim's C interface (its docs/libttsim_api.md). A step of the
// clock is a cycle. As there, an error ends the process.

#include "simulator/Fault.h"
#include "simulator/System.h"

#include <cstdlib>
#include <optional>
#include <string_view>

namespace tilewright::simulator {
namespace {

/// BAR n starts at n + 1 times this.
constexpr uint64_t kBarSpacing = uint64_t{1} << 32;
constexpr uint32_t kFirstBarRegister = 0x10, kBars = 6, kIs64BitBar = 4;
/// A host that steps a dead chip so often, and writes nothing to it, waits for what will never come.
constexpr uint32_t kHopelessCalls = 1'000'000;
/// The vendor's driver insists on a version of its Ethernet firmware, here 6.9.0.
constexpr uint32_t kEthernetVersion = wormhole::ethernet::versionOf(6, 9);

class Alarm final : public Event {
  void fire() override {}
};

struct Library {
  EventQueue events;
  bool news = false;
  Node node{events, news, 0, false, {}};
  Alarm alarm;
  uint32_t idleCalls = 0;
  bool hostHasWritten = false;
  /// The first word of the Ethernet tiles' base firmware.
  uint32_t firmwareStart = loadWord(node.chip.ethernet(0).l1().data());
  HazardCounts hazards;
};

std::optional<Library> library;
HostMemory::Foreign hostMemory;

template <typename Action>
auto orExit(Action action) {
  try {
    return action();
  } catch (const Fault &fault) {
    fmt::print(stderr, "error: simulator: {}\n", fault.message);
    std::_Exit(1);
  }
}

Library &running() {
  if (!library)
    fail("libttsim_init has not been called");
  return *library;
}

void start() {
  if (library)
    fail("libttsim_init has already been called");
  const char *setting = std::getenv("TILEWRIGHT_SIM_HAZARDS");
  std::string_view hazards = setting ? setting : "count";
  if (hazards != "count" && hazards != "stop")
    fail("TILEWRIGHT_SIM_HAZARDS is '{}', not 'count' or 'stop'", hazards);
  Library &self = library.emplace();
  self.node.chip.host().use(hostMemory);
  for (uint32_t tile = 0; tile < wormhole::ethernet::kTiles; ++tile)
    self.node.chip.ethernet(tile).setWord(wormhole::ethernet::kVersion, kEthernetVersion);
  toleratedHazards = hazards == "count" ? &self.hazards : nullptr;
}

uint32_t readConfigSpace(uint32_t device, uint32_t offset) {
  running();
  if (device != 0)
    return ~0U;
  if (offset == 0)
    return uint32_t{wormhole::pcie::kDeviceId} << 16 | wormhole::pcie::kVendorId;
  uint32_t word = (offset - kFirstBarRegister) / 4;
  if (offset % 4 || word >= kBars)
    fail("offset {:#x} of the PCI configuration is not modelled", offset);
  // The odd words are the upper halves.
  return word % 2 ? word : kIs64BitBar;
}

/// The vendor's driver replaces the firmware of unused Ethernet tiles, whose cores it takes to be in reset.
void stopReplacedFirmware(Library &self) {
  for (uint32_t index = 0; index < wormhole::ethernet::kTiles; ++index)
    if (Tile &tile = self.node.chip.ethernet(index); loadWord(tile.l1().data()) != self.firmwareStart)
      tile.cores().front()->holdInReset();
}

void step(uint32_t cycles) {
  Library &self = running();
  if (std::exchange(self.hostHasWritten, false)) {
    self.idleCalls = 0;
    stopReplacedFirmware(self);
  }
  if (self.events.empty() && ++self.idleCalls == kHopelessCalls)
    if (std::string deadlock = self.node.chip.describeDeadlock(); !deadlock.empty())
      fail("{}", deadlock);
  self.events.schedule(self.alarm, self.events.now() + cycles);
  while (self.alarm.isScheduled())
    self.events.fireNext();
}

uint64_t counter(std::string_view name) {
  Library &self = running();
  uint64_t total = 0;
  if (name == "dram_bytes") {
    Traffic traffic;
    self.node.chip.addTrafficTo(traffic);
    total = traffic.dramBytes;
  } else if (name == "hazards") {
    for (const auto &[rule, entry] : self.hazards)
      total += entry.count;
  } else if (name == "math_core_cycles") {
    for (const std::unique_ptr<TensixTile> &worker : self.node.chip.workers())
      if (const Core &core = *worker->cores()[static_cast<size_t>(wormhole::Core::T1)];
          core.state() != Core::State::InReset)
        total += core.cyclesAwake(self.events.now());
  } else {
    fail("there is no counter '{}'", name);
  }
  return total;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void libttsim_init() { orExit(start); }

void libttsim_exit() {
  orExit([] { running(); });
  toleratedHazards = nullptr;
  library.reset();
}

void libttsim_set_pci_dma_mem_callbacks(decltype(hostMemory.read) read, decltype(hostMemory.write) write) {
  hostMemory = {read, write};
}

uint32_t libttsim_pci_config_rd32(uint32_t device, uint32_t offset) {
  return orExit([=] { return readConfigSpace(device, offset); });
}

void libttsim_pci_config_wr32(uint32_t device, uint32_t offset, uint32_t value) {
  orExit([] { fail("the PCI configuration cannot be written"); });
}

void libttsim_pci_mem_rd_bytes(uint64_t address, void *to, uint32_t bytes) {
  orExit([=] {
    running().node.bars.read(address / kBarSpacing - 1, address % kBarSpacing, {static_cast<uint8_t *>(to), bytes});
  });
}

void libttsim_pci_mem_wr_bytes(uint64_t address, const void *from, uint32_t bytes) {
  orExit([=] {
    // Aiming a TLB changes nothing on the chip.
    running().hostHasWritten |= address - kBarSpacing < wormhole::pcie::kTlbConfig;
    running().node.bars.write(address / kBarSpacing - 1, address % kBarSpacing,
                              {static_cast<const uint8_t *>(from), bytes});
  });
}

void libttsim_clock(uint32_t cycles) {
  orExit([=] { step(cycles); });
}

/// A total since libttsim_init: "dram_bytes", "hazards", or "math_core_cycles", for which the T1 cores did not poll.
uint64_t tilewright_sim_counter(const char *name) {
  return orExit([=] { return counter(name); });
}

/// Prints each rule that has been broken to stderr, with its count and its first report.
void tilewright_sim_print_hazards() {
  orExit([] {
    for (const auto &[rule, entry] : running().hazards)
      fmt::print(stderr, "hazard: {} x {}\n", entry.count, entry.first);
  });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)

} // namespace tilewright::simulator
