#include "lib/onnx/Composites.h"

#include "tilewright/tt/Composites.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// The result's extents. Its `?` are those of the input in their order, or else the one that makes the sizes equal.
LiveShape reshapedExtents(Node &node, ArrayRef<int64_t> declared) {
  LiveShape from = node.input(0).liveShape(), to = declared, open;
  for (auto [extent, own] : llvm::zip_equal(from, tt::shapeOf(node.data().op->getOperand(0))))
    if (ShapedType::isDynamic(own))
      open.push_back(extent);
  size_t count = llvm::count_if(declared, ShapedType::isDynamic);
  if (!node.require(count <= 1 || count == open.size(), "a reshape may have one ?, or as many as its input"))
    return from;
  LiveShape fixed = to;
  llvm::replace(fixed, Extent(ShapedType::kDynamic), Extent(1));
  for (size_t next = 0; Extent &extent : to)
    if (extent == ShapedType::kDynamic)
      extent = count == 1 ? from.product().floorDiv(fixed.product()) : open[next++];
  return to;
}

Tensor broadcast(Node &node, ArrayRef<int64_t> declared) {
  Tensor x = node.input(0);
  LiveShape to = declared;
  for (auto [axis, extent] : llvm::enumerate(to))
    if (extent == ShapedType::kDynamic)
      extent = x.liveExtent(static_cast<int64_t>(axis) - std::ssize(to));
  return x.broadcast(to);
}

/// Where the result has `?`, the size is the most to take.
Tensor slice(Node &node, tt::SliceOp op) {
  Tensor x = node.input(0);
  Shape steps = op.getSteps() ? Shape(*op.getSteps()) : Shape(x.rank(), 1);
  auto suits = [&](Integers list, int64_t lowest) {
    return std::ssize(list) == x.rank() &&
           llvm::all_of(list, [&](int64_t each) { return each >= lowest && each <= INT32_MAX; });
  };
  if (!node.require(suits(op.getStarts(), 0) && suits(op.getSizes(), 0) && suits(steps, 1) &&
                        tt::typeOf(op).getRank() == x.rank(),
                    "a slice needs a start, a size and a positive step for each dimension"))
    return {};
  for (auto [axis, start, size, step] : llvm::enumerate(op.getStarts(), op.getSizes(), steps))
    x = x.slice(axis, start,
                tt::typeOf(op).isDynamicDim(axis) ? (x.liveExtent(axis) - start).ceilDiv(step).clamp(0, size) : size,
                step);
  return x;
}

Tensor pad(Node &node, tt::PadOp op) {
  Tensor x = node.input(0);
  auto real = dyn_cast_if_present<FloatAttr>(op.getFillAttr());
  auto whole = dyn_cast_if_present<IntegerAttr>(op.getFillAttr());
  if (!node.require(llvm::all_equal({op.getLow().size(), op.getHigh().size(), static_cast<size_t>(x.rank())}),
                    "low and high need an entry for each dimension"))
    return {};
  return x.pad(op.getLow(), op.getHigh(),
               real    ? real.getValueAsDouble()
               : whole ? whole.getValue().signedRoundToDouble()
                       : 0);
}

SmallVector<Setting> settingsOf(Operation *op) {
  SmallVector<Setting> settings;
  for (StringAttr name : op->getName().getAttributeNames())
    if (Attribute attribute = op->getAttr(name))
      settings.push_back(
          {name.getValue(), llvm::TypeSwitch<Attribute, decltype(Setting::value)>(attribute)
                                .Case([](IntegerAttr number) { return number.getSInt(); })
                                .Case([](FloatAttr number) { return number.getValue().convertToFloat(); })
                                .Case([](StringAttr text) { return text.getValue(); })
                                .Case([](DenseI64ArrayAttr list) { return list.asArrayRef(); })
                                .Default([](Attribute) { return true; })});
  return settings;
}

Tensor build(Node &node, Operation *op) {
  RankedTensorType type = tt::typeOf(op->getResult(0));
  if (isa<tt::ReshapeOp>(op))
    return node.input(0).reshape(reshapedExtents(node, type.getShape()));
  if (isa<tt::BroadcastOp>(op))
    return broadcast(node, type.getShape());
  if (auto sliced = dyn_cast<tt::SliceOp>(op); sliced && (node.input(0).varies() || !type.hasStaticShape()))
    return slice(node, sliced);
  if (auto padded = dyn_cast<tt::PadOp>(op))
    return pad(node, padded);
  return node.make(op->getName().stripDialect(), node.inputs(), settingsOf(op), {}, type.getElementType());
}

Tensor translate(Node &node) {
  Operation *op = node.data().op;
  return conform(node, build(node, op), tt::typeOf(op->getResult(0)));
}

} // namespace

const Operator kCompositeOperator{"composite", 1, Operator::kAny, translate};

RankedTensorType tensorTypeFor(Type type) {
  auto tensor = isa<RankedTensorType>(type) ? cast<RankedTensorType>(type) : RankedTensorType::get({}, type);
  return tensor.getElementType().isIndex() ? tensor.clone(IntegerType::get(type.getContext(), 64)) : tensor;
}

Tensor conform(Node &node, Tensor result, RankedTensorType declared) {
  if (node.hasFailed() ||
      !node.require(result.rank() == declared.getRank() && result.element() == declared.getElementType(),
                    "the result has shape " + result.liveShape().text() + ", or another element type than it declares"))
    return {node, nullptr};
  LiveShape shape = result.liveShape();
  for (auto [extent, fixed] : llvm::zip_equal(shape, declared.getShape()))
    if (ShapedType::isStatic(fixed))
      node.requireEqual(std::exchange(extent, fixed), fixed);
  return result.broadcast(shape);
}

} // namespace tilewright::importer
