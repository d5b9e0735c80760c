#include "tools/tt-accuracy/Walk.h"

#include "tilewright/passes/Control.h"
#include "tools/tt-accuracy/Reference.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright::accuracy {
namespace {

/// So many kernels and outputs fit in any program.
constexpr size_t kNodesAtOnce = 32;
/// Each round is a call of its own, so no deadline would end an endless loop.
constexpr int kMostRounds = 2000;

/// One value, by the device and by the reference.
struct Pair {
  Tensor actual, expected;
};
using Pairs = std::vector<Pair>;

/// A few nodes as one program, which a loop runs many times.
struct Part {
  Program program;
  SmallVector<Value> operands, results;
  std::vector<Reference> references;
  /// The place of its first node's errors.
  size_t firstError = 0;
};

class Walk {
public:
  Walk(const Compilation &model, Runner &runner, Source &source, std::vector<NodeErrors> &errors)
      : model_(model), runner_(runner), source_(source), errors_(errors), variables_(model.entries[0].function()) {}

  /// Returns what the block's terminator hands on. A condition comes first.
  FailureOr<Pairs> run(Block &block, Pairs arguments) {
    // The counter of an scf.for comes before them, and is not used.
    ValueRange parameters = block.getArguments().take_back(arguments.size());
    bind(parameters, std::move(arguments));
    for (auto first = block.begin();; ++first) {
      auto end = std::find_if(first, std::prev(block.end()), [](Operation &op) { return isControlFlow(&op); });
      if (failed(runNodes(variables_.nodesAmong({first, end}))))
        return failure();
      if (!isControlFlow(&*end))
        return valuesOf(end->getOperands());
      FailureOr<Pairs> results = runControl(&*end);
      if (failed(results))
        return failure();
      bind(end->getResults(), std::move(*results));
      first = end;
    }
  }

private:
  void bind(ValueRange values, Pairs pairs) {
    for (auto [value, pair] : llvm::zip_equal(values, pairs))
      values_[value] = std::move(pair);
  }

  /// Also of constants, and of conditions.
  FailureOr<Pairs> valuesOf(ValueRange values) {
    Pairs pairs;
    for (Value value : values) {
      if (auto flag = value.getDefiningOp<tensor::ExtractOp>())
        value = flag.getTensor();
      if (!values_.contains(value)) {
        FailureOr<Tensor> constant = Reference::ofConstant(value);
        if (failed(constant))
          return failure();
        values_[value] = {*constant, *constant};
      }
      pairs.push_back(values_.at(value));
    }
    return pairs;
  }

  /// Removes the condition from the front.
  static bool takeCondition(Pairs &pairs) {
    bool holds = pairs.front().expected.bytes.front() != std::byte{0};
    pairs.erase(pairs.begin());
    return holds;
  }

  FailureOr<Pairs> runControl(Operation *op) {
    auto counted = dyn_cast<scf::ForOp>(op);
    FailureOr<Pairs> carried = valuesOf(counted ? counted.getInitArgs() : op->getOperands());
    if (failed(carried))
      return failure();
    if (isa<scf::IfOp>(op)) {
      Region &side = op->getRegion(takeCondition(*carried) ? 0 : 1);
      return side.empty() ? Pairs() : run(side.front(), {});
    }
    if (counted) {
      for (uint64_t left = counted.getStaticTripCount()->getZExtValue(); left > 0 && succeeded(carried); --left)
        carried = run(*counted.getBody(), std::move(*carried));
      return carried;
    }
    auto loop = cast<scf::WhileOp>(op);
    for (int round = 0; succeeded(carried); ++round) {
      if (round > kMostRounds)
        return emitError(op->getLoc()) << "the loop has not ended after " << kMostRounds << " rounds";
      carried = run(*loop.getBeforeBody(), std::move(*carried));
      if (failed(carried) || !takeCondition(*carried))
        break;
      carried = run(*loop.getAfterBody(), std::move(*carried));
    }
    return carried;
  }

  LogicalResult runNodes(ArrayRef<Node> nodes) {
    for (size_t first = 0; first < nodes.size(); first += kNodesAtOnce) {
      ArrayRef<Node> some = nodes.drop_front(first).take_front(kNodesAtOnce);
      Operation *start = some.front().ops.front();
      if (!parts_.contains(start) && failed(prepare(some)))
        return failure();
      if (failed(runPart(parts_.at(start), some)))
        return failure();
      if (!start->getParentOfType<LoopLikeOpInterface>())
        parts_.erase(start);
    }
    return success();
  }

  LogicalResult prepare(ArrayRef<Node> nodes) {
    Excerpt excerpt(nodes);
    Compilation alone{.state = model_.state};
    alone.entries.push_back({"main", model_.entries[0].path, std::move(excerpt.module)});
    FailureOr<Binary> binary = runner_.compile(std::move(alone));
    if (failed(binary))
      return failure();
    FailureOr<Program> program = runner_.load(*binary);
    if (failed(program))
      return failure();
    Part part{*program, excerpt.operands, excerpt.results, {}, errors_.size()};
    for (const Node &node : nodes) {
      FailureOr<Reference> reference = Reference::of(node);
      if (failed(reference))
        return failure();
      part.references.push_back(std::move(*reference));
      errors_.push_back({node.name});
    }
    parts_.emplace(nodes.front().ops.front(), std::move(part));
    return success();
  }

  LogicalResult runPart(const Part &part, ArrayRef<Node> nodes) {
    std::string what = "the nodes from '" + nodes.front().name + "' on";
    auto operands = llvm::map_to_vector<0>(part.operands, [&](Value operand) { return values_.at(operand).actual; });
    FailureOr<std::vector<Tensor>> results = runner_.call(part.program, operands, what);
    if (failed(results))
      return failure();
    for (auto [value, tensor] : llvm::zip_equal(part.results, *results))
      values_[value].actual = std::move(tensor);
    source_.progress().show("computing the reference for " + what);
    for (auto [number, node, reference] : llvm::enumerate(nodes, part.references))
      if (failed(compare(node, reference, errors_[part.firstError + number])))
        return failure();
    return success();
  }

  LogicalResult compare(const Node &node, const Reference &reference, NodeErrors &errors) {
    auto evaluateOn = [&](Tensor Pair::*side) {
      return reference.evaluate(
          llvm::map_to_vector(node.operands, [&](Value operand) { return &(values_.at(operand).*side); }));
    };
    FailureOr<std::vector<Tensor>> own = evaluateOn(&Pair::actual);
    if (failed(own))
      return failure();
    FailureOr<std::vector<Tensor>> total = evaluateOn(&Pair::expected);
    if (failed(total))
      return failure();
    for (auto [value, ownResult, totalResult] : llvm::zip_equal(node.results, *own, *total)) {
      Pair &pair = values_[value];
      errors.own.add(pair.actual, ownResult);
      errors.total.add(pair.actual, pair.expected = std::move(totalResult));
    }
    for (Value operand : node.operands)
      if (isLastReader(node, operand))
        values_.erase(operand);
    return success();
  }

  /// What a loop's body takes from outside is needed in each round.
  static bool isLastReader(const Node &node, Value operand) {
    Operation *last = node.ops.back();
    Block *block = last->getBlock();
    return operand.getParentBlock() == block && llvm::none_of(operand.getUsers(), [&](Operation *user) {
             return isa<tensor::ExtractOp>(user) || last->isBeforeInBlock(block->findAncestorOpInBlock(*user));
           });
  }

  const Compilation &model_;
  Runner &runner_;
  Source &source_;
  std::vector<NodeErrors> &errors_;
  Variables variables_;
  /// Those that are still needed.
  DenseMap<Value, Pair> values_;
  /// By their first ops.
  std::map<Operation *, Part> parts_;
};

} // namespace

FailureOr<std::vector<Tensor>> compareNodes(const Compilation &model, std::span<const Tensor> inputs, Runner &runner,
                                            Source &source, std::vector<NodeErrors> &errors) {
  Pairs arguments;
  for (const Tensor &input : inputs)
    arguments.push_back({input, input});
  FailureOr<Pairs> results =
      Walk(model, runner, source, errors).run(model.entries[0].function().front(), std::move(arguments));
  if (failed(results))
    return failure();
  std::vector<Tensor> expected;
  for (Pair &result : *results)
    expected.push_back(std::move(result.expected));
  return expected;
}

} // namespace tilewright::accuracy
