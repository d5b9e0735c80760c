#include "simulator/Dram.h"

#include "simulator/Fault.h"

#include <utility>

namespace tilewright::simulator {

Space DramBank::classify(uint64_t address, uint32_t bytes) const {
  if (address + bytes > wormhole::kDramBankBytes)
    fail("{} bytes at {:#x} lie outside the DRAM bank", bytes, address);
  if (!isTrained_)
    fail("DRAM is used before it is trained");
  return Space::Dram;
}

Service DramBank::serve(uint64_t address, uint32_t bytes, bool isWrite, Time arrival) {
  // A channel moves whole bursts.
  constexpr uint32_t kBurst = wormhole::noc::kDramAlignment;
  uint32_t moved = (address % kBurst + bytes + kBurst - 1) / kBurst * kBurst;
  Channel &channel = channels_[address / wormhole::kDramChannelBytes];
  if (isWrite) {
    // A write to part of a line has to wait for one before it to the same line.
    uint64_t line = address / timing::kDramLineBytes;
    if (std::exchange(channel.lastWrittenLine, line) == line && bytes < timing::kDramLineBytes)
      moved = static_cast<uint32_t>(timing::kDramRewrite * timing::kDramChannel.bytesPerCycle);
  }
  return channel.pipe.serve(timing::kDramChannel, moved, arrival);
}

void DramBank::read(uint64_t address, std::span<uint8_t> bytes) {
  while (!bytes.empty()) {
    std::span<uint8_t> piece = bytes.first(std::min<size_t>(bytes.size(), kChunkBytes - address % kChunkBytes));
    if (const uint8_t *chunk = chunks_[address / kChunkBytes])
      std::memcpy(piece.data(), chunk + address % kChunkBytes, piece.size());
    else if (garbage_)
      fillWithGarbage(piece, address);
    else
      std::ranges::fill(piece, 0);
    address += piece.size();
    bytes = bytes.subspan(piece.size());
  }
}

uint8_t *DramBank::provideChunk(uint64_t address) {
  std::atomic<uint8_t *> &chunk = chunks_[address / kChunkBytes];
  if (chunk)
    return chunk;
  std::lock_guard lock(growing_);
  if (!chunk) {
    const Pages &pages = pages_.emplace_back(kChunkBytes);
    if (garbage_)
      fillWithGarbage(pages.bytes());
    chunk = pages.data();
  }
  return chunk;
}

void DramBank::write(uint64_t address, std::span<const uint8_t> bytes) {
  while (!bytes.empty()) {
    size_t size = std::min<size_t>(bytes.size(), kChunkBytes - address % kChunkBytes);
    std::memcpy(provideChunk(address) + address % kChunkBytes, bytes.data(), size);
    address += size;
    bytes = bytes.subspan(size);
  }
}

} // namespace tilewright::simulator
