#pragma once

#include "simulator/Chip.h"

#include <array>
#include <map>
#include <span>

namespace tilewright::simulator {

/// A chip's PCIe BARs: TLBs onto the NoC, their configuration, the ARC processor and the address translation unit.
/// Accesses take no simulated time.
class HostInterface {
public:
  explicit HostInterface(Chip &chip) : chip_(chip) {}

  void read(unsigned bar, uint64_t offset, std::span<uint8_t> bytes);
  void write(unsigned bar, uint64_t offset, std::span<const uint8_t> bytes);

private:
  /// An access through a TLB.
  struct Aim {
    uint32_t tlb;
    wormhole::pcie::TlbTarget target;
    uint64_t address;
  };

  /// For a tile that has been written through more than one TLB, or through one that keeps no order.
  static constexpr uint32_t kUnordered = ~0U;

  Aim aim(uint64_t offset, size_t bytes) const;
  void writeThrough(const Aim &aim, Endpoint &endpoint, std::span<const uint8_t> bytes);
  uint32_t &registerAt(unsigned bar, uint64_t offset);

  Chip &chip_;
  std::array<uint32_t, size_t{2} * wormhole::pcie::kTlbs> tlbWords_{};
  /// The tiles whose L1 has been written since the host last read, and through which TLB.
  std::map<const Tile *, uint32_t> unconfirmed_;
};

} // namespace tilewright::simulator
