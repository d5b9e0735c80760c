// Ops that move elements to places which the shapes alone decide.

#include "lib/stablehlo/Operators.h"
#include "tilewright/tt/Composites.h"

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

LiveShape declaredShape(Node &node) {
  Integers shape = declaredType(node).getShape();
  node.require(ShapedType::isStaticShape(shape), node.data().operatorName + " needs a result without ?");
  return node.checkShape(shape) ? shape : Integers();
}

/// The extents in an operand, one for each of so many axes.
LiveShape extentsIn(Node &node, size_t operand, int64_t rank) {
  LiveShape extents = node.extents(operand);
  node.require(std::ssize(extents) == rank, "operand " + Twine(operand) + " must hold " + Twine(rank) + " integers");
  extents.resize(rank);
  return extents;
}

/// In a region, a scalar may stand for a whole tensor.
bool movesScalar(Node &node) {
  return declaredType(node).getRank() == 0 && tt::shapeOf(opOf(node)->getOperand(0)).empty();
}

Tensor broadcastInDimensions(Node &node, const LiveShape &shape) {
  node.ignore({"known_expanding_dimensions", "known_nonexpanding_dimensions"});
  Tensor x = node.input(0);
  Shape places = axesOf(node, "broadcast_dimensions", std::ssize(shape));
  if (movesScalar(node) ||
      !node.require(std::ssize(places) == x.rank(), "broadcast_dimensions needs an entry for each axis of the operand"))
    return x;
  if (x.rank() == 0)
    return x.broadcast(shape);
  Shape order = axesFrom(0, x.rank());
  llvm::sort(order, [&](int64_t a, int64_t b) { return places[a] < places[b]; });
  LiveShape spaced = Shape(shape.size(), 1);
  for (auto [axis, place] : llvm::enumerate(places))
    spaced[place] = x.liveExtent(axis);
  return reshaped(node, inOrder(x, order), spaced).broadcast(shape);
}

Tensor iota(Node &node, const LiveShape &shape) {
  int64_t rank = std::ssize(shape), axis = node.checkedAxis(node.integer("iota_dimension"), rank);
  if (node.hasFailed())
    return {};
  return node.iota(shape[axis]).cast(declaredType(node).getElementType()).along(axis, rank).broadcast(shape);
}

Tensor slice(Node &node, const LiveShape &starts, const LiveShape &limits, Integers strides) {
  Tensor x = node.input(0);
  for (auto [axis, start, limit, stride] : llvm::enumerate(starts, limits, strides)) {
    node.requireAtMost(start, limit);
    node.requireAtMost(limit, x.liveExtent(axis));
    if (node.require(stride > 0 && stride <= INT32_MAX, "the strides must be positive"))
      x = x.slice(axis, start, (limit - start).ceilDiv(stride).atLeast(0), stride);
  }
  return x;
}

Tensor fixedSlice(Node &node) {
  int64_t rank = node.input(0).rank();
  return slice(node, listOf(node, "start_indices", rank, 0), listOf(node, "limit_indices", rank, 0),
               listOf(node, "strides", rank, 1));
}

Tensor computedSlice(Node &node) {
  int64_t rank = node.input(0).rank();
  std::optional<Shape> strides = extentsIn(node, 3, rank).known();
  return strides ? slice(node, extentsIn(node, 1, rank), extentsIn(node, 2, rank), *strides)
                 : node.fail("the strides must be constant");
}

Tensor pad(Node &node) {
  int64_t rank = node.input(0).rank();
  Padding padding{listOf(node, "edge_padding_low", rank, -INT32_MAX),
                  listOf(node, "edge_padding_high", rank, -INT32_MAX), listOf(node, "interior_padding", rank, 0)};
  return padding.apply(node, node.input(0), node.input(1));
}

Tensor padByComputedAmounts(Node &node) {
  Tensor x = node.input(0);
  int64_t rank = x.rank();
  std::optional<Shape> interior = extentsIn(node, 4, rank).known();
  std::optional<double> fill = numberOf(node, node.input(1));
  if (!node.require(fill && interior && !tt::shapeProblem(*interior),
                    "the value and the interior padding must be constant"))
    return {};
  x = Padding{Shape(rank, 0), Shape(rank, 0), *interior}.apply(x, *fill);
  for (auto [axis, low, high] : llvm::enumerate(extentsIn(node, 2, rank), extentsIn(node, 3, rank)))
    x = x.padAxis(axis, low, high, *fill);
  return x;
}

Tensor reverse(Node &node) {
  Tensor x = node.input(0);
  for (int64_t axis : axesOf(node, "dimensions", x.rank()))
    x = x.slice(axis, (x.liveExtent(axis) - 1).atLeast(0), x.liveExtent(axis), -1);
  return x;
}

Tensor broadcast(Node &node) {
  Shape sizes = node.integers("broadcast_sizes");
  return node.checkShape(sizes) ? node.input(0).broadcast(joined(LiveShape(sizes), node.input(0).liveShape()))
                                : Tensor();
}

Tensor sizeOfDimension(Node &node) {
  Tensor x = node.input(0);
  return node.live().tensorOf(node, x.liveExtent(x.checkedAxis(node.integer("dimension"))), {},
                              node.builder().getI32Type());
}

LiveShape givenShape(Node &node, size_t operand) { return extentsIn(node, operand, declaredType(node).getRank()); }

const Translation kShapeOperators[] = {
    {"broadcast", 1, RESULT(broadcast(node))},
    {"broadcast_in_dim", 1, RESULT(broadcastInDimensions(node, declaredShape(node)))},
    {"concatenate", Operator::kAny, RESULT(node.concat(node.inputs(), node.integer("dimension")))},
    {"dynamic_broadcast_in_dim", 2, RESULT(broadcastInDimensions(node, givenShape(node, 1)))},
    {"dynamic_iota", 1, RESULT(iota(node, givenShape(node, 0)))},
    {"dynamic_pad", 5, RESULT(padByComputedAmounts(node))},
    {"dynamic_reshape", 2, RESULT(node.input(0).reshape(givenShape(node, 1)))},
    {"get_dimension_size", 1, RESULT(sizeOfDimension(node))},
    {"iota", 0, RESULT(iota(node, declaredShape(node)))},
    {"optimization_barrier", Operator::kAny, RESULT(node.inputs())},
    {"pad", 2, RESULT(pad(node))},
    {"real_dynamic_slice", 4, RESULT(computedSlice(node))},
    {"reshape", 1, RESULT(movesScalar(node) ? node.input(0) : reshaped(node, node.input(0), declaredShape(node)))},
    {"reverse", 1, RESULT(reverse(node))},
    {"slice", 1, RESULT(fixedSlice(node))},
    {"transpose", 1, RESULT(inOrder(node.input(0), node.integers("permutation")))},
};

} // namespace

ArrayRef<Translation> shapeOperators() { return kShapeOperators; }

} // namespace tilewright::importer::hlo
