#pragma once

// Moving the tiles of a packet between a tensor and a router's L1.

#include "runtime/router/Plan.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::router {

/// The places that tiles are interleaved over: a tile's NoC address, joined with a DRAM channel's offset in its bank.
struct Homes {
  static constexpr uint32_t kWorkers = kWorkerColumns * kWorkerRowsUnharvested;

  explicit Homes(uint32_t ownTile) {
    // Routers share out each bank's three ports.
    uint32_t port = (ownTile >> 4 & 63) % kDramPortsPerBank;
    for (uint32_t index = 0; index < noc::kCount; ++index)
      for (uint32_t channel = 0; channel < tilewright::kDramChannels; ++channel)
        channels[index][channel] =
            noc::highWord(onNoc(index, kDramPorts[bankOfChannel(channel)][port])) | offsetOfChannel(channel);
    for (uint32_t worker = 0; worker < kWorkers; ++worker)
      workers[worker] = workerAt(worker % kWorkerColumns, worker / kWorkerColumns);
  }

  uint32_t channels[noc::kCount][tilewright::kDramChannels];
  uint32_t workers[kWorkers];
};

/// The blocks of one tensor. They are read on NoC 0, where data from DRAM spreads out best, and written on NoC 1.
template <unsigned Index>
class Blocks {
public:
  Blocks() = default;
  INLINED Blocks(const BlockLayout &layout, bool hasOne, uint32_t tileBytes, uint32_t ownTile, const Homes &homes)
      : homes_(layout.workers ? homes.workers : homes.channels[Index]),
        ways_(layout.workers ? layout.workers : tilewright::kDramChannels), base_(layout.base), run_(layout.run),
        stride_(layout.stride), step_(hasOne ? 0 : layout.step), tileBytes_(tileBytes), ownTile_(ownTile) {}

  /// Starts to move a packet of a block between the tensor and a range of L1.
  INLINED void move(uint32_t block, Tiles tiles, uint32_t local, uint32_t localEnd, uint32_t tag) const {
    uint32_t first = tiles.first;
    const uint32_t tileBytes = tileBytes_, ownTile = ownTile_;
    const uint32_t *homesEnd = homes_ + ways_;
    uint32_t slot = noc::base(Index), lastGo = 0;
    do {
      uint32_t tile = block * step_ + first, left = run_ - first, runEnd = localEnd;
      if (first + kMostTiles > run_) [[unlikely]] {
        uint32_t runs = first / run_;
        tile += runs * (stride_ - run_);
        left = smaller(left + runs * run_, kMostTiles);
        runEnd = smaller(localEnd, local + left * tileBytes);
        first += left;
      }
      uint32_t row = tile / ways_;
      const uint32_t *home = homes_ + (tile - row * ways_);
      uint32_t rowBase = base_ + row * tileBytes;
      do {
        lastGo = slot + noc::kGo;
        uint32_t isBusy = wordAt(lastGo), place = *home;
        NocAddress there{place % kChannelBytes, rowBase + (place & kChannelBytes)};
        if (++home == homesEnd) [[unlikely]] {
          home = homes_;
          rowBase += tileBytes;
        }
        asm volatile("" : "+r"(there.tile), "+r"(there.address));
        while (isBusy) [[unlikely]]
          isBusy = wordAt(lastGo);
        wordAt(slot + noc::kControl) = kWrites ? noc::kWrite : noc::kRead;
        wordAt(slot + noc::kTag) = tag;
        wordAt(slot + noc::kLength) = tiles.requestBytes;
        wordAt(slot + (kWrites ? noc::kTargetLow : noc::kReturnLow)) = local;
        wordAt(slot + (kWrites ? noc::kTargetHigh : noc::kReturnHigh)) = ownTile;
        wordAt(slot + (kWrites ? noc::kReturnLow : noc::kTargetLow)) = there.address;
        wordAt(slot + (kWrites ? noc::kReturnHigh : noc::kTargetHigh)) = there.tile;
        wordAt(lastGo) = 1;
        // A write holds its slot until the one before has left, so writes take all four in turn.
        if (kWrites)
          slot = (slot + noc::kSlotStride) & ~(noc::kSlots * noc::kSlotStride);
        local += tiles.requestBytes;
      } while (local != runEnd);
    } while (__builtin_expect(local != localEnd, 0));
    // Keeps a later load of a counter from overtaking the last request.
    static_cast<void>(uint32_t{wordAt(lastGo)});
  }

private:
  static constexpr bool kWrites = Index == 1;
  /// More than a packet holds.
  static constexpr uint32_t kMostTiles = 8;

  const uint32_t *homes_;
  uint32_t ways_, base_, run_, stride_, step_, tileBytes_, ownTile_;
};

} // namespace tilewright::router
