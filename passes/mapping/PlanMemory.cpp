#include "passes/mapping/Blocking.h"
#include "passes/mapping/Heap.h"
#include "passes/mapping/MemoryMap.h"
#include "passes/mapping/Prefetches.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

namespace tilewright {
#define GEN_PASS_DEF_PLANMEMORY
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The stored tensors behind an operand, index tensors included.
SmallVector<Value> sourcesOf(Value operand) {
  Access access = Access::of(operand);
  SmallVector<Value> sources{access.source};
  for (const Access &index : access.indices)
    sources.push_back(index.source);
  return sources;
}

/// Goes through the stages in order, with barriers where they are needed, and gives their results space. Tensors fill
/// L1 downwards, and leave its bottom to the FIFOs of the stages that they live through.
class Planner {
public:
  explicit Planner(func::FuncOp function) : stages_(stagesOf(function)), top_(planPrefetches(function, stages_)) {
    for (auto [number, stage] : llvm::enumerate(stages_)) {
      for (Value tensor : tensorsOf(stage))
        lastStage_[tensor] = number;
      int64_t &bytes = fifoBytes_.emplace_back(fifoBytesOf(stage));
      for (Operation *link : ArrayRef(stage).drop_back())
        for (Value row : link->getResults())
          setPlace(row, Memory::L1, kDataStart + std::exchange(bytes, bytes + shareOf(row, Memory::L1)));
    }
    for (; current_ < stages_.size(); ++current_)
      add(stages_[current_]);
  }

  /// In each DRAM channel.
  int64_t scratchBytes() const { return scratch_.peak(); }

private:
  static SetVector<Value> tensorsOf(const Links &stage) {
    SetVector<Value> tensors(llvm::from_range, stage.back()->getResults());
    for (OpOperand *operand : operandsOf(stage))
      tensors.insert_range(sourcesOf(operand->get()));
    tensors.remove_if(passesRowByRow);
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

  /// The room for tensors that live from stage `first` to `last`.
  int64_t roomDuring(size_t first, size_t last) const {
    return top_ - kDataStart - *llvm::max_element(ArrayRef(fifoBytes_).slice(first, last + 1 - first));
  }

  void add(const Links &stage) {
    int64_t channels = 0;
    for (Operation *link : stage)
      channels += link->hasAttr("blocking") ? BlockPlan(cast<GenericOp>(link)).channels() : 0;
    if (channels_ + channels > kMulticastChannels || l1_.end() > std::max<int64_t>(roomDuring(current_, current_), 0) ||
        llvm::any_of(operandsOf(stage), [&](OpOperand *operand) { return mustWait(*operand); }))
      addBarrier();
    noteReads();
    for (Value result : stage.back()->getResults())
      if (tilesOf(result).getMemory() != Memory::Binding && (stage.size() > 1 || !overwritesOperand(result)))
        place(result);
    channels_ += channels;
    unsettled_.insert_range(stage.back()->getResults());
    for (Value tensor : tensorsOf(stage))
      if (lastStage_[tensor] == current_ && isComputed(tensor))
        dead_.push_back(tensor);
  }

  void noteReads() {
    for (OpOperand *operand : operandsOf(stages_[current_]))
      if (!isLocal(*operand))
        readFromAfar_.insert_range(sourcesOf(operand->get()));
  }

  /// Another worker may still be reading a dead tensor, so only a barrier frees its space.
  void addBarrier() {
    OpBuilder builder(stages_[current_].front());
    BarrierOp::create(builder, stages_[current_].front()->getLoc());
    for (Value tensor : std::exchange(dead_, {})) {
      TilesAttr tiles = tilesOf(tensor);
      if (tiles.getMemory() == Memory::L1)
        l1_.free(top_ - tiles.getAddress() - shareOf(tensor, Memory::L1));
      else if (tiles.getMemory() == Memory::Scratch)
        scratch_.free(tiles.getAddress());
    }
    unsettled_.clear();
    readFromAfar_.clear();
    channels_ = 0;
    firstUnsettled_ = current_;
  }

  /// An element-wise result can take the place of an operand that dies with it, tile for tile.
  bool overwritesOperand(Value result) {
    auto generic = result.getDefiningOp<GenericOp>();
    if (!generic || generic.isReduction() || generic.getNumResults() != 1 || isPlainCopy(generic) ||
        !tilesOf(result).getDeal())
      return false;
    for (OpOperand &operand : generic->getOpOperands()) {
      Value source = operand.get();
      TilesAttr tiles = tilesOf(source);
      auto readsSource = [&](Value other) { return Access::of(other).source == source; };
      if (!source.getDefiningOp<GenericOp>() || lastStage_[source] != current_ || readFromAfar_.contains(source) ||
          llvm::count_if(generic->getOperands(), readsSource) != 1 || tiles.getDeal() != tilesOf(result).getDeal() ||
          tiles.getFormat() != tilesOf(result).getFormat() ||
          top_ - tiles.getAddress() > roomDuring(current_, lastStage_[result]))
        continue;
      setPlace(result, Memory::L1, tiles.getAddress());
      lastStage_[source] = stages_.size();
      return true;
    }
    return false;
  }

  void place(Value result) {
    int64_t bytes = shareOf(result, Memory::L1);
    // Other workers may write to it while this one is still at an earlier stage.
    auto allocate = [&] { return l1_.allocate(bytes, roomDuring(firstUnsettled_, lastStage_[result])); };
    std::optional<int64_t> offset = allocate();
    if (!offset && firstUnsettled_ != current_) {
      addBarrier();
      noteReads();
      offset = allocate();
    }
    if (offset)
      return setPlace(result, Memory::L1, top_ - *offset - bytes);
    // An uneven deal may not fit where equal shares do.
    if (tilesOf(result).getDeal()) {
      setPlace(result, Memory::Unplaced, 0);
      return place(result);
    }
    setPlace(result, Memory::Scratch, scratch_.allocate(shareOf(result, Memory::Scratch)).value_or(0));
  }

  std::vector<Links> stages_;
  std::vector<int64_t> fifoBytes_;
  DenseMap<Value, size_t> lastStage_;
  size_t current_ = 0;
  /// The offsets of `l1_` count down from here.
  int64_t top_ = 0;
  Heap l1_, scratch_;
  /// Since the last barrier: what has been written, read by other workers and read for the last time, the channels
  /// taken, and the first stage.
  DenseSet<Value> unsettled_, readFromAfar_;
  SmallVector<Value> dead_;
  int64_t channels_ = 0;
  size_t firstUnsettled_ = 0;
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
    for (BarrierOp barrier : llvm::make_early_inc_range(function.getOps<BarrierOp>()))
      barrier.erase();
    formRowChains(function);
    int64_t scratchBytes = Planner(function).scratchBytes();
    // What all chips share comes first, and then each kind of weights that groups of chips share.
    for (std::optional<MeshAxes> axes :
         {std::optional<MeshAxes>(), {MeshAxes::First}, {MeshAxes::Second}, {MeshAxes::Both}}) {
      for (WeightsOp weights : weightsThatVary(function, axes)) {
        setPlace(weights, Memory::Weights, weightBytes);
        weightBytes += shareOf(weights, Memory::Weights);
      }
    }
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
