#include "passes/rewrite/Unfuse.h"

#include "tilewright/tt/Precision.h"
#include "tilewright/tt/TileAccess.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The tensors that `scalars` yields over `shape`.
SmallVector<Value> spellOut(OpBuilder &builder, Region &scalars, ArrayRef<int64_t> shape, ValueRange inputs) {
  IRMapping tensors;
  tensors.map(scalars.getArguments(), inputs);
  auto operandsOf = [&](Operation &op) {
    return llvm::map_to_vector(op.getOperands(), [&](Value scalar) { return tensors.lookup(scalar); });
  };
  for (Operation &op : scalars.front().without_terminator()) {
    auto body = [&](OpBuilder &inner, ValueRange arguments) {
      Operation *copy = inner.clone(op);
      copy->setOperands(arguments);
      return SmallVector<Value>(copy->getResults());
    };
    tensors.map(op.getResults(), buildGeneric(builder, op.getLoc(), shape, operandsOf(op), body).getResults());
  }
  return operandsOf(scalars.front().back());
}

} // namespace

bool fitsInDst(GenericOp generic) {
  size_t accumulators = generic.isReduction() ? generic.getIdentities()->size() : 0;
  size_t inputs = std::max(generic.getInputs().size(), generic.getEpilogueInputs().size());
  return std::max<size_t>(accumulators + inputs, generic.getNumResults()) <= kValueSlots;
}

void unfuse(GenericOp generic) {
  OpBuilder builder(generic);
  SmallVector<Value> tensors = spellOut(builder, generic.getBody(), generic.getDomain(), generic.getInputs());
  if (generic.isReduction()) {
    auto unchanged = [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); };
    GenericOp reduction = rebuildGeneric(builder, generic, tensors, unchanged, {}, nullptr);
    reduction.removeResultFormatAttr();
    tensors = reduction.getResults();
  }
  if (!generic.getEpilogue().empty()) {
    llvm::append_range(tensors, generic.getEpilogueInputs());
    tensors = spellOut(builder, generic.getEpilogue(), generic.getParallelShape(), tensors);
  }
  for (auto [tensor, result] : llvm::zip_equal(tensors, generic.getResults())) {
    if (!isRounded(result))
      continue;
    tensor = buildCopy(builder, generic.getLoc(), tensor);
    holdLike(tensor, result);
  }
  generic->replaceAllUsesWith(tensors);
  generic.erase();
}

} // namespace tilewright::tt
