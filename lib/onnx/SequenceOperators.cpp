// Sequences of tensors, whose length is known at compile time. A sequence is an op that only lists its tensors, and
// that dies once they have been taken out again.

#include "lib/onnx/Node.h"
#include "mlir/IR/BuiltinOps.h"
#include "tilewright/tt/Composites.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

using Sequence = SmallVector<Tensor>;

/// Each change to a sequence copies its list.
constexpr int64_t kLongestSequence = 4096;

bool checkLength(Node &node, int64_t length) {
  return node.require(length <= kLongestSequence,
                      "a sequence may hold at most " + Twine(kLongestSequence) + " tensors");
}

/// Only to be returned as an output.
Tensor listed(Node &node, ArrayRef<Tensor> tensors) {
  if (!checkLength(node, tensors.size()))
    return {};
  OpBuilder &builder = node.builder();
  auto values = llvm::map_to_vector(tensors, [](Tensor x) { return x.value(); });
  return {
      node,
      UnrealizedConversionCastOp::create(builder, builder.getUnknownLoc(), builder.getNoneType(), values).getResult(0)};
}

Sequence sequence(Node &node, size_t i = 0) {
  auto list = node.hasInput(i) ? node.anyInput(i).getDefiningOp<UnrealizedConversionCastOp>() : nullptr;
  if (!node.require(list, "input " + Twine(i) + " of " + node.data().operatorName + " must be a sequence"))
    return {};
  return llvm::map_to_vector(list.getInputs(), [&](Value value) { return Tensor(node, value); });
}

/// The position that input `i` gives, by default the last; an insertion has one `more` than there are tensors.
std::optional<int64_t> position(Node &node, size_t i, int64_t length, int64_t more = 0) {
  int64_t given = node.hasInput(i) ? node.constantInteger(i) : length + more - 1;
  if (!node.require(given >= -length && given < length + more,
                    "position " + Twine(given) + " is out of range for " + Twine(length) + " tensors"))
    return std::nullopt;
  return tt::fromFront(given, length);
}

Tensor pick(Node &node) {
  Sequence tensors = sequence(node);
  std::optional<int64_t> at = position(node, 1, tensors.size());
  return at ? tensors[*at] : Tensor();
}

Tensor insert(Node &node) {
  Sequence tensors = sequence(node);
  tensors.insert(tensors.begin() + position(node, 2, tensors.size(), 1).value_or(0), node.input(1));
  return listed(node, tensors);
}

Tensor erase(Node &node) {
  Sequence tensors = sequence(node);
  if (std::optional<int64_t> at = position(node, 1, tensors.size()))
    tensors.erase(tensors.begin() + *at);
  return listed(node, tensors);
}

Tensor empty(Node &node) {
  node.ignore({"dtype"});
  return listed(node, {});
}

Tensor splitToSequence(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.checkedAxis(node.integer("axis", 0)), extent = x.extent(axis);
  bool keepsAxis = node.flag("keepdims", true) || node.hasInput(1);
  Shape sizes;
  if (node.hasInput(1) && node.input(1).rank() > 0)
    sizes = node.constantIntegers(1);
  else if (int64_t size = node.hasInput(1) ? node.constantInteger(1) : 1;
           node.require(size > 0, "split must be positive") && checkLength(node, extent / size))
    for (int64_t left = extent; left > 0; left -= size)
      sizes.push_back(std::min(size, left));
  std::vector<Tensor> parts = x.split(axis, sizes);
  if (!keepsAxis)
    for (Tensor &part : parts)
      part = part.at(axis, 0);
  return listed(node, parts);
}

Tensor join(Node &node) {
  int64_t axis = node.integer("axis");
  return node.flag("new_axis") ? node.stack(sequence(node), axis) : node.concat(sequence(node), axis);
}

/// Inputs that are tensors go to every step whole.
Tensor map(Node &node) {
  size_t length = sequence(node).size(), inputs = node.data().inputs.size();
  SmallVector<Sequence, 1> results(node.data().outputs.size());
  const Graph *body = node.branch("body", inputs, results.size());
  SmallVector<Sequence, 1> sources;
  for (size_t i = 0; i < inputs && body; ++i) {
    bool isTensor = !node.hasInput(i) || isa<RankedTensorType>(node.anyInput(i).getType());
    sources.push_back(isTensor ? Sequence(length, node.input(i)) : sequence(node, i));
    node.require(sources.back().size() == length, "the sequences differ in length");
  }
  for (size_t step = 0; step < length && !node.hasFailed(); ++step) {
    auto arguments = llvm::map_to_vector(sources, [&](const Sequence &source) { return source[step].value(); });
    for (auto [result, value] : llvm::zip_equal(results, node.inlineGraph(*body, arguments)))
      result.push_back(node.asTensor(value));
  }
  for (size_t i = 1; i < results.size(); ++i)
    node.setOutput(i, listed(node, results[i]));
  return listed(node, results[0]);
}

const Operator kSequenceOperators[] = {
    {"ConcatFromSequence", 1, 1, join},
    {"SequenceAt", 2, 2, pick},
    {"SequenceConstruct", 1, Operator::kAny, TRANSLATION(listed(node, node.inputs()))},
    {"SequenceEmpty", 0, 0, empty},
    {"SequenceErase", 1, 2, erase},
    {"SequenceInsert", 2, 3, insert},
    {"SequenceLength", 1, 1, TRANSLATION(node.vector(std::ssize(sequence(node))).reshape({}))},
    {"SequenceMap", 1, Operator::kAny, map},
    {"SplitToSequence", 1, 2, splitToSequence},
};

} // namespace

ArrayRef<Operator> sequenceOperators() { return kSequenceOperators; }

} // namespace tilewright::importer
