#include "lib/linalg/OpenShapes.h"

#include "lib/onnx/Composites.h"
#include "lib/onnx/Loops.h"
#include "lib/onnx/Padded.h"
#include "tilewright/tt/Operators.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

using Tensors = SmallVector<Tensor>;

Tensors tensorsOf(Node &node, ArrayRef<Value> values) {
  return llvm::to_vector(llvm::map_range(values, [&](Value value) { return Tensor(node, value); }));
}

Extent extentFor(Node &node, OpFoldResult number) {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return *known;
  return node.live().elementsOf(node, inputFor(node, cast<Value>(number))).product();
}

LiveShape extentsFor(Node &node, ArrayRef<OpFoldResult> numbers) {
  return llvm::map_to_vector(numbers, [&](OpFoldResult number) { return extentFor(node, number); });
}

/// Of a result whose `?` are these operands.
LiveShape shapeWith(Node &node, ValueRange open) {
  Builder &builder = node.builder();
  return extentsFor(node, getMixedValues(tt::shapeOf(node.data().op->getResult(0)), open, builder));
}

/// The function of `tt.elementwise` for an op that may work out extents, which are never negative.
StringRef functionOnExtents(Operation *op) {
  bool onIndices = op->getNumOperands() > 0 && op->getOperands().back().getType().isIndex();
  if (auto comparison = dyn_cast<arith::CmpIOp>(op); comparison && onIndices) {
    StringRef relation = arith::stringifyCmpIPredicate(comparison.getPredicate());
    return relation.starts_with("u") ? "" : relation.take_back(2);
  }
  if (!isa<arith::ArithDialect>(op->getDialect()) || isa<TensorType>(op->getResultTypes()[0]) ||
      !(onIndices || op->getResultTypes()[0].isInteger(64) || isa<arith::SelectOp, arith::AndIOp, arith::OrIOp>(op)))
    return "";
  return llvm::StringSwitch<StringRef>(op->getName().stripDialect())
      .Case("addi", "add")
      .Case("subi", "sub")
      .Case("muli", "mul")
      .Case("divsi", "div")
      .Case("remsi", "rem")
      .Case("maxsi", "max")
      .Case("minsi", "min")
      .Case("divui", onIndices ? "div" : "")
      .Case("remui", onIndices ? "rem" : "")
      .Case("maxui", onIndices ? "max" : "")
      .Case("minui", onIndices ? "min" : "")
      .Case("andi", "and")
      .Case("ori", "or")
      .Case("select", "select")
      .Default("");
}

Tensor divideRounding(Node &node, bool roundsUp) {
  Tensor dividend = roundsUp ? node.input(0) + node.input(1) - 1 : node.input(0);
  return (dividend - dividend.apply("mod", {node.input(1)})) / node.input(1);
}

/// An op on scalars, or one that is element-wise or has no extent that varies, on the padded tensors.
Tensors copy(Node &node, Operation *op) {
  bool isElementwise = op->hasTrait<OpTrait::Elementwise>();
  std::vector<Padded> tensors;
  IRMapping operands;
  for (Value input : inputsOfLinalgNode(op)) {
    if (isa<TensorType>(input.getType()) && isElementwise)
      tensors.emplace_back(node, inputFor(node, input));
    else if (Tensor x = inputFor(node, input); x.varies())
      node.fail(node.data().operatorName + " needs fixed extents, but has " + x.liveShape().text());
    operands.map(input, operandFor(node, input));
  }
  LiveAxes axes = tensors.empty() ? LiveAxes() : tensors[0].axes;
  for (auto [axis, joint] : llvm::enumerate(axes)) {
    for (const Padded &x : tensors)
      joint = unite(node, joint, x.axes[axis]);
    for (Padded &x : tensors)
      x.align(axis, joint);
  }
  for (auto [input, x] : llvm::zip(
           llvm::make_filter_range(op->getOperands(), [](Value input) { return isa<TensorType>(input.getType()); }),
           tensors))
    operands.map(input, x.data.value());
  for (Type type : op->getResultTypes())
    node.require(!isa<TensorType>(type) ||
                     (tensorTypeFor(type) == type && (isElementwise || cast<TensorType>(type).hasStaticShape())),
                 node.data().operatorName + " cannot give a tensor with ? or of indices");
  if (node.hasFailed())
    return {};
  OpBuilder &builder = node.builder();
  Tensors results;
  for (Value result : builder.clone(*op, operands)->getResults()) {
    if (result.getType().isIndex())
      result = arith::IndexCastOp::create(builder, op->getLoc(), builder.getI64Type(), result);
    if (!isa<TensorType>(result.getType()))
      result = tensor::FromElementsOp::create(builder, op->getLoc(), tensorTypeFor(result.getType()), result);
    if (!tensors.empty())
      result.setType(tt::typeOf(result).clone(tensors[0].data.shape()));
    results.push_back(tensors.empty() ? Tensor(node, result) : Padded(node, {node, result}, axes).marked());
  }
  return results;
}

Tensor extractElement(Node &node) {
  Tensor x = node.input(0);
  for (Tensor index : node.inputs(1))
    x = x.gather(index, 0);
  return x;
}

Tensor collapse(Node &node, tensor::CollapseShapeOp op) {
  LiveShape from = node.input(0).liveShape(), to;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    to.push_back(from.product(group.front(), group.back() + 1));
  return node.input(0).reshape(to);
}

std::optional<Shape> stridesOf(Node &node, OffsetSizeAndStrideOpInterface slice) {
  std::optional<Shape> strides = extentsFor(node, slice.getMixedStrides()).known();
  bool suit = strides && llvm::all_of(*strides, [](int64_t stride) { return stride > 0 && stride <= INT32_MAX; });
  return node.require(suit, "the strides must be positive constants") ? strides : std::nullopt;
}

/// A slice must lie within its tensor.
void checkSlice(Node &node, const Extent &start, const Extent &size, int64_t stride, const Extent &extent) {
  node.requireAtMost(0, start);
  node.requireAtMost(start + (size - 1) * stride + 1, extent);
}

Tensor extractSlice(Node &node, tensor::ExtractSliceOp op) {
  Tensor x = node.input(0);
  std::optional<Shape> strides = stridesOf(node, op);
  if (!strides)
    return {};
  LiveShape kept;
  for (auto [axis, start, size, stride] :
       llvm::enumerate(extentsFor(node, op.getMixedOffsets()), extentsFor(node, op.getMixedSizes()), *strides)) {
    checkSlice(node, start, size, stride, x.liveExtent(axis));
    x = x.slice(axis, start, size.known() ? size : size.atMost(x.liveExtent(axis).highest()), stride);
    if (!op.getDroppedDims().test(axis))
      kept.push_back(x.liveExtent(axis));
  }
  return x.reshape(kept);
}

/// `outer` with `inner` written over it. Each place works out which element lands on it.
Tensor insert(Node &node, Tensor inner, Tensor outer, const LiveShape &starts, Integers strides) {
  Tensor isInside;
  for (auto [axis, start, stride] : llvm::enumerate(starts, strides)) {
    Extent size = inner.liveExtent(axis), extent = outer.liveExtent(axis);
    checkSlice(node, start, size, stride, extent);
    if (size == extent)
      continue;
    Tensor distances = node.iota(extent) - start, nearest = (distances / stride).clamp(0, (size - 1).atLeast(0));
    Tensor line = ((nearest * stride == distances) & (nearest < size)).along(axis, outer.rank());
    isInside = isInside ? isInside & line : line;
    inner = stride == 1 ? inner.padAxis(axis, start, extent - size - start)
                        : inner.padAxis(axis, 0, 1).gather(nearest, axis);
  }
  return isInside ? isInside.select(inner, outer) : inner;
}

Tensor insertSlice(Node &node, tensor::InsertSliceOp op) {
  std::optional<Shape> strides = stridesOf(node, op);
  return strides ? insert(node, node.input(0).reshape(extentsFor(node, op.getMixedSizes())), node.input(1),
                          extentsFor(node, op.getMixedOffsets()), *strides)
                 : Tensor();
}

Tensor pad(Node &node, tensor::PadOp op) {
  Value fill = op.getConstantPaddingValue();
  if (!node.require(fill && !op.getRegion().isAncestor(fill.getParentRegion()),
                    "the padding must be one value throughout"))
    return {};
  Tensor x = node.input(0);
  LiveShape low = extentsFor(node, op.getMixedLowPad()), shape = x.liveShape();
  for (auto [extent, before, after] : llvm::zip_equal(shape, low, extentsFor(node, op.getMixedHighPad())))
    extent = extent + before + after;
  return insert(node, x, inputFor(node, fill).broadcast(shape), low, Shape(x.rank(), 1));
}

Tensors branch(Node &node, scf::IfOp op) {
  size_t results = op.getNumResults();
  auto side = [&](unsigned number) {
    const Graph *graph = node.branch(regionName(number), 0, results);
    return graph ? node.inlineGraph(*graph, {}) : Values(results);
  };
  // TOSA's element-wise ops test whether each `?` is 1. Here only an extent that is always 1 broadcasts.
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  std::vector<std::string> origins = tt::operatorsOf(op.getLoc());
  if (test && test.getLhs().getType().isIndex() && !origins.empty() && origins[0].starts_with("tosa.") &&
      !node.fold(node.input(0)))
    return tensorsOf(node, side(1));
  return tensorsOf(node, branchOn(node, node.input(0), [&] { return side(0); }, [&] { return side(1); }));
}

Tensors loopWhile(Node &node, scf::WhileOp op) {
  const Graph *test = node.branch(regionName(0), op.getNumOperands(), 1 + op.getNumResults());
  const Graph *body = node.branch(regionName(1), op.getNumResults(), op.getNumOperands());
  auto outcomeOf = [&](ArrayRef<Value> values) {
    Values tested = node.inlineGraph(*test, values);
    return Loop::Outcome{.carried = Values(llvm::drop_begin(tested)), .goesOn = {node, tested[0]}};
  };
  Loop::Outcome first = outcomeOf(llvm::map_to_vector(node.inputs(), std::mem_fn(&Tensor::value)));
  return tensorsOf(node,
                   Loop{INT32_MAX, first.goesOn, first.carried}.run(node, [&](const Step &, ArrayRef<Value> carried) {
                     return outcomeOf(node.inlineGraph(*body, carried));
                   }));
}

Tensor translateTensorOp(Node &node, Operation *op) {
  RankedTensorType type = tensorTypeFor(op->getResultTypes()[0]);
  Type element = type.getElementType();
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case(
          [&](tensor::EmptyOp) { return node.constant({}, element, 0).broadcast(shapeWith(node, op->getOperands())); })
      .Case([&](tensor::SplatOp splat) { return node.input(0).broadcast(shapeWith(node, splat.getDynamicSizes())); })
      .Case([&](tensor::DimOp) {
        return node.live().tensorOf(node, node.input(0).liveExtent(node.constantInteger(1)), {}, element);
      })
      .Case<tensor::CastOp, arith::IndexCastOp>([&](auto) { return node.input(0).cast(element); })
      .Case([&](tensor::CollapseShapeOp merge) { return collapse(node, merge); })
      .Case([&](tensor::ExpandShapeOp split) {
        return node.input(0).reshape(extentsFor(node, split.getMixedOutputShape()));
      })
      .Case([&](tensor::ReshapeOp) { return node.input(0).reshape(node.extents(1)); })
      .Case([&](tensor::FromElementsOp) { return node.stack(node.inputs(), 0).reshape(type.getShape()); })
      .Case([&](tensor::ConcatOp concat) { return node.concat(node.inputs(), static_cast<int64_t>(concat.getDim())); })
      .Case([&](tensor::ExtractOp) { return extractElement(node); })
      .Case([&](tensor::ExtractSliceOp slice) { return extractSlice(node, slice); })
      .Case([&](tensor::InsertSliceOp slice) { return insertSlice(node, slice); })
      .Case([&](tensor::InsertOp one) {
        Shape ones(type.getRank(), 1);
        return insert(node, node.input(0).reshape(ones), node.input(1),
                      extentsFor(node, getAsOpFoldResult(one.getIndices())), ones);
      })
      .Case([&](tensor::PadOp padding) { return pad(node, padding); })
      .Case([&](linalg::SoftmaxOp softmax) {
        return node.input(0).softmax(static_cast<int64_t>(softmax.getDimension()));
      })
      .Default(Tensor());
}

Tensors resultsOf(Node &node, Operation *op) {
  if (auto choice = dyn_cast<scf::IfOp>(op))
    return branch(node, choice);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return loopWhile(node, loop);
  if (isa<linalg::GenericOp>(op))
    return padLoops(node);
  if (StringRef function = functionOnExtents(op); !function.empty())
    return {node.make("elementwise", node.inputs(), {{"function", function}})};
  if (APInt divisor; isa<arith::FloorDivSIOp, arith::CeilDivSIOp>(op) && !isa<TensorType>(op->getResultTypes()[0]) &&
                     matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) && divisor.isStrictlyPositive())
    return {divideRounding(node, isa<arith::CeilDivSIOp>(op))};
  Tensor result = translateTensorOp(node, op);
  return result || node.hasFailed() ? Tensors{result} : copy(node, op);
}

Tensor translate(Node &node) {
  Operation *op = node.data().op;
  // Where extents must be equal, the ops that read them check that.
  if (op->getNumResults() == 0)
    return isa<cf::AssertOp, scf::IfOp>(op) ? Tensor() : node.fail(node.data().operatorName + " is not supported");
  Tensors results = resultsOf(node, op);
  if (node.hasFailed())
    return {};
  for (auto [number, result, type] : llvm::enumerate(results, op->getResultTypes()))
    node.setOutput(number, result = conform(node, result, tensorTypeFor(type)));
  return results.front();
}

} // namespace

const Operator kLinalgOperator{"the op", 0, Operator::kAny, translate};

SmallVector<Value> inputsOfLinalgNode(Operation *op) {
  SetVector<Value> read;
  if (!isa<scf::IfOp, scf::WhileOp>(op))
    getUsedValuesDefinedAbove(op->getRegions(), read);
  SmallVector<Value> inputs(op->getOperands());
  llvm::append_range(inputs, read);
  return inputs;
}

Tensor inputFor(Node &node, Value original) {
  SmallVector<Value> inputs = inputsOfLinalgNode(node.data().op);
  return node.input(llvm::find(inputs, original) - inputs.begin());
}

Value operandFor(Node &node, Value original) {
  Padded padded(node, inputFor(node, original));
  for (int64_t axis : padded.varyingAxes())
    padded.closeGaps(axis);
  if (node.hasFailed() || isa<TensorType>(original.getType()))
    return padded.data.value();
  OpBuilder &builder = node.builder();
  if (auto constant = original.getDefiningOp<arith::ConstantOp>())
    return builder.clone(*constant)->getResult(0);
  Value scalar = tensor::ExtractOp::create(builder, original.getLoc(), padded.data.value(), ValueRange());
  return original.getType().isIndex()
             ? arith::IndexCastOp::create(builder, original.getLoc(), original.getType(), scalar)
             : scalar;
}

} // namespace tilewright::importer
