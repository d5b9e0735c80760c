#include "lib/linalg/Control.h"

#include "lib/linalg/Lifter.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Makes `value` a tensor, from which its users extract it.
void turnIntoTensor(Value value) {
  Type type = value.getType();
  if (isa<ShapedType>(type))
    return;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  value.setType(RankedTensorType::get({}, type.isIndex() ? builder.getI64Type() : type));
  auto extract = tensor::ExtractOp::create(builder, value.getLoc(), value, ValueRange());
  Value scalar = type.isIndex() ? arith::IndexCastOp::create(builder, value.getLoc(), type, extract) : Value(extract);
  value.replaceAllUsesExcept(scalar, extract);
}

LogicalResult liftOperands(Operation *op) {
  OpBuilder builder(op);
  Lifter lifter(tt::Emitter(builder, op->getLoc()), {});
  for (OpOperand &operand : op->getOpOperands()) {
    if (isa<ShapedType>(operand.get().getType()))
      continue;
    Value tensor = lifter.lift(operand.get());
    if (!tensor)
      return failure();
    bool isCondition = isa<scf::IfOp, scf::ConditionOp>(op) && operand.getOperandNumber() == 0;
    operand.set(isCondition ? tensor::ExtractOp::create(builder, op->getLoc(), tensor, ValueRange()) : tensor);
  }
  return success();
}

} // namespace

LogicalResult liftControlFlow(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<func::FuncOp, scf::IfOp, scf::WhileOp, scf::ConditionOp, scf::YieldOp>(op))
      return WalkResult::skip();
    if (op != function)
      ops.push_back(op);
    return WalkResult::advance();
  });
  for (Operation *op : ops) {
    llvm::for_each(op->getResults(), turnIntoTensor);
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), turnIntoTensor);
  }
  return success(llvm::all_of(ops, [](Operation *op) { return succeeded(liftOperands(op)); }));
}

} // namespace tilewright::importer
