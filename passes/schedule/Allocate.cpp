// Buffers fill L1 downwards, the largest first, and leave its bottom to the channels of the regions that they live
// through.

#include "passes/schedule/Allocate.h"

#include "passes/schedule/Graph.h"
#include "passes/schedule/PlaceCopies.h"
#include "tilewright/sched/Hazards.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Buffers of which each overwrites the one before.
struct Allocation {
  SmallVector<Value, 1> buffers;
  int64_t bytes;
};

/// Which offsets are taken during each op.
class Ledger {
public:
  int64_t firstFit(LiveRange range, int64_t bytes) const {
    int64_t offset = 0;
    for (const Taken &taken : taken_)
      if (taken.range.first <= range.last && range.first <= taken.range.last && taken.begin - offset < bytes)
        offset = std::max(offset, taken.end);
    return offset;
  }

  void take(LiveRange range, int64_t offset, int64_t bytes) {
    taken_.insert(std::ranges::upper_bound(taken_, offset, {}, &Taken::begin), {offset, offset + bytes, range});
  }

private:
  struct Taken {
    int64_t begin, end;
    LiveRange range;
  };
  /// By their first offset.
  std::vector<Taken> taken_;
};

class Allocator {
public:
  Allocator(ProgramOp program, int64_t prefetchBytes)
      : chip_(chipOf(program)), top_(placeCopies(program, prefetchBytes)) {
    bool startsPhase = true;
    for (Operation &op : program.getOps()) {
      if (auto wait = dyn_cast<WaitOp>(op))
        startsPhase |= wait.getScope() == Scope::Grid;
      if (auto copy = dyn_cast<CopyOp>(op))
        copied_.insert(copy.getTo());
      if (!isa<RegionOp, ExchangeOp>(op))
        continue;
      phases_.push_back({std::exchange(startsPhase, false) ? ops_.size() : phases_.back().first, ops_.size()});
      ops_.push_back(&op);
      int64_t &end = channelEnds_.emplace_back(chip_.dataStart);
      for (ChannelOp channel : channelsOf(&op))
        end = std::max(end, static_cast<int64_t>(channel.getAt()) + channel.getBytes());
    }
    for (size_t position = ops_.size(); position-- > 1;)
      if (phases_[position].first != position)
        phases_[position - 1].last = phases_[position].last;
    ranges_ = liveRangesOf(ops_);
  }

  SmallVector<Value> run() {
    Ledger l1, scratch;
    std::vector<Allocation> allocations = findAllocations(scratch);
    llvm::stable_sort(allocations, [](const Allocation &a, const Allocation &b) { return a.bytes > b.bytes; });
    // Where there is no one place for all of a life, there may be one for each part.
    SmallVector<Value> homeless;
    for (Allocation &allocation : allocations) {
      while (!allocation.buffers.empty() && !place(allocation, l1)) {
        if (Value first = allocation.buffers.front(); !place({{first}, allocation.bytes}, l1))
          homeless.push_back(first);
        allocation.buffers.erase(allocation.buffers.begin());
      }
    }
    for (const Allocation &allocation : homeless.empty() ? ArrayRef(allocations) : ArrayRef<Allocation>()) {
      for (Value later : llvm::drop_begin(allocation.buffers, std::min<size_t>(allocation.buffers.size(), 1))) {
        later.replaceAllUsesWith(allocation.buffers.front());
        later.getDefiningOp()->erase();
      }
    }
    return homeless;
  }

private:
  /// Places those that need no search: rows after their region's channels, and all in DRAM.
  std::vector<Allocation> findAllocations(Ledger &scratch) {
    std::vector<Allocation> allocations;
    DenseMap<Value, size_t> allocationOf;
    for (auto [buffer, range] : ranges_) {
      int64_t bytes = bytesOf(buffer);
      if (copied_.contains(buffer))
        continue;
      if (bufferTypeOf(buffer).getOneRow()) {
        declarationOf(buffer).setAt(std::exchange(channelEnds_[range.first], channelEnds_[range.first] + bytes));
      } else if (bufferTypeOf(buffer).getSpace() == Space::Dram) {
        int64_t offset = scratch.firstFit(range, bytes);
        scratch.take(range, offset, bytes);
        declarationOf(buffer).setAt(offset);
      } else {
        auto before = allocationOf.find(overwrittenBy(buffer));
        size_t number = before == allocationOf.end() ? allocations.size() : before->second;
        (number == allocations.size() ? allocations.emplace_back(Allocation{{}, bytes}) : allocations[number])
            .buffers.push_back(buffer);
        allocationOf[buffer] = number;
      }
    }
    return allocations;
  }

  /// A result can take the place of an operand that dies with it, and that it reads tile for tile.
  Value overwrittenBy(Value buffer) {
    size_t position = ranges_[buffer].first;
    auto region = dyn_cast<RegionOp>(ops_[position]);
    if (!region || !llvm::hasSingleElement(region.getOps<ComputeOp>()) || !bufferTypeOf(buffer).getSharding())
      return nullptr;
    GenericOp generic = (*region.getOps<ComputeOp>().begin()).getGeneric();
    auto uses = usesOf(region);
    for (Value operand :
         bufferOf(generic.getResult(0)) == buffer ? overwritableOperandsOf(generic) : SmallVector<Value, 2>()) {
      ReadOp read = operand.getDefiningOp<ReadOp>();
      Value before = read ? read.getBuffer() : nullptr;
      if (read && read.getInPlace() && before.getType() == buffer.getType() && !declarationOf(before).getOf() &&
          ranges_[before].last == position &&
          llvm::count_if(uses, [&](const Use &use) { return use.buffer == before; }) == 1)
        return before;
    }
    return nullptr;
  }

  bool place(const Allocation &allocation, Ledger &l1) {
    LiveRange life{ranges_[allocation.buffers.front()].first, ranges_[allocation.buffers.back()].last};
    // A buffer that keeps its space from barrier to barrier makes no further one necessary. That is worth more space
    // unless the barrier is short beside the work on the buffer, and waits for no exchange.
    LiveRange phases{phases_[life.first].first, phases_[life.last].last};
    double working = static_cast<double>(allocation.bytes) * chip_.prices.receivedByte;
    bool isExchanging =
        llvm::any_of(ArrayRef(ops_).slice(phases_[life.last].first, life.last + 1 - phases_[life.last].first),
                     llvm::IsaPred<ExchangeOp>);
    for (LiveRange range : {working < 2 * chip_.prices.barrier || isExchanging ? phases : life, life}) {
      int64_t offset = l1.firstFit(range, allocation.bytes), address = top_ - offset - allocation.bytes;
      if (address < *llvm::max_element(ArrayRef(channelEnds_).slice(range.first, range.last + 1 - range.first)))
        continue;
      l1.take(range, offset, allocation.bytes);
      for (Value buffer : allocation.buffers)
        declarationOf(buffer).setAt(address);
      return true;
    }
    return false;
  }

  const Chip &chip_;
  /// The offsets in L1 count down from here.
  int64_t top_;
  /// The regions and exchanges; and for each, those between the barriers around it, and where its channels end.
  std::vector<Operation *> ops_;
  std::vector<LiveRange> phases_;
  std::vector<int64_t> channelEnds_;
  llvm::MapVector<Value, LiveRange> ranges_;
  DenseSet<Value> copied_;
};

} // namespace

SmallVector<Value> allocate(ProgramOp program, int64_t prefetchBytes) {
  program.setSynchronized(false);
  SmallVector<Value> homeless = Allocator(program, prefetchBytes).run();
  program.setAllocated(homeless.empty());
  return homeless;
}

} // namespace tilewright::sched
