#pragma once

#include "simulator/Endpoint.h"
#include "simulator/Memory.h"
#include "tilewright/chip/Wormhole.h"

#include <array>
#include <atomic>
#include <deque>
#include <mutex>

namespace tilewright::simulator {

/// Two channels of DRAM, behind three ports. Only what has been written takes host memory. Several host threads may
/// read and write it at once.
class DramBank final : public Endpoint {
public:
  explicit DramBank(bool garbage) : garbage_(garbage) {}

  void setTrained(bool isTrained) { isTrained_ = isTrained; }

  Space classify(uint64_t address, uint32_t bytes) const override;
  Service serve(uint64_t address, uint32_t bytes, bool isWrite, Time arrival) override;
  void read(uint64_t address, std::span<uint8_t> bytes) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;

private:
  static constexpr uint32_t kChunkBytes = 1 << 20;

  struct Channel {
    PipeState pipe;
    uint64_t lastWrittenLine = ~uint64_t{0};
  };

  uint8_t *provideChunk(uint64_t address);

  bool garbage_, isTrained_ = true;
  std::array<Channel, wormhole::kDramChannelsPerBank> channels_;
  std::array<std::atomic<uint8_t *>, wormhole::kDramBankBytes / kChunkBytes> chunks_{};
  std::mutex growing_;
  std::deque<Pages> pages_;
};

} // namespace tilewright::simulator
