#include "passes/schedule/Conditions.h"

#include "tilewright/tt/Fallback.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Null unless `scalar` is an element of one of its generic's inputs.
Value tensorBehind(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  if (!argument)
    return nullptr;
  auto generic = cast<GenericOp>(argument.getOwner()->getParentOp());
  if (argument.getParentRegion() == &generic.getBody())
    return generic.getInputs()[argument.getArgNumber()];
  size_t accumulators = generic.getIdentities()->size();
  return argument.getParentRegion() == &generic.getEpilogue() && argument.getArgNumber() >= accumulators
             ? generic.getEpilogueInputs()[argument.getArgNumber() - accumulators]
             : Value();
}

/// The computed tensor of one element that `tensor` repeats, or null.
Value flagBehind(Value tensor) {
  while (tensor && Access::of(tensor).isPlain()) {
    tensor = Access::of(tensor).source;
    auto generic = tensor.getDefiningOp<GenericOp>();
    if (!generic || !isPlainCopy(generic))
      return generic && typeOf(tensor).getNumElements() == 1 ? tensor : Value();
    tensor = generic.getInputs()[0];
  }
  return nullptr;
}

class Finder {
public:
  /// Backwards, so that every use of a value is known before it is.
  void visit(Block &block) {
    for (Operation &op : llvm::reverse(block)) {
      Condition own = sharedByUsesOf(op.getResults());
      if (own)
        conditions[&op] = own;
      for (OpOperand &operand : op.getOpOperands())
        note(operand, own);
      if (auto generic = dyn_cast<GenericOp>(op)) {
        visitScalars(generic.getBody(), generic.getInputsMutable());
        visitScalars(generic.getEpilogue(), generic.getEpilogueInputsMutable());
      }
      auto select = dyn_cast<arith::SelectOp>(op);
      if (Value flag =
              select && op.hasAttr(kFallbackAttribute) ? flagBehind(tensorBehind(select.getCondition())) : nullptr) {
        note(select.getTrueValueMutable(), {flag, true});
        note(select.getFalseValueMutable(), {flag, false});
      }
    }
  }

  Conditions conditions;

private:
  void note(OpOperand &use, Condition condition) {
    if (condition)
      uses_[&use] = condition;
  }

  void visitScalars(mlir::Region &scalars, MutableArrayRef<OpOperand> inputs) {
    if (llvm::none_of(scalars.getOps(), [](Operation &op) { return op.hasAttr(kFallbackAttribute); }))
      return;
    visit(scalars.front());
    for (auto [input, argument] : llvm::zip_equal(inputs, scalars.getArguments().take_back(inputs.size())))
      note(input, sharedByUsesOf(argument));
  }

  Condition sharedByUsesOf(ValueRange values) const {
    std::optional<Condition> shared;
    for (Value value : values)
      for (OpOperand &use : value.getUses())
        if (Condition own = uses_.lookup(&use); !own || own != std::exchange(shared, own).value_or(own))
          return {};
    return shared.value_or(Condition());
  }

  DenseMap<OpOperand *, Condition> uses_;
};

} // namespace

Conditions findConditions(func::FuncOp function) {
  Finder finder;
  finder.visit(function.front());
  return std::move(finder.conditions);
}

void hoistFlags(func::FuncOp function, const Conditions &conditions) {
  for (GenericOp generic : llvm::to_vector(function.getOps<GenericOp>()))
    if (Condition condition = conditions.lookup(generic);
        condition && generic->isBeforeInBlock(condition.flag.getDefiningOp()))
      hoist(condition.flag.getDefiningOp(), generic);
}

} // namespace tilewright::sched
