#include "passes/mapping/Blocking.h"
#include "passes/mapping/Epilogue.h"
#include "passes/mapping/RowChains.h"
#include "tilewright/passes/Mapping.h"

namespace tilewright {
#define GEN_PASS_DEF_ADDNORMS
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

void addNorms(GenericOp contraction) {
  if (!usesMatrixUnit(contraction) || !hasZeroPadding(contraction->getOpOperand(1)))
    return;
  WeightsOp weights = weightsBehind(Access::of(contraction.getInputs()[1]).source);
  weights.setNorms(true);
  if (WeightsOp bias = EpiloguePlan(contraction).boundedBias()) {
    hoist(bias.getValues().getDefiningOp(), weights);
    if (!llvm::is_contained(weights.getBiases(), bias.getValues()))
      weights.getBiasesMutable().append(bias.getValues());
  }
}

struct AddNormsPass : impl::AddNormsBase<AddNormsPass> {
  void runOnOperation() override {
    for (GenericOp generic : llvm::to_vector(getOperation().getOps<GenericOp>())) {
      if (failed(checkLaidOut(generic)))
        return signalPassFailure();
      addNorms(generic);
    }
  }
};

} // namespace
} // namespace tilewright::tt
