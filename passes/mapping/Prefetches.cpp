#include "passes/mapping/Prefetches.h"

#include "passes/mapping/WeightRoom.h"
#include "tilewright/tensor/Channels.h"

#include <map>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Hands out ranges of offsets, first fit.
class Heap {
public:
  std::optional<int64_t> allocate(int64_t bytes, int64_t limit) {
    int64_t offset = 0;
    for (auto [used, usedEnd] : taken_) {
      if (used - offset >= bytes)
        break;
      offset = usedEnd;
    }
    if (offset + bytes > limit)
      return std::nullopt;
    taken_[offset] = offset + bytes;
    return offset;
  }

  void free(int64_t offset) { taken_.erase(offset); }

private:
  std::map<int64_t, int64_t> taken_;
};

} // namespace

int64_t planPrefetches(func::FuncOp function, ArrayRef<Links> stages) {
  /// Those of one stage, which share one range.
  struct Batch {
    SmallVector<PrefetchOp> prefetches;
    int64_t bytes = 0, offset = 0;
  };
  std::vector<Batch> batches(stages.size());
  int64_t floor = dataEndOf(function);
  auto room = function->getAttrOfType<IntegerAttr>(kPrefetchRoomAttribute);
  int64_t roomBytes = room ? room.getInt() / kChannelAlignment * kChannelAlignment : 0, allBytes = 0;
  for (auto [stage, batch] : llvm::zip_equal(stages, batches)) {
    for (OpOperand *operand : operandsOf(stage)) {
      auto prefetch = Access::of(operand->get()).source.getDefiningOp<PrefetchOp>();
      if (prefetch && prefetch.getResident()) {
        setPlace(prefetch, Memory::L1, floor -= shareOf(prefetch, Memory::L1));
      } else if (prefetch) {
        batch.prefetches.push_back(prefetch);
        batch.bytes += shareOf(prefetch, Memory::L1);
      }
    }
    roomBytes = std::max(roomBytes, batch.bytes);
    allBytes += batch.bytes;
  }
  roomBytes = std::min(roomBytes, allBytes);
  floor -= roomBytes;

  Heap heap;
  size_t next = 0, queued = 0;
  for (auto [number, stage] : llvm::enumerate(stages)) {
    for (; next < stages.size() && (queued == 0 || queued + batches[next].prefetches.size() <= kQueuedPrefetches);
         ++next) {
      Batch &batch = batches[next];
      std::optional<int64_t> offset = batch.bytes == 0 ? 0 : heap.allocate(batch.bytes, roomBytes);
      if (!offset)
        break;
      batch.offset = *offset;
      queued += batch.prefetches.size();
      for (int64_t address = floor + *offset; PrefetchOp prefetch : batch.prefetches) {
        setPlace(prefetch, Memory::L1, std::exchange(address, address + shareOf(prefetch, Memory::L1)));
        hoist(prefetch, stage.front());
      }
    }
    if (batches[number].bytes != 0)
      heap.free(batches[number].offset);
    queued -= batches[number].prefetches.size();
  }
  return floor;
}

} // namespace tilewright::tt
