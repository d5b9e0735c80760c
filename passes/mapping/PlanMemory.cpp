#include "passes/mapping/Blocking.h"
#include "passes/mapping/MemoryMap.h"
#include "passes/mapping/PlaceTensors.h"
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
    int64_t scratchBytes = placeTensors(function);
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
