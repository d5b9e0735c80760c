#pragma once

// Where a tensor's tiles live, and the NoC requests that move them.

#include "codegen/device/State.h"
#include "tilewright/firmware/Noc.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::device {

constexpr uint32_t tileOfWorker(uint32_t number) {
  return workerAt(0, 0) + tileAt(number % kWorkerColumns, number / kWorkerColumns);
}

inline NocAddress locate(Space space, uint32_t bytesPerTile, uint32_t base, uint32_t tile) {
  if (space == Space::L1)
    return {tileOfWorker(tile % kWorkers), base + tile / kWorkers * bytesPerTile};
  uint32_t channel = tile % tilewright::kDramChannels;
  return {own().bankTiles[bankOfChannel(channel)],
          base + offsetOfChannel(channel) + tile / tilewright::kDramChannels * bytesPerTile};
}

/// Workers that take interleaved tiles each keep to one channel, if their number is a multiple of the channels'.
inline bool hasOwnBank() { return kWorkers == kWorkerColumns * kWorkerRowsN150; }

/// For this worker's half of its row, in hexadecimal digits: its number among those of a bank, that bank, and a port of
/// it which lies in the row or just above. DRAM reaches its full rate only if routes share few links
/// (DRAMTile/README.md).
inline uint32_t bankAffinity() {
  static constexpr uint32_t kAffinities[2 * kWorkerRowsN150] = {0x001, 0x021, 0x100, 0x120, 0x202, 0x040,
                                                                0x030, 0x141, 0x010, 0x050, 0x112, 0x152,
                                                                0x211, 0x242, 0x251, 0x131, 0x232, 0x222};
  return *static_cast<const volatile uint32_t *>(&kAffinities[own().worker / (kWorkerColumns / 2)]);
}

INLINE_ROUTINE uint32_t workerByBank() {
  uint32_t worker = own().worker;
  if (!hasOwnBank())
    return worker;
  // The first numbers lie in different rows, so that even a few workers have the full rate.
  return (worker / 2 % 2 * kDramPortsPerBank + bankAffinity() / 256) * tilewright::kDramChannels +
         bankAffinity() / 16 % 8 * 2 + worker % 2;
}

/// The first slot of a NoC, given over to one kind of request so that only the fields that differ are written.
template <unsigned Index>
struct TileSlot {
  static volatile uint32_t &at(uint32_t offset) { return wordAt(noc::base(Index) + offset); }

  static constexpr struct Ports {
    uint32_t tiles[kDramBanks][kDramPortsPerBank];
  } kPorts = [] {
    Ports ports{};
    for (uint32_t bank = 0; bank < kDramBanks; ++bank)
      for (uint32_t port = 0; port < kDramPortsPerBank; ++port)
        ports.tiles[bank][port] = noc::highWord(onNoc(Index, kDramPorts[bank][port]));
    return ports;
  }();

  template <uint32_t First>
  [[gnu::always_inline]] static void takePorts() {
#pragma unroll
    for (uint32_t bank = 0; bank < kDramBanks; ++bank)
      own().bankTiles[bank] = kPorts.tiles[bank][(First + bank) % kDramPortsPerBank];
  }

  /// `ownEnd` is the field that names this tile.
  static void setUp(uint32_t control, uint32_t ownEnd) {
    // Diagonals share out each bank's ports, so that a row or a column of readers uses them all. For its own bank a
    // worker takes the nearest.
    uint32_t worker = own().worker, diagonal = (worker % kWorkerColumns + worker / kWorkerColumns) % kDramPortsPerBank;
    uint32_t place = hasOwnBank() ? bankAffinity() : 0, bank = place / 16 % 8;
    diagonal == 0 ? takePorts<0>() : diagonal == 1 ? takePorts<1>() : takePorts<2>();
    if (hasOwnBank())
      own().bankTiles[bank] = *static_cast<const volatile uint32_t *>(&kPorts.tiles[bank][place % 4]);
    own().ownTile = tileOfWorker(worker);
    own().writesDue = Noc<Index>::writesAcknowledged();
    at(noc::kControl) = control;
    at(noc::kTag) = 0;
    at(ownEnd) = own().ownTile;
  }

  static void clearOutstanding() { at(noc::kClearOutstanding) = (1U << noc::kTransactionIds) - 1; }

  /// Also keeps a later load of a counter from overtaking the last request.
  static void awaitFree() { Noc<Index>::waitForSlot(); }

  /// The slot must have been seen free.
  static void start(uint32_t target, uint32_t answer, uint32_t remoteEnd, uint32_t remoteTile, uint32_t bytes) {
    at(noc::kTargetLow) = target;
    at(noc::kReturnLow) = answer;
    at(remoteEnd) = remoteTile;
    at(noc::kLength) = bytes;
    at(noc::kGo) = 1;
  }

  /// Waits until the writes of all slots have been read out of L1.
  static void awaitSent() {
    awaitFree();
    while (at(noc::kWritesOutgoing) != 0) {
    }
  }

  static void awaitAcknowledged() {
    awaitFree();
    awaitCount(at(noc::kWriteAcknowledgements), own().writesDue);
  }
};

// Data from DRAM spreads out best on NoC 0, and data for DRAM on NoC 1 (DRAMTile/README.md).
using ReadSlot = TileSlot<0>;
using WriteSlot = TileSlot<1>;

} // namespace tilewright::device
