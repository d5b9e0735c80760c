#pragma once

#include "simulator/Endpoint.h"

#include <map>

namespace tilewright::simulator {

/// The management processor, as its firmware shows itself: a mailbox for messages, the state of its boot, and a few
/// figures. It starts with all of that done.
class Arc final : public Endpoint {
public:
  explicit Arc(uint32_t harvestingMask);

  void setBooted(bool isBooted);
  void setDramTrained(bool isTrained);

  Space classify(uint64_t address, uint32_t bytes) const override;
  void read(uint64_t address, std::span<uint8_t> bytes) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;

private:
  /// Takes an offset in BAR0.
  uint32_t &word(uint32_t address);
  void serveMessage();

  uint32_t harvestingMask_;
  bool isBooted_ = true, isDramTrained_ = true;
  /// By their address in the tile.
  std::map<uint64_t, uint32_t> words_;
};

} // namespace tilewright::simulator
