// The losses of classifiers.

#include "lib/onnx/Node.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor negativeLogLikelihood(Node &node, Tensor logarithms) {
  Tensor targets = node.input(1), isCounted;
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  node.require(logarithms.rank() > 1 && logarithms.at(1, 0).shape() == targets.shape(),
               "there must be one target for each row of scores");
  if (node.has("ignore_index")) {
    isCounted = targets.cast(node.builder().getI64Type()) != node.vector(node.integer("ignore_index")).reshape({});
    targets = isCounted.select(targets, 0);
  }
  Tensor losses = logarithms.gatherElements(targets.unsqueeze(1), 1).at(1, 0).apply("neg");
  Tensor weights =
      node.hasInput(2) ? node.input(2).widened().gather(targets, 0) : losses.like(1).broadcast(losses.shape());
  if (node.hasInput(2))
    losses = losses * weights;
  auto counted = [&](Tensor x) { return isCounted ? isCounted.select(x, 0) : x; };
  auto total = [&](Tensor x) { return counted(x).reduce("sum", axesFrom(0, x.rank()), false); };
  Tensor result = reduction == "none"  ? counted(losses)
                  : reduction == "sum" ? total(losses)
                                       : total(losses) / total(weights);
  return result.cast(node.input(0).element());
}

Tensor crossEntropy(Node &node) {
  // The largest score's term of 1 stays out of the sum, in which a small loss would vanish.
  Tensor x = node.input(0).widened(), shifted = x - x.reduce("max", 1), isLargest = shifted == 0;
  Tensor ties = isLargest.cast(x.element()).reduce("sum", 1) - 1;
  Tensor logarithms =
      shifted - (isLargest.select(x.like(0), shifted.apply("exp")).reduce("sum", 1) + ties).apply("log1p");
  node.setOutput(1, logarithms.cast(node.input(0).element()));
  return negativeLogLikelihood(node, logarithms);
}

const Operator kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", 2, 3, TRANSLATION(negativeLogLikelihood(node, node.input(0).widened()))},
    {"SoftmaxCrossEntropyLoss", 2, 3, crossEntropy},
};

} // namespace

ArrayRef<Operator> lossOperators() { return kLossOperators; }

} // namespace tilewright::importer
