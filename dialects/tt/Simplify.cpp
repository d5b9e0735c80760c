#include "tilewright/tt/Simplify.h"

#include "tilewright/tt/Primitives.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tilewright::tt {

void simplifyPrimitives(Operation *function) {
  MLIRContext *context = function->getContext();
  IRRewriter rewriter(context);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  RewritePatternSet patterns(context);
  ViewOp::getCanonicalizationPatterns(patterns, context);
  GenericOp::getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(function, std::move(patterns));
}

} // namespace tilewright::tt
