#include "passes/mapping/Blocking.h"
#include "passes/mapping/MemoryMap.h"
#include "tilewright/codegen/L1Map.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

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

/// The stored tensors behind an operand, index tensors included.
SmallVector<Value> sourcesOf(Value operand) {
  Access access = Access::of(operand);
  SmallVector<Value> sources{access.source};
  for (const Access &index : access.indices)
    sources.push_back(index.source);
  return sources;
}

void setPlace(Value tensor, Memory memory, int64_t address) {
  TilesAttr before = tilesOf(tensor);
  tensor.setType(typeOf(tensor).cloneWithEncoding(TilesAttr::get(
      tensor.getContext(), before.getFormat(), memory, address, memory == Memory::L1 ? before.getDeal() : nullptr)));
}

bool isStage(Operation &op) { return isa<GenericOp, ExchangeOp, UpdateOp>(op); }

/// Goes through the stages in order, with barriers where they are needed, and gives their results space.
class Planner {
public:
  explicit Planner(func::FuncOp function) : l1_(kDataStart + largestFifoBytesOf(function), wormhole::kL1Bytes) {
    auto stages = llvm::make_filter_range(function.getOps(), isStage);
    for (Operation &stage : stages)
      for (Value tensor : tensorsOf(stage))
        lastStage_[tensor] = &stage;
    for (Operation &stage : stages)
      add(stage);
  }

  /// In each DRAM channel.
  int64_t scratchBytes() const { return scratch_.top(); }

private:
  static SetVector<Value> tensorsOf(Operation &stage) {
    SetVector<Value> tensors(llvm::from_range, stage.getResults());
    for (Value operand : stage.getOperands())
      tensors.insert_range(sourcesOf(operand));
    return tensors;
  }

  bool mustWait(OpOperand &operand) const {
    return llvm::any_of(sourcesOf(operand.get()), [&](Value source) {
      // Exchanges run one at a time, so they need no barrier among themselves.
      if (isa<ExchangeOp>(operand.getOwner()) && source.getDefiningOp<ExchangeOp>())
        return false;
      return unsettled_.contains(source) && !(isLocal(cast<OpResult>(source)) && isLocal(operand));
    });
  }

  void add(Operation &stage) {
    int64_t channels = stage.hasAttr("blocking") ? kContractionChannels : 0;
    if (channels_ + channels > kMulticastChannels ||
        llvm::any_of(stage.getOpOperands(), [&](OpOperand &operand) { return mustWait(operand); }))
      addBarrier(stage);
    for (Value result : stage.getResults())
      if (tilesOf(result).getMemory() != Memory::Binding)
        place(result);
    channels_ += channels;
    unsettled_.insert_range(stage.getResults());
    for (Value tensor : tensorsOf(stage))
      if (lastStage_[tensor] == &stage && tensor.getDefiningOp() && isStage(*tensor.getDefiningOp()))
        dead_.push_back(tilesOf(tensor));
  }

  /// Another worker may still be reading a dead tensor, so only a barrier frees its space.
  void addBarrier(Operation &before) {
    OpBuilder builder(&before);
    BarrierOp::create(builder, before.getLoc());
    for (TilesAttr tiles : std::exchange(dead_, {}))
      if (tiles.getMemory() != Memory::Binding)
        (tiles.getMemory() == Memory::L1 ? l1_ : scratch_).free(tiles.getAddress());
    unsettled_.clear();
    channels_ = 0;
  }

  void place(Value result) {
    std::optional<int64_t> address = l1_.allocate(shareOf(result, Memory::L1));
    if (!address && !dead_.empty()) {
      addBarrier(*result.getDefiningOp());
      address = l1_.allocate(shareOf(result, Memory::L1));
    }
    if (address)
      return setPlace(result, Memory::L1, *address);
    // An uneven deal may not fit where equal shares do.
    if (tilesOf(result).getDeal()) {
      setPlace(result, Memory::Unplaced, 0);
      return place(result);
    }
    setPlace(result, Memory::Scratch, scratch_.allocate(shareOf(result, Memory::Scratch)).value_or(0));
  }

  Heap l1_, scratch_{0, INT64_MAX};
  DenseMap<Value, Operation *> lastStage_;
  /// Since the last barrier: what has been written, what has been read for the last time, and the channels taken.
  DenseSet<Value> unsettled_;
  SmallVector<TilesAttr> dead_;
  int64_t channels_ = 0;
};

/// Each result has a buffer of its own, which some generic must fill.
void separateResults(Operation *returned) {
  OpBuilder builder(returned);
  DenseSet<Value> seen;
  for (OpOperand &result : returned->getOpOperands())
    if (Value tensor = result.get(); tilesOf(tensor) && (!isComputed(tensor) || !seen.insert(tensor).second))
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
    // What all chips share comes first, and then each kind of weights that groups of chips share.
    for (std::optional<MeshAxes> axes :
         {std::optional<MeshAxes>(), {MeshAxes::First}, {MeshAxes::Second}, {MeshAxes::Both}}) {
      for (WeightsOp weights : weightsThatVary(function, axes)) {
        setPlace(weights, Memory::Weights, weightBytes);
        weightBytes += shareOf(weights, Memory::Weights);
      }
    }
    for (BarrierOp barrier : llvm::make_early_inc_range(function.getOps<BarrierOp>()))
      barrier.erase();
    int64_t scratchBytes = Planner(function).scratchBytes();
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
      InFlightDiagnostic error = function.emitError("the model is too large for the device: it needs ");
      error << mebibytes(bindingBytes) << " MiB for inputs and outputs, " << mebibytes(weightBytes)
            << " MiB for weights and " << mebibytes(scratchBytes) << " MiB for intermediate tensors, and DRAM holds "
            << mebibytes(kChannelBytes) << " MiB";
      showMemoryMap(function, error);
      return signalPassFailure();
    }
  }
};

} // namespace
} // namespace tilewright::tt
