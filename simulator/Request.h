#pragma once

#include "simulator/Grid.h"

#include <array>

namespace tilewright::simulator {

class Core;

/// The registers of a slot, up to the one that starts a request.
using SlotRegisters = std::array<uint32_t, wormhole::noc::kGo / 4>;

/// A NoC request that keeps the rules of NoC/MemoryMap.md and Alignment.md.
struct Request {
  enum class Kind : uint8_t { Read, Write, InlineWrite, Atomic };

  /// Fails if the registers break a rule, or ask for what is not modelled.
  static Request decode(const SlotRegisters &registers, const Grid &grid, uint32_t noc, Tile &sender);

  /// Applies an inline write or an atomic to a tile, and returns the word that an atomic answers with.
  uint32_t apply(Tile &tile) const;
  /// Takes a write's payload from its sender, whose interface then counts it as sent.
  void readSource(std::span<uint8_t> payload) const;
  /// Tells the answered tile's interface that an answer has landed.
  void countAnswer() const;

  bool isMulticast() const { return control & wormhole::noc::kBroadcast; }
  bool isAnswered() const { return kind == Kind::Read || control & wormhole::noc::kAcknowledge; }
  /// Whether `tile`, which lies in the multicast's rectangle, takes it.
  bool reaches(const Tile *tile) const { return tile && (tile != sender || control & wormhole::noc::kIncludeSender); }
  uint32_t channel() const;
  /// The offset of the counter that counts the request's departure.
  uint32_t sentCounter() const;

  Kind kind = Kind::Read;
  Space remoteSpace = Space::L1, localSpace = Space::L1;
  uint32_t noc = 0, slot = 0;
  uint32_t control = 0, transaction = 0;
  /// The length register as it is, and the bytes that the request moves.
  uint32_t length = 0, bytes = 0;
  uint32_t data = 0;

  Tile *sender = nullptr;
  /// Where the request goes. Both corners are the same unless it is a multicast, and then `remote` is null.
  Rectangle destination;
  Endpoint *remote = nullptr;
  uint64_t remoteAddress = 0;
  /// The tile that gets the answer, which is usually the sender.
  Tile *answered = nullptr;
  /// A write's source in the sender, or where a read's or atomic's answer goes.
  uint32_t localAddress = 0;

  const Core *core = nullptr;
  uint32_t pc = 0;
};

} // namespace tilewright::simulator
