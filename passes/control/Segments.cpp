#include "tilewright/passes/Control.h"

#include "tilewright/tt/Control.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright {

bool isControlFlow(Operation *op) { return isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op); }

bool isCanonicalControl(Operation *op) {
  auto areTensors = [](TypeRange types) {
    return llvm::all_of(
        types, [](Type type) { return isa<RankedTensorType>(type) && cast<ShapedType>(type).hasStaticShape(); });
  };
  auto isFlag = [](Value condition) {
    auto extract = condition.getDefiningOp<tensor::ExtractOp>();
    return extract && extract.getIndices().empty();
  };
  auto isCondition = [](OpOperand &use) {
    return isa<scf::IfOp, scf::ConditionOp>(use.getOwner()) && use.getOperandNumber() == 0;
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](scf::IfOp branch) { return isFlag(branch.getCondition()) && areTensors(branch.getResultTypes()); })
      .Case([&](scf::ForOp loop) {
        return loop.getStaticTripCount() && loop.getInductionVar().use_empty() && areTensors(loop.getResultTypes());
      })
      .Case([&](scf::WhileOp loop) {
        return isFlag(loop.getConditionOp().getCondition()) && areTensors(loop.getOperandTypes()) &&
               areTensors(loop.getResultTypes());
      })
      .Case([&](tensor::ExtractOp extract) { return isFlag(extract) && llvm::all_of(op->getUses(), isCondition); })
      .Case([&](tensor::EmptyOp) { return llvm::all_of(op->getUsers(), llvm::IsaPred<scf::ForOp, scf::WhileOp>); })
      .Default(false);
}

bool hasControlFlow(ModuleOp module) {
  return llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return llvm::any_of(function.getOps(), [](Operation &op) { return isControlFlow(&op); });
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

DictionaryAttr variablePort(Operation *model, Value tensor, StringAttr name, bool isWritten) {
  Builder builder(model);
  NamedAttrList attributes;
  attributes.set(isWritten ? tt::kFeedsAttribute : tt::kNameAttribute, name);
  if (!isWritten)
    attributes.set(tt::kStateAttribute, builder.getUnitAttr());
  attributes.set(tt::kVariableAttribute, builder.getUnitAttr());
  // Each chip holds the whole of a variable, so all come to the same decisions.
  if (tt::meshOf(model).chips() > 1)
    attributes.set(tt::kShardAttribute,
                   builder.getStringAttr(llvm::join(SmallVector<StringRef>(tt::shapeOf(tensor).size(), "_"), ",")));
  return attributes.getDictionary(builder.getContext());
}

SmallVector<ModuleOp> flatPartsOf(ModuleOp model) {
  SmallVector<ModuleOp> segments = segmentsIn(model);
  return segments.empty() ? SmallVector{model} : segments;
}

} // namespace tilewright
