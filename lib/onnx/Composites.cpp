// A function of composites whose shapes have `?` goes the way of an ONNX graph, with a node for each op.

#include "lib/onnx/Composites.h"

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// The result's extents. Its `?` are those of the input in their order, or else the one that makes the sizes equal.
LiveShape reshapedExtents(Node &node, ArrayRef<int64_t> declared) {
  LiveShape from = node.input(0).liveShape(), to = declared, open;
  for (auto [extent, own] : llvm::zip_equal(from, tt::shapeOf(node.data().composite->getOperand(0))))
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
  Operation *op = node.data().composite;
  RankedTensorType type = tt::typeOf(op->getResult(0));
  Tensor result = build(node, op);
  if (node.hasFailed() ||
      !node.require(result.rank() == type.getRank() && result.element() == type.getElementType(),
                    "the result has shape " + result.liveShape().text() + ", or another element type than it declares"))
    return {};
  for (auto [axis, extent] : llvm::enumerate(type.getShape()))
    if (ShapedType::isStatic(extent))
      node.requireEqual(result.liveExtent(axis), extent);
  return result;
}

bool isTensorOfNumbers(Type type) {
  return isa<RankedTensorType>(type) && cast<RankedTensorType>(type).getElementType().isIntOrFloat();
}

/// Checks the number of operands and the kinds of attributes, on a copy without `?`. Its shapes mean nothing.
LogicalResult verifyForm(Operation *op) {
  auto fixed = [](Type type) {
    Shape shape(cast<RankedTensorType>(type).getShape());
    llvm::replace(shape, ShapedType::kDynamic, int64_t{1});
    return cast<RankedTensorType>(type).clone(shape);
  };
  Block scratch;
  Operation *copy = op->clone();
  scratch.push_back(copy);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(scratch.addArgument(fixed(operand.get().getType()), op->getLoc()));
  copy->getResult(0).setType(fixed(copy->getResult(0).getType()));
  std::optional<std::string> problem;
  {
    // Only the messages of the checks on form name the op.
    ScopedDiagnosticHandler handler(op->getContext(), [&](Diagnostic &diagnostic) {
      if (std::string text = diagnostic.str(); text.starts_with("'tt."))
        problem = text;
      return success();
    });
    (void)verify(copy);
  }
  return problem ? emitError(op->getLoc(), *problem) : success();
}

} // namespace

const Operator kCompositeOperator{"composite", 1, Operator::kAny, translate};

std::optional<Model> modelOf(func::FuncOp function) {
  Model model{.opset = 1};
  DenseMap<Value, std::string> names;
  for (BlockArgument argument : function.getArguments()) {
    Declaration &input = model.graph.inputs.emplace_back();
    names[argument] = input.name = tt::argumentNameOf(function, argument.getArgNumber());
    if (!isTensorOfNumbers(argument.getType()))
      continue;
    input.element = tt::elementTypeOf(argument);
    input.dimensions.emplace();
    for (int64_t extent : tt::shapeOf(argument))
      input.dimensions->push_back({extent});
  }
  for (Operation &op : function.front().without_terminator()) {
    bool isKnown = op.getNumResults() == 1 && op.getNumRegions() == 0 && isa<tt::Composite, arith::ConstantOp>(op) &&
                   isTensorOfNumbers(op.getResult(0).getType()) &&
                   llvm::all_of(op.getOperandTypes(), isTensorOfNumbers);
    if (!isKnown) {
      op.emitOpError("cannot be in a function whose shapes have ?; that takes tt's composites and arith.constant");
      return std::nullopt;
    }
    if (failed(isa<tt::Composite>(op) ? verifyForm(&op) : verify(&op)))
      return std::nullopt;
    std::string name = names[op.getResult(0)] = "%" + std::to_string(names.size());
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      model.graph.initializers.emplace_back(name, TensorData{constant.getValue(), tt::typeOf(constant)});
      continue;
    }
    auto named = op.getLoc()->findInstanceOf<NameLoc>();
    NodeData node{named ? named.getName().str() : tt::placeNameOf(op.getLoc()),
                  op.getName().getStringRef().str(),
                  {},
                  {name},
                  DictionaryAttr::get(op.getContext()),
                  {},
                  &op};
    for (Value operand : op.getOperands())
      node.inputs.push_back(names.lookup(operand));
    model.graph.nodes.push_back(std::move(node));
  }
  for (Value result : function.front().back().getOperands())
    model.graph.outputs.push_back({names.lookup(result)});
  return model;
}

} // namespace tilewright::importer
