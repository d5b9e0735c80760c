#pragma once

// Where a tensor's tiles live, and the NoC requests that move them.

#include "codegen/device/State.h"
#include "tilewright/firmware/Noc.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::device {

constexpr uint32_t tileOfWorker(uint32_t number) {
  return workerAt(0, 0) + tileAt(number % kWorkerColumns, number / kWorkerColumns);
}

inline NocAddress locate(Space space, Format format, uint32_t base, uint32_t tile) {
  if (space == Space::L1)
    return {tileOfWorker(tile % kWorkers), base + tile / kWorkers * tileBytes(format)};
  uint32_t channel = tile % tilewright::kDramChannels;
  return {own().bankTiles[bankOfChannel(channel)],
          base + offsetOfChannel(channel) + tile / tilewright::kDramChannels * tileBytes(format)};
}

/// The first slot of a NoC, given over to one kind of request so that only the fields that differ are written.
template <unsigned Index>
struct TileSlot {
  static volatile uint32_t &at(uint32_t offset) { return wordAt(noc::base(Index) + offset); }

  /// `ownEnd` is the field that names this tile.
  static void setUp(uint32_t control, uint32_t ownEnd) {
    // The workers share out each bank's ports, whose traffic takes different rows of the grid.
    uint32_t port = own().worker % kDramPortsPerBank;
    for (uint32_t bank = 0; bank < kDramBanks; ++bank)
      own().bankTiles[bank] = noc::highWord(onNoc(Index, kDramPorts[bank][port]));
    own().ownTile = tileOfWorker(own().worker);
    own().writesDue = Noc<Index>::writesAcknowledged();
    at(noc::kClearOutstanding) = (1U << noc::kTransactionIds) - 1;
    at(noc::kControl) = control;
    at(noc::kTag) = 0;
    at(ownEnd) = own().ownTile;
  }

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
