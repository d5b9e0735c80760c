#include "passes/precision/Readers.h"

#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tilewright::tt {

Value sourceOf(Value tensor) {
  while (isa_and_present<ViewOp, ShardOp, ExchangeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

Readers::Readers(Value tensor) {
  SmallVector<Value> pending{tensor};
  while (!pending.empty()) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      isReturned |= isa<func::ReturnOp>(user);
      if (isa<GenericOp>(user))
        operands.push_back(&use);
      if (isa<ViewOp, ShardOp, ExchangeOp>(user) && use.getOperandNumber() == 0)
        pending.push_back(user->getResult(0));
      if (auto view = dyn_cast<ViewOp>(user))
        if (auto fill = dyn_cast_if_present<FloatAttr>(view.getFillAttr()))
          hasPreciseFill |= !fitsBFloat16(fill.getValue());
    }
  }
}

bool isFloatProduct(GenericOp generic) {
  return generic.isSumOfProducts() && elementTypeOf(generic.getInputs()[0]).isF32() &&
         llvm::product_of(generic.getReducedShape()) > 1;
}

bool isProductOperand(OpOperand *operand) {
  return operand->getOperandNumber() < 2 && isFloatProduct(cast<GenericOp>(operand->getOwner()));
}

Value scalarOf(OpResult result) {
  auto generic = cast<GenericOp>(result.getOwner());
  Region &last = !generic.getEpilogue().empty() ? generic.getEpilogue()
                 : generic.isReduction()        ? generic.getCombiner()
                                                : generic.getBody();
  return last.front().getTerminator()->getOperand(result.getResultNumber());
}

} // namespace tilewright::tt
