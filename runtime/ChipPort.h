#pragma once

#include "tilewright/chip/Wormhole.h"
#include "tilewright/runtime/Backend.h"

#include <span>
#include <string_view>

namespace tilewright::runtime {

/// How the host reaches a chip's Ethernet tiles and its ARC processor, to start and stop firmware: through a card's
/// TLBs, or, for a chip without PCIe, slowly through the vendor's firmware at the card's end of a link.
class ChipPort {
public:
  /// A link from a card's chip to one without PCIe.
  struct Gateway {
    uint32_t nearTile;
    uint32_t farTile;
    /// The far chip, as the vendor's firmware numbers it.
    wormhole::Coordinate chip;
    uint32_t rack;
  };

  /// Points the card's first TLBs at its Ethernet tiles.
  static absl::StatusOr<ChipPort> open(Backend &card);
  /// In place of a tile's number, `kFirstWorker + n` means worker `n`, once openWorkers has covered it.
  static constexpr uint32_t kFirstWorker = wormhole::ethernet::kTiles;
  /// In place of a tile's number. Addresses are then those of BAR0.
  static constexpr uint32_t kArc = ~0U;
  absl::Status openWorkers(uint32_t count) const;
  /// Throws away the replies that an earlier process has left in the gateway.
  absl::StatusOr<ChipPort> behind(const Gateway &gateway) const;
  /// The chip that has the card's PCIe connection.
  ChipPort near() const { return {*card_, std::nullopt}; }

  Backend &card() const { return *card_; }
  const std::optional<Gateway> &gateway() const { return gateway_; }

  /// Writes keep their order. More than a word goes to a multiple of 32.
  absl::Status writeBytes(uint32_t tile, uint32_t address, std::span<const std::byte> bytes) const;
  template <typename Value>
  absl::Status write(uint32_t tile, uint32_t address, const Value &value) const {
    return writeBytes(tile, address, std::as_bytes(std::span(&value, 1)));
  }
  absl::StatusOr<uint32_t> read(uint32_t tile, uint32_t address) const;
  /// Whether an Ethernet tile's core is held in reset.
  absl::StatusOr<bool> isStopped(uint32_t tile) const;
  /// Whether the card's configuration has switched off that Ethernet tile's port.
  absl::StatusOr<bool> isDisabled(uint32_t tile) const;

  absl::StatusOr<uint32_t> workerRows() const;
  /// Readies the chip for programs, at its fastest clock. The workers must be in soft reset.
  absl::Status wake() const;
  absl::Status lowerClock() const;

  /// Loads firmware into a tile that checkHealth has found usable.
  absl::Status load(uint32_t tile, std::span<const std::byte> image) const;
  absl::Status start(uint32_t tile) const;
  /// Waits until the tile's firmware has returned to the vendor's.
  absl::Status awaitExit(uint32_t tile, std::string_view who) const;
  /// Waits until the tile's firmware has made a word other than 0.
  absl::Status awaitFlag(uint32_t tile, uint32_t address, std::string_view who) const;

private:
  ChipPort(Backend &card, std::optional<Gateway> gateway) : card_(&card), gateway_(gateway) {}

  template <typename Condition>
  absl::StatusOr<uint32_t> await(uint32_t tile, uint32_t address, std::string_view who, Condition holds) const;
  absl::Status request(uint32_t tile, uint32_t address, uint32_t flags, uint32_t data,
                       std::span<const std::byte> block = {}) const;
  /// For a register that never holds all ones.
  absl::StatusOr<uint32_t> readRegister(uint32_t tile, uint32_t address) const;
  absl::StatusOr<uint32_t> takeReply(bool isWanted = true) const;
  absl::StatusOr<uint32_t> askArc(uint32_t code) const;

  Backend *card_;
  std::optional<Gateway> gateway_;
};

} // namespace tilewright::runtime
