#include "tilewright/passes/Control.h"

using namespace mlir;

namespace tilewright {

bool hasControlFlow(ModuleOp module) {
  return llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return llvm::any_of(function.getOps(), llvm::IsaPred<scf::IfOp, scf::ForOp, scf::WhileOp>);
  });
}

SmallVector<ModuleOp> segmentsIn(Operation *op) {
  SmallVector<ModuleOp> segments;
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    if (inner == op || !isa<ModuleOp, func::FuncOp>(inner))
      return WalkResult::advance();
    if (auto segment = dyn_cast<ModuleOp>(inner))
      segments.push_back(segment);
    return WalkResult::skip();
  });
  return segments;
}

SmallVector<ModuleOp> flatPartsOf(ModuleOp model) {
  SmallVector<ModuleOp> segments = segmentsIn(model);
  return segments.empty() ? SmallVector{model} : segments;
}

} // namespace tilewright
