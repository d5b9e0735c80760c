#pragma once

// Moving bytes between the rings, DRAM and single tiles.

#include "runtime/dispatcher/State.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::dispatch {

inline bool isTunnelled(NocAddress there) { return there.tile == kHostTile && board().routerTile; }
inline NocAddress inHost(uint32_t offset) { return {kHostTile, board().hostOffset + offset}; }

/// Bytes that follow each other in a ring, in a DRAM channel, or in the L1 of a tile.
class Stream {
public:
  Stream(NocAddress start) : start_(start) {}

  static Stream inRing(uint32_t offset, uint32_t position) {
    Stream stream(inHost(offset));
    stream.position_ = position;
    stream.mask_ = mailbox().ringBytes - 1;
    return stream;
  }

  static Stream inDram(uint32_t channel, uint32_t address) {
    return {{noc::highWord(kDramPorts[bankOfChannel(channel)][0]), offsetOfChannel(channel) + address}};
  }

  void startReading(uint32_t to, uint32_t bytes) {
    forEachPacket(to, bytes, [](NocAddress here, NocAddress there, uint32_t size) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::read(there, here.address, size);
      Port::read(there, here, size);
      state().readsDue = state().readsDue + 1;
    });
  }

  void startWriting(uint32_t from, uint32_t bytes) {
    forEachPacket(from, bytes, [](NocAddress here, NocAddress there, uint32_t size) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::write(here.address, there, size);
      Port::write(here, there, size);
      state().writesDue = state().writesDue + 1;
    });
  }

  void read(volatile void *to, uint32_t bytes) {
    startReading(addressOf(to), bytes);
    waitForReads();
  }

  void write(const volatile void *from, uint32_t bytes) {
    awaitStores();
    startWriting(addressOf(from), bytes);
    waitForWrites();
  }

private:
  template <typename Issue>
  void forEachPacket(uint32_t address, uint32_t bytes, Issue issue) {
    while (bytes) {
      uint32_t offset = position_ & mask_;
      uint32_t size = smaller(smaller(bytes, kPacketBytes), mask_ - offset + 1);
      issue(local(address), {start_.tile, start_.address + offset}, size);
      position_ += size;
      address += size;
      bytes -= size;
    }
  }

  NocAddress start_;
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
