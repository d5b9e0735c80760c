#include "passes/mapping/Blocking.h"
#include "tilewright/codegen/L1Map.h"
#include "tilewright/passes/Mapping.h"

#include <map>

namespace tilewright {
#define GEN_PASS_DEF_PLANMEMORY
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Hands out address ranges, first fit.
class Heap {
public:
  Heap(int64_t start, int64_t end) : start_(start), end_(end), top_(start) {}

  std::optional<int64_t> allocate(int64_t bytes) {
    int64_t address = start_;
    for (auto [used, usedEnd] : taken_) {
      if (used - address >= bytes)
        break;
      address = usedEnd;
    }
    if (address + bytes > end_)
      return std::nullopt;
    taken_[address] = address + bytes;
    top_ = std::max(top_, address + bytes);
    return address;
  }

  void free(int64_t address) { taken_.erase(address); }
  int64_t top() const { return top_; }

private:
  int64_t start_, end_, top_;
  std::map<int64_t, int64_t> taken_;
};

/// The stored tensors that a generic reads, index tensors included.
SmallVector<Value> sourcesOf(GenericOp generic) {
  SmallVector<Value> sources;
  for (Value operand : generic->getOperands()) {
    Access access = Access::of(operand);
    sources.push_back(access.source);
    for (const Access &index : access.indices)
      sources.push_back(index.source);
  }
  return sources;
}

/// The generics between two barriers.
using Epoch = SmallVector<GenericOp>;

SmallVector<Epoch> placeBarriers(func::FuncOp function) {
  SmallVector<Epoch> epochs(1);
  DenseSet<Value> unsettled;
  for (GenericOp generic : function.getOps<GenericOp>()) {
    // Each generic of an epoch has two multicast channels of its own.
    if (epochs.back().size() == kMulticastChannels / 2 ||
        llvm::any_of(sourcesOf(generic), [&](Value source) { return unsettled.contains(source); })) {
      OpBuilder builder(generic);
      BarrierOp::create(builder, generic.getLoc());
      epochs.emplace_back();
      unsettled.clear();
    }
    epochs.back().push_back(generic);
    unsettled.insert_range(generic.getResults());
  }
  return epochs;
}

void setPlace(Value tensor, Memory memory, int64_t address) {
  auto tiles = TilesAttr::get(tensor.getContext(), tilesOf(tensor).getFormat(), memory, address);
  tensor.setType(typeOf(tensor).cloneWithEncoding(tiles));
}

/// Returns the scratch bytes that it takes in each DRAM channel.
int64_t placeIntermediates(ArrayRef<Epoch> epochs, int64_t fifoBytes) {
  DenseMap<Value, size_t> lastEpoch;
  for (auto [number, epoch] : llvm::enumerate(epochs)) {
    for (GenericOp generic : epoch) {
      for (Value tensor : llvm::concat<Value>(sourcesOf(generic), generic.getResults()))
        lastEpoch[tensor] = number;
    }
  }
  Heap l1(kDataStart + fifoBytes, wormhole::kL1Bytes), scratch(0, INT64_MAX);
  std::vector<SmallVector<TilesAttr>> dying(epochs.size());
  for (auto [number, epoch] : llvm::enumerate(epochs)) {
    for (GenericOp generic : epoch) {
      for (Value result : generic.getResults()) {
        if (tilesOf(result).getMemory() == Memory::Binding)
          continue;
        if (std::optional<int64_t> address = l1.allocate(shareOf(result, Memory::L1)))
          setPlace(result, Memory::L1, *address);
        else
          setPlace(result, Memory::Scratch, *scratch.allocate(shareOf(result, Memory::Scratch)));
        dying[lastEpoch[result]].push_back(tilesOf(result));
      }
    }
    for (TilesAttr tiles : dying[number])
      (tiles.getMemory() == Memory::L1 ? l1 : scratch).free(tiles.getAddress());
  }
  return scratch.top();
}

/// Each result has a buffer of its own, which some generic must fill.
void separateResults(Operation *returned) {
  OpBuilder builder(returned);
  DenseSet<Value> seen;
  for (OpOperand &result : returned->getOpOperands())
    if (Value tensor = result.get();
        tilesOf(tensor) && (!tensor.getDefiningOp<GenericOp>() || !seen.insert(tensor).second))
      result.set(buildTiledCopy(builder, tensor.getLoc(), Access::identity(tensor)));
}

struct PlanMemoryPass : impl::PlanMemoryBase<PlanMemoryPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(checkSharded(function)))
      return signalPassFailure();
    Operation *returned = function.front().getTerminator();
    separateResults(returned);

    int64_t bindings = 0, bindingBytes = 0, weightBytes = 0;
    for (Value tensor : llvm::concat<Value>(ValueRange(function.getArguments()), returned->getOperands())) {
      if (!tilesOf(tensor))
        continue;
      setPlace(tensor, Memory::Binding, bindings++);
      bindingBytes += shareOf(tensor, Memory::Binding);
    }
    for (WeightsOp weights : function.getOps<WeightsOp>()) {
      setPlace(weights, Memory::Weights, weightBytes);
      weightBytes += shareOf(weights, Memory::Weights);
    }
    for (BarrierOp barrier : llvm::make_early_inc_range(function.getOps<BarrierOp>()))
      barrier.erase();
    int64_t scratchBytes = placeIntermediates(placeBarriers(function), largestFifoBytesOf(function));
    function.setFunctionType(
        FunctionType::get(&getContext(), function.front().getArgumentTypes(), returned->getOperandTypes()));

    // The launch's own words come before the bindings.
    constexpr int64_t kMaxBindings = kMaxArguments - 4;
    if (bindings > kMaxBindings) {
      function.emitError("the model has ")
          << bindings << " inputs and outputs, counting 64-bit ones twice; at most " << kMaxBindings << " are possible";
      return signalPassFailure();
    }
    if (bindingBytes + weightBytes + scratchBytes > kChannelBytes) {
      auto mebibytes = [](int64_t perChannel) { return llvm::divideCeilSigned(perChannel * kDramChannels, 1 << 20); };
      function.emitError("the model is too large for the device: it needs ")
          << mebibytes(bindingBytes) << " MiB for inputs and outputs, " << mebibytes(weightBytes)
          << " MiB for weights and " << mebibytes(scratchBytes) << " MiB for intermediate tensors, and DRAM holds "
          << mebibytes(kChannelBytes) << " MiB";
      return signalPassFailure();
    }
  }
};

} // namespace
} // namespace tilewright::tt
