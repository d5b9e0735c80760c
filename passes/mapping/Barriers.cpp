#include "passes/mapping/Barriers.h"

#include "passes/mapping/Blocking.h"
#include "passes/mapping/Sharing.h"
#include "tilewright/tt/Mesh.h"

#include <set>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Memory that a stage uses in each worker or channel.
struct Use {
  /// Null for FIFOs.
  Value tensor;
  Memory memory;
  int64_t begin, end;
  bool writes, isLocal;

  /// Whether it must wait until all workers have finished an earlier use.
  bool races(const Use &earlier) const {
    return memory == earlier.memory && begin < earlier.end && earlier.begin < end && (writes || earlier.writes) &&
           !(isLocal && earlier.isLocal) && tensor != earlier.tensor;
  }
};

SmallVector<Use> usesOf(const Links &stage, int64_t fifoEnd) {
  SmallVector<Use> uses{{nullptr, Memory::L1, kDataStart, fifoEnd, true, true}};
  auto add = [&](Value tensor, bool writes, bool isLocal) {
    TilesAttr tiles = tilesOf(tensor);
    if (isComputed(tensor) && !passesRowByRow(tensor) && tiles.getMemory() != Memory::Binding)
      uses.push_back({tensor, tiles.getMemory(), tiles.getAddress(),
                      tiles.getAddress() + shareOf(tensor, tiles.getMemory()), writes, isLocal});
  };
  for (OpOperand *operand : operandsOf(stage))
    for (auto [number, source] : llvm::enumerate(sourcesOf(operand->get())))
      add(source, false, number == 0 && isLocal(*operand));
  for (OpResult result : stage.back()->getResults())
    add(result, true, isLocal(result));
  return uses;
}

} // namespace

SmallVector<Value> sourcesOf(Value operand) {
  Access access = Access::of(operand);
  SmallVector<Value> sources{access.source};
  for (const Access &index : access.indices)
    sources.push_back(index.source);
  return sources;
}

std::vector<bool> findBarriers(ArrayRef<Links> stages, ArrayRef<int64_t> fifoEnds) {
  std::vector<bool> barriers;
  // Since the last barrier.
  DenseSet<Value> written;
  std::vector<Use> used;
  std::set<Multicast> underWay;
  int64_t taken = 0;
  auto mustWait = [&](OpOperand *operand) {
    return llvm::any_of(sourcesOf(operand->get()), [&](Value source) {
      // Exchanges run one at a time, so they need no barrier among themselves.
      if (isa<ExchangeOp>(operand->getOwner()) && source.getDefiningOp<ExchangeOp>())
        return false;
      return written.contains(source) && !(isLocal(cast<OpResult>(source)) && isLocal(*operand));
    });
  };
  auto races = [&](const Use &use) {
    return llvm::any_of(used, [&](const Use &earlier) { return use.races(earlier); });
  };
  auto meets = [&](const Multicast &multicast) {
    return llvm::any_of(underWay, [&](const Multicast &earlier) { return multicast.canMeet(earlier, defaultChip()); });
  };
  for (auto [number, stage] : llvm::enumerate(stages)) {
    int64_t channels = 0;
    SmallVector<Multicast, 0> multicasts;
    for (Operation *link : stage) {
      channels += link->hasAttr("blocking") ? BlockPlan(cast<GenericOp>(link)).channels() : 0;
      multicasts.append(multicastsOf(link));
    }
    SmallVector<Use> uses = fifoEnds.empty() ? SmallVector<Use>() : usesOf(stage, fifoEnds[number]);
    // This bounds the work for each stage.
    constexpr size_t kMostUses = 1024;
    barriers.push_back(taken + channels > kMulticastChannels || used.size() > kMostUses ||
                       llvm::any_of(operandsOf(stage), mustWait) || llvm::any_of(uses, races) ||
                       llvm::any_of(multicasts, meets));
    if (barriers.back()) {
      written.clear();
      used.clear();
      underWay.clear();
      taken = 0;
    }
    taken += channels;
    underWay.insert(multicasts.begin(), multicasts.end());
    written.insert_range(stage.back()->getResults());
    llvm::append_range(used, uses);
  }
  return barriers;
}

} // namespace tilewright::tt
