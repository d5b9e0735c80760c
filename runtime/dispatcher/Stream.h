#pragma once

// Moving bytes between the rings, DRAM and the workers.

#include "runtime/dispatcher/State.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::dispatch {

inline bool isTunnelled(NocAddress there) { return there.tile == kHostTile && board().routerTile; }
inline NocAddress inHost(uint32_t offset) { return {kHostTile, board().hostOffset + offset}; }

/// Bytes that follow each other in a ring, in a DRAM channel, or in the L1 of one tile or many.
class Stream {
public:
  Stream(NocAddress start, uint32_t receivers = 0) : start_(start), receivers_(receivers) {}

  static Stream inRing(uint32_t offset, uint32_t position) {
    Stream stream(inHost(offset));
    stream.position_ = position;
    stream.mask_ = mailbox().ringBytes - 1;
    return stream;
  }

  static Stream inDram(uint32_t channel, uint32_t address) {
    return {{noc::highWord(kDramPorts[bankOfChannel(channel)][0]), offsetOfChannel(channel) + address}};
  }

  static Stream toWorkers(uint32_t columns, uint32_t rows, uint32_t address) {
    return {{Port::rectangle(workerAt(0, 0), workerAt(columns - 1, rows - 1)), address}, columns * rows};
  }

  void startReading(uint32_t to, uint32_t bytes) {
    forEachPacket(to, bytes, [](NocAddress here, NocAddress there, uint32_t size, bool /*isLast*/) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::read(there, here.address, size);
      Port::read(there, here, size);
      state().readsDue = state().readsDue + 1;
    });
  }

  /// A refused path reservation can hang the NoC (NoC/MemoryMap.md). So a multicast needs the workers in reset and all
  /// earlier writes acknowledged, and its packets are linked, to share one reservation.
  void startWriting(uint32_t from, uint32_t bytes) {
    forEachPacket(from, bytes, [this](NocAddress here, NocAddress there, uint32_t size, bool isLast) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::write(here.address, there, size);
      if (receivers_)
        Port::issue(noc::kMulticast | (isLast ? 0 : noc::kLinked), here, there, size);
      else
        Port::write(here, there, size);
      state().writesDue = state().writesDue + (receivers_ ? receivers_ : 1);
    });
  }

  void read(volatile void *to, uint32_t bytes) {
    startReading(addressOf(to), bytes);
    waitForReads();
  }

  void write(const volatile void *from, uint32_t bytes) {
    // Stores leave in order, so this one's arrival shows that the source is up to date.
    storeAndWait(state().writesDue, state().writesDue);
    startWriting(addressOf(from), bytes);
    waitForWrites();
  }

private:
  template <typename Issue>
  void forEachPacket(uint32_t address, uint32_t bytes, Issue issue) {
    while (bytes) {
      uint32_t offset = position_ & mask_;
      uint32_t size = smaller(smaller(bytes, kPacketBytes), mask_ - offset + 1);
      issue(local(address), {start_.tile, start_.address + offset}, size, size == bytes);
      position_ += size;
      address += size;
      bytes -= size;
    }
  }

  NocAddress start_;
  /// 0 unless this is a multicast.
  uint32_t receivers_;
  uint32_t position_ = 0;
  uint32_t mask_ = ~0U >> 1;
};

/// Copies through L1, filling one half of the staging area while the other drains.
class Copier {
public:
  ~Copier() { waitForWrites(); }

  void copy(Stream &from, Stream &to, uint32_t bytes) {
    while (bytes) {
      uint32_t size = smaller(bytes, kHalfBytes);
      from.startReading(kStagingAddress + half_, size);
      waitForReads();
      waitForWrites();
      to.startWriting(kStagingAddress + half_, size);
      half_ ^= kHalfBytes;
      bytes -= size;
    }
  }

private:
  static constexpr uint32_t kHalfBytes = kStagingBytes / 2;
  uint32_t half_ = 0;
};

} // namespace tilewright::dispatch
