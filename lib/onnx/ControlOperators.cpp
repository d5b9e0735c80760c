// If, Loop and Scan. A branch whose condition is a constant is inlined.

#include "lib/onnx/Loops.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor asCondition(Node &node, Value condition) {
  Tensor x = node.asTensor(condition);
  node.require(x.size() == 1 && x.element().isInteger(1), "the condition must be one boolean");
  return x.reshape({});
}

Tensor setOutputs(Node &node, ArrayRef<Value> values) {
  if (node.hasFailed())
    return {};
  for (auto [i, value] : llvm::enumerate(values))
    node.setOutput(i, {node, value});
  return {node, values.front()};
}

Tensor branch(Node &node) {
  size_t outputs = node.data().outputs.size();
  Tensor condition = asCondition(node, node.anyInput(0));
  const Graph *ifTrue = node.branch("then_branch", 0, outputs), *ifFalse = node.branch("else_branch", 0, outputs);
  if (node.hasFailed())
    return {};
  return setOutputs(node, branchOn(
                              node, condition, [&] { return node.inlineGraph(*ifTrue, {}); },
                              [&] { return node.inlineGraph(*ifFalse, {}); }));
}

/// A body gives so many values that are `carried`, and then those that are collected.
Loop::Outcome outcomeOf(Node &node, ArrayRef<Value> results, size_t carried) {
  return {Values(results.take_front(carried)),
          llvm::map_to_vector(results.drop_front(carried), [&](Value result) { return node.asTensor(result); })};
}

Tensor loop(Node &node) {
  Loop loop{node.hasInput(0) ? node.extent(0) : INT32_MAX,
            node.hasInput(1) ? asCondition(node, node.anyInput(1)) : Tensor()};
  size_t outputs = node.data().outputs.size();
  for (size_t i = 2; i < node.data().inputs.size(); ++i)
    loop.carried.push_back(node.anyInput(i));
  node.require(loop.carried.size() <= outputs, "Loop needs an output for each value that it carries");
  const Graph *body = node.branch("body", 2 + loop.carried.size(), 1 + outputs);
  if (!body)
    return {};
  loop.areReversed.resize(outputs - loop.carried.size());
  return setOutputs(node, loop.run(node, [&](const Step &step, ArrayRef<Value> carried) {
    // No step runs unless its condition holds.
    Values arguments{
        step.number.cast(node.builder().getI64Type()).value(),
        node.constant(node.hasInput(1) ? node.input(1).shape() : Shape(), node.builder().getI1Type(), 1).value()};
    llvm::append_range(arguments, carried);
    Values results = node.inlineGraph(*body, arguments);
    Loop::Outcome outcome = outcomeOf(node, ArrayRef(results).drop_front(), carried.size());
    outcome.goesOn = asCondition(node, results.front());
    return outcome;
  }));
}

/// The last `scanned` of the inputs are read a slice at a time.
Values scanOnce(Node &node, const Graph &body, ArrayRef<Tensor> inputs, size_t scanned) {
  size_t states = inputs.size() - scanned, collected = body.outputs.size() - states;
  auto setting = [&](StringRef name, size_t count) {
    Shape values = node.integers(name, Shape(count, 0));
    node.require(values.size() == count, name + " must have " + Twine(count) + " entries");
    values.resize(count);
    return values;
  };
  Shape axes = setting("scan_input_axes", scanned), resultAxes = setting("scan_output_axes", collected);
  Shape backward = setting(node.opset() < 9 ? "directions" : "scan_input_directions", scanned);
  Loop loop{inputs[states].liveExtent(axes[0]),
            {},
            llvm::map_to_vector(inputs.take_front(states), std::mem_fn(&Tensor::value)),
            llvm::map_to_vector(setting("scan_output_directions", collected), [](int64_t way) { return way != 0; })};
  inputs = inputs.take_back(scanned);
  node.require(loop.count.highest() > 0, "Scan needs at least one step");
  for (auto [x, axis] : llvm::zip_equal(inputs, axes))
    if (Extent length = x.liveExtent(axis); node.require(!length.known() || !loop.count.known() || length == loop.count,
                                                         "the scanned inputs differ in length"))
      node.requireEqual(length, loop.count);
  Values results = loop.run(node, [&](const Step &step, ArrayRef<Value> carried) {
    Values arguments(carried);
    for (auto [x, axis, isBackward] : llvm::zip_equal(inputs, axes, backward))
      arguments.push_back(step.pick(x, axis, isBackward != 0).value());
    return outcomeOf(node, node.inlineGraph(body, arguments), states);
  });
  results.resize(body.outputs.size());
  for (auto [result, axis] : llvm::zip_equal(llvm::drop_begin(results, states), resultAxes))
    if (!node.hasFailed())
      result = Tensor(node, result).moveLast(0).moveLastTo(axis).value();
  return results;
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
  Loop batch{.count = inputs[0].liveExtent(0), .areReversed = SmallVector<bool>(outputs)};
  node.require(batch.count.highest() > 0, "the batch is empty");
  return setOutputs(node, batch.run(node, [&](const Step &step, ArrayRef<Value>) {
    auto own = llvm::map_to_vector(inputs, [&](Tensor x) { return step.pick(x, 0); });
    return outcomeOf(node, scanOnce(node, *body, own, scanned), 0);
  }));
}

const Operator kControlOperators[] = {
    {"If", 1, 1, branch},
    {"Loop", 0, Operator::kAny, loop},
    {"Scan", 0, Operator::kAny, scan},
};

} // namespace

ArrayRef<Operator> controlOperators() { return kControlOperators; }

} // namespace tilewright::importer
