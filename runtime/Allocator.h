#pragma once

#include "absl/status/statusor.h"

#include <map>
#include <memory>
#include <mutex>

namespace tilewright::runtime {

/// The same range of addresses in every DRAM channel.
struct DramRange {
  uint32_t address;
  uint32_t bytes;
};

/// Gives the range back when the last copy goes.
using Allocation = std::shared_ptr<const DramRange>;

/// First fit. Allocations keep their allocator alive.
class Allocator : public std::enable_shared_from_this<Allocator> {
public:
  absl::StatusOr<Allocation> allocate(uint64_t bytesPerChannel);
  uint64_t takenPerChannel();

private:
  std::mutex mutex_;
  std::map<uint32_t, DramRange> taken_;
};

} // namespace tilewright::runtime
