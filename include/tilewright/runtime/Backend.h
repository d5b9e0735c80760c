#pragma once

#include "tilewright/chip/Wormhole.h"
#include "tilewright/runtime/UnitSample.h"

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tilewright {

/// Host memory that the device can read and write.
struct PinnedMemory {
  absl::Span<std::byte> bytes;
  /// The address to give the device's address translation unit.
  uint64_t dmaAddress = 0;
  /// If a driver has done that already: where the NoC shows the memory, from pcie::kHostBase.
  std::optional<uint32_t> hostOffset;
};

/// Payload bytes of the NoC requests and link transfers that programs have caused. A multicast counts once.
struct Traffic {
  uint64_t dramBytes = 0;
  uint64_t nocBytes = 0;
  uint64_t ethernetBytes = 0;
  /// Results that the matrix unit's accumulator erratum has spoilt.
  uint64_t accumulatorErrata = 0;
  /// Reservations of a multicast's path that another multicast has refused. Each could hang a card.
  uint64_t refusedMulticasts = 0;
};

/// The seam under the runtime: one PCIe device as its BARs and host DMA show it. Calls are serialised by the caller.
class Backend {
public:
  virtual ~Backend() = default;

  virtual absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) = 0;
  virtual absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) = 0;

  /// Zeroed, page-aligned memory that lives as long as the back end.
  virtual absl::StatusOr<PinnedMemory> pin(size_t size) = 0;

  /// Has a word written when this process lets go of the device, even by dying. Only a device that outlives it need.
  virtual absl::Status writeOnClose(wormhole::Coordinate tile, uint32_t address, uint32_t value) {
    return absl::OkStatus();
  }

  /// Lets the device work while the host waits. A simulator advances only in here, and reports its faults from here.
  virtual absl::Status letRun() = 0;

  /// Whether it is known that nothing will happen until the host acts.
  virtual bool isAtRest() const { return false; }

  /// Whether the device's wall-clock registers count cycles.
  virtual bool hasTiming() const = 0;

  /// Whether the vendor's firmware runs there, and the chip's state outlives the process. Neither holds for ttsim.
  virtual bool hasFirmware() const { return true; }

  /// Asks the device to bear with multicasts that meet or wait, and with flags that are not ordered after their data.
  /// Only a simulator can.
  virtual bool tolerateNocRaces() { return false; }

  /// Running totals, where the device can count them.
  virtual std::optional<Traffic> traffic() const { return std::nullopt; }

  /// The PCIe devices of the machine, starting with this one; null past the last. Asking for another may take it from
  /// other processes. They live as long as this one, whose `letRun` and `traffic` cover them all.
  virtual Backend *card(size_t index) { return index == 0 ? this : nullptr; }

  /// The samples since the last call, where the device can take them. It takes none before the first call.
  virtual std::vector<UnitSample> takeSamples() { return {}; }
};

} // namespace tilewright
