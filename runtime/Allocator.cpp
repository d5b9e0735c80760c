#include "runtime/Allocator.h"

#include "tilewright/tensor/Channels.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::runtime {

absl::StatusOr<Allocation> Allocator::allocate(uint64_t bytesPerChannel) {
  // A base of 0 is then always a mistake.
  constexpr uint32_t kFirstAddress = 4096;
  uint64_t bytes = (std::max<uint64_t>(bytesPerChannel, 1) + kChannelAlignment - 1) & ~uint64_t{kChannelAlignment - 1};

  std::lock_guard lock(mutex_);
  uint32_t start = kFirstAddress;
  uint32_t largestGap = 0;
  for (auto next = taken_.begin();; ++next) {
    uint32_t gap = (next == taken_.end() ? kChannelBytes : next->first) - start;
    if (gap >= bytes)
      break;
    largestGap = std::max(largestGap, gap);
    if (next == taken_.end())
      return absl::ResourceExhaustedError(
          fmt::format("too large for the device: {} bytes of DRAM are needed, but the largest free range has {}",
                      bytes * kDramChannels, uint64_t{largestGap} * kDramChannels));
    start = next->first + next->second.bytes;
  }
  DramRange &range = taken_[start] = {start, static_cast<uint32_t>(bytes)};
  return Allocation(&range, [self = shared_from_this(), start](const DramRange *) {
    std::lock_guard lock(self->mutex_);
    self->taken_.erase(start);
  });
}

uint64_t Allocator::takenPerChannel() {
  std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const auto &[start, range] : taken_)
    bytes += range.bytes;
  return bytes;
}

} // namespace tilewright::runtime
