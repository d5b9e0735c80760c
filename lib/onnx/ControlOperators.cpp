// Branches, which are inlined, and loops, which are unrolled.

#include "lib/onnx/Node.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor asCondition(Node &node, Value condition) {
  Tensor x = node.asTensor(condition);
  node.require(x.size() == 1 && x.element().isInteger(1), "the condition must be one boolean");
  return x.reshape({});
}

bool isTrue(Node &node, Value condition) {
  Tensor known = node.requireConstant(asCondition(node, condition), "the condition");
  return known && tt::ConstantData::of(underlyingConstant(known.value()))->bitsAt(0);
}

Tensor setOutputs(Node &node, ArrayRef<Value> values) {
  for (auto [i, value] : llvm::enumerate(values))
    node.setOutput(i, {node, value});
  return {node, values.front()};
}

/// Inlines a branch that is computed even when `isTaken` is false. Its indices are then 0, so that they fail no call.
SmallVector<Value> speculate(Node &node, const Graph &branch, Tensor isTaken) {
  Operation *before = &node.builder().getBlock()->back();
  SmallVector<Value> results = node.inlineGraph(branch, {});
  OpBuilder::InsertionGuard guard(node.builder());
  for (Operation *op = before->getNextNode(); op && !node.hasFailed(); op = op->getNextNode())
    if (isa<tt::GatherOp, tt::GatherNdOp, tt::ScatterOp>(op) && !underlyingConstant(op->getOperand(1))) {
      node.builder().setInsertionPoint(op);
      if (Tensor indices = isTaken.select({node, op->getOperand(1)}, 0))
        op->setOperand(1, indices.value());
    }
  return results;
}

Tensor branch(Node &node) {
  size_t outputs = node.data().outputs.size();
  Tensor condition = asCondition(node, node.anyInput(0));
  const Graph *ifTrue = node.branch("then_branch", 0, outputs), *ifFalse = node.branch("else_branch", 0, outputs);
  if (node.hasFailed())
    return {};
  if (Tensor known = node.fold(condition))
    return setOutputs(node, node.inlineGraph(isTrue(node, known.value()) ? *ifTrue : *ifFalse, {}));
  Tensor opposite = condition.apply("not");
  SmallVector<Value> results = speculate(node, *ifTrue, condition), others = speculate(node, *ifFalse, opposite);
  for (auto [result, other] : llvm::zip_equal(results, others))
    if (!node.hasFailed() &&
        node.require(result.getType() == other.getType(),
                     "the condition depends on an input, so both branches must give the same shapes and types"))
      result = condition.select(node.asTensor(result), node.asTensor(other)).value();
  return setOutputs(node, results);
}

/// The values that a loop carries from step to step, and those that it collects.
struct Iteration {
  void advance(Node &node, ArrayRef<Value> results) {
    llvm::copy(results.take_front(carried.size()), carried.begin());
    collected.resize(results.size() - carried.size());
    for (auto [steps, result] : llvm::zip_equal(collected, results.drop_front(carried.size())))
      steps.push_back(node.asTensor(result));
  }

  SmallVector<Value> carried;
  SmallVector<SmallVector<Tensor>, 1> collected;
};

Tensor loop(Node &node) {
  Iteration state;
  size_t outputs = node.data().outputs.size();
  for (size_t i = 2; i < node.data().inputs.size(); ++i)
    state.carried.push_back(node.anyInput(i));
  node.require(state.carried.size() <= outputs, "Loop needs an output for each value that it carries");
  const Graph *body = node.branch("body", 2 + state.carried.size(), 1 + outputs);
  int64_t count = node.hasInput(0) ? node.constantInteger(0) : INT64_MAX;
  Value condition = node.hasInput(1) ? node.anyInput(1) : node.constant({}, node.builder().getI1Type(), 1).value();
  for (int64_t step = 0; step < count && isTrue(node, condition) && node.checkSteps(step + 1); ++step) {
    SmallVector<Value> arguments{node.vector(step).reshape({}).value(), condition};
    arguments.append(state.carried);
    SmallVector<Value> results = node.inlineGraph(*body, arguments);
    condition = results.front();
    state.advance(node, ArrayRef(results).drop_front());
  }
  if (!node.require(state.carried.size() + state.collected.size() == outputs,
                    "a loop of no steps cannot collect results"))
    return {};
  for (ArrayRef<Tensor> steps : state.collected)
    state.carried.push_back(node.stack(steps, 0).value());
  return setOutputs(node, state.carried);
}

/// The last `scanned` of the inputs are read a slice at a time.
SmallVector<Value> scanOnce(Node &node, const Graph &body, ArrayRef<Tensor> inputs, size_t scanned) {
  Iteration state{llvm::map_to_vector(inputs.drop_back(scanned), [](Tensor x) { return x.value(); })};
  size_t collected = body.outputs.size() - state.carried.size();
  auto setting = [&](StringRef name, size_t count) {
    Shape values = node.integers(name, Shape(count, 0));
    node.require(values.size() == count, name + " must have " + Twine(count) + " entries");
    values.resize(count);
    return values;
  };
  Shape axes = setting("scan_input_axes", scanned), resultAxes = setting("scan_output_axes", collected);
  Shape backward = setting(node.opset() < 9 ? "directions" : "scan_input_directions", scanned);
  Shape prepends = setting("scan_output_directions", collected);
  inputs = inputs.take_back(scanned);
  int64_t count = inputs[0].extent(axes[0]);
  node.require(count > 0, "Scan needs at least one step");
  for (int64_t step = 0; step < count && node.checkSteps(count); ++step) {
    SmallVector<Value> arguments = state.carried;
    for (auto [x, axis, isBackward] : llvm::zip_equal(inputs, axes, backward)) {
      node.require(x.extent(axis) == count, "the scanned inputs differ in length");
      arguments.push_back(x.at(axis, isBackward ? count - 1 - step : step).value());
    }
    state.advance(node, node.inlineGraph(body, arguments));
  }
  for (auto [steps, axis, isBackward] : llvm::zip(state.collected, resultAxes, prepends)) {
    if (isBackward)
      std::ranges::reverse(steps);
    state.carried.push_back(node.stack(steps, axis).value());
  }
  state.carried.resize(body.outputs.size());
  return state.carried;
}

Tensor scan(Node &node) {
  bool hasBatch = node.opset() < 9;
  node.require(!hasBatch || !node.hasInput(0), "sequence_lens is not supported");
  SmallVector<Tensor> inputs = node.inputs();
  size_t scanned = node.integer("num_scan_inputs"), outputs = node.data().outputs.size();
  node.require(scanned > 0 && scanned <= inputs.size() && inputs.size() - scanned <= outputs,
               "num_scan_inputs does not suit the inputs and outputs");
  const Graph *body = node.branch("body", inputs.size(), outputs);
  if (!body)
    return {};
  if (!hasBatch)
    return setOutputs(node, scanOnce(node, *body, inputs, scanned));
  Iteration batch;
  int64_t size = inputs[0].extent(0);
  node.require(size > 0, "the batch is empty");
  for (int64_t i = 0; i < size && node.checkSteps(size); ++i)
    batch.advance(node,
                  scanOnce(node, *body, llvm::map_to_vector(inputs, [&](Tensor x) { return x.at(0, i); }), scanned));
  if (node.hasFailed())
    return {};
  return setOutputs(
      node, llvm::map_to_vector(batch.collected, [&](ArrayRef<Tensor> all) { return node.stack(all, 0).value(); }));
}

const Operator kControlOperators[] = {
    {"If", 1, 1, branch},
    {"Loop", 0, Operator::kAny, loop},
    {"Scan", 0, Operator::kAny, scan},
};

} // namespace

ArrayRef<Operator> controlOperators() { return kControlOperators; }

} // namespace tilewright::importer
