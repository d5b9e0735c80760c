#include "passes/schedule/PlaceCopies.h"

#include "tilewright/sched/Hazards.h"

using namespace mlir;

namespace tilewright::sched {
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

/// The copies that a region is the last to need, which share one range.
struct Batch {
  SmallVector<CopyOp> copies;
  int64_t bytes = 0, offset = 0;
};

} // namespace

int64_t placeCopies(ProgramOp program, int64_t prefetchBytes) {
  auto regions =
      llvm::to_vector(llvm::make_pointer_range(llvm::make_filter_range(program.getOps(), llvm::IsaPred<RegionOp>)));
  llvm::MapVector<Value, LiveRange> ranges = liveRangesOf(regions);
  std::vector<Batch> batches(regions.size());
  int64_t floor = dataEndOf(program), allBytes = 0;
  for (CopyOp copy : program.getOps<CopyOp>()) {
    if (copy.getResident() || !ranges.contains(copy.getTo())) {
      declarationOf(copy.getTo()).setAt(floor -= bytesOf(copy.getTo()));
      continue;
    }
    Batch &batch = batches[ranges[copy.getTo()].last];
    batch.copies.push_back(copy);
    prefetchBytes = std::max(prefetchBytes, batch.bytes += bytesOf(copy.getTo()));
    allBytes += bytesOf(copy.getTo());
  }
  prefetchBytes = std::min(prefetchBytes, allBytes);
  floor -= prefetchBytes;

  Heap heap;
  size_t next = 0;
  int64_t queued = 0, mostQueued = chipOf(program).queuedPrefetches;
  for (auto [number, region] : llvm::enumerate(regions)) {
    // Before the barrier, a copy has the wait to itself.
    Operation *before = region;
    while (isa_and_present<WaitOp, CopyOp>(before->getPrevNode()))
      before = before->getPrevNode();
    while (isa<CopyOp>(before))
      before = before->getNextNode();
    for (; next < regions.size() && (queued == 0 || queued + std::ssize(batches[next].copies) <= mostQueued); ++next) {
      Batch &batch = batches[next];
      std::optional<int64_t> offset = batch.bytes == 0 ? 0 : heap.allocate(batch.bytes, prefetchBytes);
      if (!offset)
        break;
      batch.offset = *offset;
      queued += std::ssize(batch.copies);
      for (int64_t address = floor + *offset; CopyOp copy : batch.copies) {
        declarationOf(copy.getTo()).setAt(std::exchange(address, address + bytesOf(copy.getTo())));
        copy->moveBefore(before);
      }
    }
    if (batches[number].bytes != 0)
      heap.free(batches[number].offset);
    queued -= std::ssize(batches[number].copies);
  }
  return floor;
}

} // namespace tilewright::sched
