#pragma once

#include "simulator/Endpoint.h"
#include "simulator/Memory.h"
#include "tilewright/chip/Wormhole.h"

#include <array>
#include <list>
#include <utility>

namespace tilewright::simulator {

/// Pinned host memory, as the PCIe tile shows it to the NoC through its address translation unit.
class HostMemory final : public Endpoint {
public:
  /// `written` is set whenever the device writes.
  explicit HostMemory(bool &written) : written_(written) {}

  /// Returns the memory and its DMA address.
  std::pair<std::span<uint8_t>, uint64_t> pin(size_t size);
  /// Memory that another program owns, by DMA address. It takes the place of pinned memory.
  struct Foreign {
    void (*read)(uint64_t address, void *to, uint32_t bytes) = nullptr;
    void (*write)(uint64_t address, const void *from, uint32_t bytes) = nullptr;
  };
  void use(Foreign foreign) { foreign_ = foreign; }
  /// The word of the translation unit at an offset in BAR2.
  uint32_t &regionRegister(uint64_t offset);

  Space classify(uint64_t address, uint32_t bytes) const override;
  Service serve(uint64_t address, uint32_t bytes, bool isWrite, Time arrival) override;
  void read(uint64_t address, std::span<uint8_t> bytes) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;

private:
  using Region = std::array<uint32_t, wormhole::pcie::kRegionTargetHigh / 4 + 1>;

  uint64_t translate(uint64_t address, uint32_t bytes) const;
  uint8_t *findPinned(uint64_t address, uint32_t bytes) const;

  std::array<Region, wormhole::pcie::kRegions> regions_{};
  std::list<Pages> pinned_;
  Foreign foreign_;
  PipeState reads_, writes_;
  bool &written_;
};

} // namespace tilewright::simulator
