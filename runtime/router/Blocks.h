#pragma once

// Moving the tiles of a packet between a tensor and a router's L1.

#include "runtime/router/Hardware.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::router {

/// For each NoC and DRAM channel, the port that this router uses. Routers share out each bank's three.
struct DramPorts {
  explicit DramPorts(uint32_t ownTile) {
    uint32_t port = (ownTile >> 4 & 63) % kDramPortsPerBank;
    for (uint32_t index = 0; index < noc::kCount; ++index)
      for (uint32_t channel = 0; channel < tilewright::kDramChannels; ++channel)
        tiles[index][channel] = noc::highWord(onNoc(index, kDramPorts[bankOfChannel(channel)][port]));
  }

  uint32_t tiles[noc::kCount][tilewright::kDramChannels];
};

class Blocks {
public:
  [[gnu::always_inline]] Blocks(volatile BlockLayout &layout, bool hasOne, uint32_t tileBytes, const DramPorts &ports)
      : ports_(ports), workers_(layout.workers), base_(layout.base), run_(layout.run), stride_(layout.stride),
        step_(hasOne ? 0 : layout.step), tileBytes_(tileBytes) {}

  [[gnu::always_inline]] void read(uint32_t block, uint32_t first, uint32_t count, NocAddress local, uint32_t id) const {
    ReadPort::prepare(noc::kRead, id, tileBytes_);
    forEachTile<0>(block, first, count, local, [](NocAddress here, NocAddress there) {
      ReadPort::awaitFree();
      ReadPort::start(there, here);
    });
    ReadPort::settle();
  }

  [[gnu::always_inline]] void write(uint32_t block, uint32_t first, uint32_t count, NocAddress local, uint32_t id) const {
    WritePort::prepare(noc::kWrite, id, tileBytes_);
    forEachTile<1>(block, first, count, local, [](NocAddress here, NocAddress there) {
      WritePort::awaitFree();
      WritePort::start(here, there);
    });
    WritePort::settle();
  }

private:
  template <unsigned Index, typename Move>
  [[gnu::always_inline]] void forEachTile(uint32_t block, uint32_t first, uint32_t count, NocAddress local,
                                          Move move) const {
    uint32_t runs = 0;
    if (first >= run_) [[unlikely]]
      runs = first / run_;
    uint32_t inRun = first - runs * run_, runStart = block * step_ + runs * stride_;
    do {
      move(local, locate<Index>(runStart + inRun));
      local.address += tileBytes_;
      if (++inRun == run_) [[unlikely]] {
        inRun = 0;
        runStart += stride_;
      }
    } while (--count != 0);
  }

  template <unsigned Index>
  [[gnu::always_inline]] NocAddress locate(uint32_t tile) const {
    if (workers_) {
      uint32_t row = tile / workers_, worker = tile - row * workers_;
      return {workerAt(worker % kWorkerColumns, worker / kWorkerColumns), base_ + row * tileBytes_};
    }
    uint32_t row = tile / tilewright::kDramChannels, channel = tile % tilewright::kDramChannels;
    return {ports_.tiles[Index][channel], base_ + offsetOfChannel(channel) + row * tileBytes_};
  }

  const DramPorts &ports_;
  const uint32_t workers_, base_, run_, stride_, step_, tileBytes_;
};

} // namespace tilewright::router
