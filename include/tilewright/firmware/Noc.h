#pragma once

// NoC requests from a Tensix or Ethernet tile (NoC/MemoryMap.md).

#include "tilewright/firmware/Memory.h"

namespace tilewright::firmware {

/// The most that one request moves.
inline constexpr uint32_t kPacketBytes = 8192;

/// `tile` is the address's high word.
struct NocAddress {
  uint32_t tile;
  uint32_t address;
};

constexpr uint32_t tileAt(uint32_t x, uint32_t y) { return x << 4 | y << 10; }
/// In translated coordinates, which both NoCs share.
constexpr uint32_t workerAt(uint32_t column, uint32_t row) { return tileAt(18 + column, 18 + row); }

/// One request initiator (`Slot`, 0 to 3) of one NoC. Two cores must not share a slot.
///
/// A request returns once it has left the slot, long before it completes; all are answered, and the counters count
/// the answers to the whole tile. Stores to a source in L1 must have taken effect first (`storeAndWait`). Source and
/// destination agree modulo 16 when data leaves L1, and modulo 32 when it leaves DRAM or the host (NoC/Alignment.md).
template <unsigned Index, unsigned Slot = 0>
class Noc {
public:
  /// Raw coordinates are given as on NoC 0; NoC 1 counts from the opposite corner.
  static constexpr uint32_t rawTile(uint32_t x, uint32_t y) { return Index ? tileAt(9 - x, 11 - y) : tileAt(x, y); }

  /// Takes translated tiles. A multicast starts at the corner where its NoC enters the rectangle.
  static constexpr uint32_t rectangle(uint32_t topLeft, uint32_t bottomRight) {
    return Index ? topLeft | bottomRight << 12 : bottomRight | topLeft << 12;
  }

  static uint32_t ownTile() { return (wordAt(kBase + 0x138) & 0xFFF) << 4; }

  static uint32_t atomicsAnswered() { return wordAt(kBase + 0x200); }
  /// A multicast is acknowledged once by each receiver.
  static uint32_t writesAcknowledged() { return wordAt(kBase + 0x204); }
  static uint32_t readsAnswered() { return wordAt(kBase + 0x208); }

  static void read(NocAddress from, NocAddress local, uint32_t bytes) { issue(kRead, from, local, bytes); }
  static void write(NocAddress local, NocAddress to, uint32_t bytes) { issue(kWrite, local, to, bytes); }
  /// Skips the sender.
  static void multicast(NocAddress local, NocAddress to, uint32_t bytes) { issue(kMulticast, local, to, bytes); }

  /// `to` is a multiple of 16 in L1, or a register.
  static void writeWord(uint32_t value, NocAddress to, uint32_t ownTile) {
    slot(kData) = value;
    issue(kInlineWrite, to, {ownTile, 0}, 0xF);
  }

  /// `to` is a multiple of 16 in L1. The old value lands at `local`.
  static void add(uint32_t value, NocAddress to, NocAddress local) {
    slot(kData) = value;
    issue(kAtomic, to, local, kAddWord);
  }

  static void issue(uint32_t control, NocAddress target, NocAddress answer, uint32_t length) {
    fill(control, target, answer, length);
    waitForSlot();
  }

  /// Waits for the slot before the request, not after it.
  static void start(uint32_t control, NocAddress target, NocAddress answer, uint32_t length) {
    waitForSlot();
    fill(control, target, answer, length);
  }

  /// Every field is written each time, as the hardware changes some of them.
  static void fill(uint32_t control, NocAddress target, NocAddress answer, uint32_t length, uint32_t tag = 0) {
    slot(0x00) = target.address;
    slot(0x04) = target.tile;
    slot(0x0C) = answer.address;
    slot(0x10) = answer.tile;
    slot(0x18) = tag;
    slot(0x1C) = control;
    slot(0x20) = length;
    slot(kGo) = 1;
  }

  /// Also keeps a later load of a counter from overtaking the request.
  static void waitForSlot() {
    while (slot(kGo) & 1) {
    }
    asm volatile("" : : : "memory");
  }

private:
  static constexpr uint32_t kBase = 0xFFB20000 + Index * 0x10000;
  static constexpr uint32_t kData = 0x24, kGo = 0x28;
  static constexpr uint32_t kRead = 0x2090, kWrite = 0x2092, kMulticast = 0x81B2, kInlineWrite = 0x209A,
                            kAtomic = 0x2091, kAddWord = 0x107C;

  static volatile uint32_t &slot(uint32_t field) { return wordAt(kBase + Slot * 0x400 + field); }
};

} // namespace tilewright::firmware
