#include "passes/schedule/Rewrites.h"

#include "passes/rewrite/ChannelsLast.h"
#include "passes/rewrite/Concatenations.h"
#include "passes/rewrite/DeepSums.h"
#include "passes/rewrite/OnlineSoftmax.h"
#include "passes/rewrite/Pools.h"
#include "passes/rewrite/SelectedGathers.h"
#include "passes/rewrite/SelectingProducts.h"
#include "passes/rewrite/SharedOperands.h"
#include "passes/rewrite/Shuffles.h"
#include "passes/rewrite/StoredViews.h"
#include "passes/rewrite/Windows.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Backwards, so that each op still reads its operands as the model has them. What a rewrite puts in place of its own
/// op is not offered again, but what it puts in place of an earlier one is.
template <typename Op>
void offer(void (*rewrite)(Op, Choices &), func::FuncOp function, Choices &choices) {
  OpBuilder builder(function.front().getTerminator());
  Operation *bookmark = UnrealizedConversionCastOp::create(builder, function.getLoc(), TypeRange(), ValueRange());
  while (Operation *next = bookmark->getPrevNode()) {
    bookmark->moveBefore(next);
    if (auto op = dyn_cast<Op>(next))
      rewrite(op, choices);
  }
  bookmark->erase();
  storeNestedViews(function);
}

} // namespace

void applyRewrites(func::FuncOp function, Choices &choices) {
  offer(readPieces, function, choices);
  offer(convolveBeforeShuffle, function, choices);
  offer(orderFiltersByPhase, function, choices);
  offer(selectByProduct, function, choices);
  offer(poolOverPhases, function, choices);
  offer(cutSoftmax, function, choices);
  offer(splitSharingBatches, function, choices);
  offer(selectGather, function, choices);
  offer(storeGather, function, choices);
  offer(layChannelsLast, function, choices);
  offer(storeWindows, function, choices);
  offer(splitDeepSum, function, choices);
}

} // namespace tilewright::sched
