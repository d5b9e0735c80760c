#include "passes/schedule/Rewrites.h"

#include "passes/rewrite/ChannelsLast.h"
#include "passes/rewrite/DeepSums.h"
#include "passes/rewrite/SelectedGathers.h"
#include "passes/rewrite/SharedOperands.h"
#include "passes/rewrite/StoredViews.h"
#include "passes/rewrite/Windows.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Backwards, so that each op still reads its operands as the model has them.
template <typename Op>
void offer(void (*rewrite)(Op, Choices &), func::FuncOp function, Choices &choices) {
  for (auto ops = llvm::to_vector(function.getOps<Op>()); Op op : llvm::reverse(ops))
    rewrite(op, choices);
  storeNestedViews(function);
}

} // namespace

void applyRewrites(func::FuncOp function, Choices &choices) {
  offer(splitSharingBatches, function, choices);
  offer(selectGather, function, choices);
  offer(storeGather, function, choices);
  offer(layChannelsLast, function, choices);
  offer(storeWindows, function, choices);
  offer(splitDeepSum, function, choices);
}

} // namespace tilewright::sched
