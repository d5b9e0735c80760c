#include "passes/tiling/AddNorms.h"

#include "tilewright/tt/Epilogue.h"

using namespace mlir;

namespace tilewright::tt {

void addNorms(GenericOp generic) {
  if (!usesMatrixUnit(generic) || generic.getSelects() || !hasZeroPadding(generic->getOpOperand(1)))
    return;
  WeightsOp weights = weightsBehind(Access::of(generic.getInputs()[1]).source);
  weights.setNorms(true);
  if (WeightsOp bias = Epilogue(generic).boundedBias()) {
    hoist(bias.getValues().getDefiningOp(), weights);
    if (!llvm::is_contained(weights.getBiases(), bias.getValues()))
      weights.getBiasesMutable().append(bias.getValues());
  }
}

} // namespace tilewright::tt
