#include "passes/mesh/Divisions.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/tt/Simplify.h"

namespace tilewright {
#define GEN_PASS_DEF_PARTITION
#include "tilewright/passes/Mesh.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// An argument or a result, with its attributes.
struct Port {
  Value tensor;
  NamedAttrList attributes;
  /// Null for an argument.
  OpOperand *result;
};

/// Offers each argument and result to `visit`, and keeps what that makes of its attributes.
LogicalResult visitPorts(func::FuncOp function, function_ref<LogicalResult(Port &)> visit) {
  for (BlockArgument argument : function.getArguments()) {
    Port port{argument, function.getArgAttrDict(argument.getArgNumber()), nullptr};
    if (failed(visit(port)))
      return failure();
    function.setArgAttrs(argument.getArgNumber(), port.attributes.getDictionary(function.getContext()));
  }
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    Port port{result.get(), function.getResultAttrDict(result.getOperandNumber()), &result};
    if (failed(visit(port)))
      return failure();
    function.setResultAttrs(result.getOperandNumber(), port.attributes.getDictionary(function.getContext()));
  }
  return success();
}

/// The pin of an argument or result, which has no splits if there is none.
FailureOr<Splits> pinOf(func::FuncOp function, const Port &port) {
  Attribute spec = port.attributes.get(kShardAttribute);
  return spec ? parsePin(cast<StringAttr>(spec), shapeOf(port.tensor).size(),
                         [&] { return emitError(function.getLoc()); })
              : Splits();
}

/// The pieces that a per-chip function takes and gives are even parts of what the caller passes.
LogicalResult describeWholes(func::FuncOp function, const Machine &machine) {
  for (ShardOp pin : function.getOps<ShardOp>())
    return emitError(pin.getLoc(), "a function that is marked tt.per_chip can pin only its arguments and results");
  return visitPorts(function, [&](Port &port) -> LogicalResult {
    FailureOr<Splits> pin = pinOf(function, port);
    if (failed(pin) || port.attributes.get(kSplitsAttribute))
      return pin;
    Shape whole(shapeOf(port.tensor));
    for (const Split &split : *pin)
      whole[split.dimension] *= machine.mesh.size(split.axes);
    auto declared = dyn_cast_or_null<TypeAttr>(port.attributes.get(kTypeAttribute));
    Type element = getElementTypeOrSelf(declared ? declared.getValue() : port.tensor.getType());
    port.attributes.set(kTypeAttribute, TypeAttr::get(RankedTensorType::get(whole, element)));
    port.attributes.set(kSplitsAttribute, splitsAttribute(machine.resolve(*pin, whole), function.getContext()));
    port.attributes.erase(kShardAttribute);
    return success();
  });
}

/// Turns the pins of arguments and results into ops.
LogicalResult insertPins(func::FuncOp function) {
  OpBuilder builder(function.getContext());
  return visitPorts(function, [&](Port &port) -> LogicalResult {
    if (failed(pinOf(function, port)))
      return failure();
    auto spec = cast_or_null<StringAttr>(port.attributes.erase(kShardAttribute));
    if (!spec)
      return success();
    builder.setInsertionPoint(port.result ? port.result->getOwner() : &function.front().front());
    auto pin = ShardOp::create(builder, port.tensor.getLoc(), port.tensor.getType(), port.tensor, spec);
    port.result ? port.result->set(pin) : port.tensor.replaceAllUsesExcept(pin, pin);
    return success();
  });
}

/// Makes a generic of each view that needs a choice of its own. Canonicalization undoes this.
void isolateViews(func::FuncOp function) {
  OpBuilder builder(function.getContext());
  for (ViewOp view : llvm::to_vector(function.getOps<ViewOp>())) {
    builder.setInsertionPoint(view);
    Emitter emit(builder, view.getLoc());
    auto store = [&](const Access &access) {
      Compacted compact(access);
      return compact.expand(emit, buildCopy(builder, view.getLoc(), compact.access.build(builder, view.getLoc())));
    };
    Access access = Access::of(view);
    for (Access &index : access.indices)
      if (index.source.getDefiningOp<ViewOp>())
        index.source = buildCopy(builder, view.getLoc(), index.source);
    if (access.source.getDefiningOp<ViewOp>())
      access.source = buildCopy(builder, view.getLoc(), access.source);
    view.replaceAllUsesWith(access.indices.empty() ? access.build(builder, view.getLoc()) : store(access));
    view.erase();
  }
  for (Operation &op : function.front()) {
    builder.setInsertionPoint(&op);
    for (OpOperand &operand : op.getOpOperands())
      if (isa<ShardOp, func::ReturnOp>(op) && operand.get().getDefiningOp<ViewOp>())
        operand.set(buildCopy(builder, operand.get().getLoc(), operand.get()));
  }
}

/// The two words of a 64-bit result must lie alike, so one generic copies both. The caller's type is the whole one.
LogicalResult prepareSignature(func::FuncOp function) {
  OpBuilder builder(function.front().getTerminator());
  return visitPorts(function, [&](Port &port) {
    if (!port.attributes.get(kTypeAttribute))
      port.attributes.set(kTypeAttribute, TypeAttr::get(port.tensor.getType()));
    if (!port.result || !port.attributes.get(kHighWordsAttribute) || port.result->getOperandNumber() == 0 ||
        typeOf(port.tensor).getNumElements() == 0)
      return success();
    OpOperand &low = port.result->getOwner()->getOpOperand(port.result->getOperandNumber() - 1);
    if (shapeOf(low.get()) != shapeOf(port.tensor))
      return success();
    GenericOp both = buildGeneric(builder, port.tensor.getLoc(), shapeOf(port.tensor), {low.get(), port.tensor},
                                  [](OpBuilder &, ValueRange words) { return llvm::to_vector(words); });
    low.set(both.getResult(0));
    port.result->set(both.getResult(1));
    return success();
  });
}

LogicalResult checkWhole(func::FuncOp function) {
  for (Operation &op : function.front()) {
    auto iota = dyn_cast<IotaOp>(op);
    if (isa<ExchangeOp, PieceOp>(op) || (iota && iota.getSteps()))
      return op.emitOpError("speaks of single chips, so its function must be marked tt.per_chip");
    if (!isa<GenericOp, ViewOp, IotaOp, ShardOp, arith::ConstantOp, func::ReturnOp>(op))
      return op.emitOpError("is no primitive; run tt-decompose first");
  }
  return success();
}

struct PartitionPass : impl::PartitionBase<PartitionPass> {
  using PartitionBase::PartitionBase;

  LogicalResult partition(func::FuncOp function) {
    auto isTensor = [](Type type) { return isa<RankedTensorType>(type) && cast<ShapedType>(type).hasStaticShape(); };
    if (!function.getBody().hasOneBlock() || !llvm::all_of(function.getArgumentTypes(), isTensor) ||
        !llvm::all_of(function.getResultTypes(), isTensor))
      return function.emitError("needs a body of one block, over tensors of static shape");
    Machine machine = Machine::of(function);
    if (function->hasAttr(kPerChipAttribute))
      return describeWholes(function, machine);
    if (failed(checkWhole(function)))
      return failure();
    if (machine.mesh.chips() == 1) {
      if (failed(insertPins(function)))
        return failure();
      for (ShardOp pin : llvm::make_early_inc_range(function.getOps<ShardOp>())) {
        pin.replaceAllUsesWith(pin.getInput());
        pin.erase();
      }
      return success();
    }

    simplifyPrimitives(function);
    if (failed(prepareSignature(function)) || failed(insertPins(function)))
      return failure();
    isolateViews(function);
    std::vector<Step> steps = stepsOf(function, machine);
    Plan plan = search(steps, machine);
    std::string summary = summarize(steps, plan, machine);
    localize(function, steps, plan, machine);
    simplifyPrimitives(function);
    function->setAttr(kPerChipAttribute, UnitAttr::get(&getContext()));
    if (explains)
      emitRemark(function.getLoc()) << summary << summarizeSignature(function);
    return success();
  }

  void runOnOperation() override {
    if (failed(partition(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tt
