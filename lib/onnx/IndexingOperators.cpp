// Operators whose inputs say which elements go where.

#include "lib/onnx/Node.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor gatherElements(Node &node, Tensor x, Tensor indices, int64_t axis) {
  return node.make("gather", {x, indices}, {{"axis", axis}, {"elements", true}});
}

Tensor oneHot(Node &node) {
  SmallVector<double> depth = node.constantNumbers(1);
  if (!node.require(depth.size() == 1 && depth[0] >= 1 && depth[0] <= INT32_MAX && node.input(2).size() == 2,
                    "OneHot needs one positive depth and two values"))
    return {};
  Tensor indices = node.input(0).cast(node.builder().getI64Type()), values = node.input(2).reshape(2);
  int64_t axis = node.integer("axis", -1), count = static_cast<int64_t>(depth[0]);
  indices = (indices < 0).select(indices + count, indices).unsqueeze(axis);
  Tensor isHot = indices == node.iota(count).cast(indices.element()).along(axis, indices.rank());
  return isHot.select(values.slice(0, 1, 1), values.slice(0, 0, 1));
}

Tensor reverseSequence(Node &node) {
  Tensor x = node.input(0);
  int64_t time = node.integer("time_axis", 0);
  Tensor lengths = node.input(1).along(node.integer("batch_axis", 1), x.rank());
  Tensor steps = node.iota(x.extent(time)).cast(lengths.element()).along(time, x.rank());
  return gatherElements(node, x, (steps < lengths).select(lengths - 1 - steps, steps).broadcast(x.shape()), time);
}

const Operator kOperators[] = {
    {"Gather", 2, 2, TRANSLATION(node.input(0).gather(node.input(1), node.integer("axis", 0)))},
    {"GatherElements", 2, 2, TRANSLATION(gatherElements(node, node.input(0), node.input(1), node.integer("axis", 0)))},
    {"GatherND", 2, 2, TRANSLATION(node.make("gather_nd", node.inputs(), {{"batch", node.integer("batch_dims", 0)}}))},
    {"OneHot", 3, 3, oneHot},
    {"ReverseSequence", 2, 2, reverseSequence},
};

} // namespace

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace tilewright::importer
