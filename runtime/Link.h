#pragma once

#include "runtime/ChipPort.h"
#include "runtime/dispatcher/Protocol.h"

namespace tilewright::runtime {

/// The host's end of the connection to one chip's dispatcher. Not thread-safe.
class Link {
public:
  /// `tile` is the dispatcher's Ethernet tile.
  Link(const ChipPort &port, uint32_t tile, uint32_t ringBytes) : port_(port), tile_(tile), ringBytes_(ringBytes) {}

  /// Maps the rings, starts the dispatcher and wakes the chip. `partnerTile` is that of the other dispatcher behind the
  /// same card, if there is one. For a chip without PCIe, the routers of its gateway must be running.
  absl::Status start(uint32_t workerRows, std::optional<uint32_t> partnerTile);
  /// Has the dispatcher, if it was started, reset the workers and return to the vendor's firmware.
  absl::Status stop();

  const ChipPort &port() const { return port_; }
  std::span<std::byte> commandRing(unsigned queue);
  std::span<std::byte> resultRing(unsigned queue);
  absl::Status submit(unsigned queue, uint32_t position);
  uint32_t retired(unsigned queue);
  /// As Mailbox::overdue.
  absl::Status declareOverdue(uint32_t launch);

private:
  /// Gives the memory's offset as the card shows it.
  absl::StatusOr<uint32_t> mapHostMemory(uint32_t region);
  /// Writes a word of the running dispatcher's mailbox.
  absl::Status tell(uint32_t offset, uint32_t value);

  ChipPort port_;
  uint32_t tile_;
  uint32_t ringBytes_;
  uint32_t bells_ = 0;
  bool started_ = false;
  std::span<std::byte> memory_;
};

} // namespace tilewright::runtime
