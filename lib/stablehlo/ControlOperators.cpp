// Branches and loops, and the few custom calls that compute nothing.

#include "lib/onnx/Loops.h"
#include "lib/stablehlo/Import.h"
#include "lib/stablehlo/Operators.h"

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

Tensor asScalar(Node &node, Tensor x, Type element) {
  node.require(x.rank() == 0 && x.element() == element, "a condition must be one boolean, and an index one i32");
  return x;
}

/// Takes the first region from `number` on whose condition holds, or else the last.
Values branch(Node &node, unsigned number, function_ref<Tensor(unsigned)> conditionOf) {
  auto take = [&] { return valuesOf(Body(node, number, 0, opOf(node)->getNumResults())({})); };
  if (number + 1 >= opOf(node)->getNumRegions() || node.hasFailed())
    return take();
  return branchOn(node, conditionOf(number), take, [&] { return branch(node, number + 1, conditionOf); });
}

Tensors branchOnIndex(Node &node) {
  // Each further case lies one branch deeper.
  constexpr unsigned kMostCases = 64;
  node.require(opOf(node)->getNumRegions() <= kMostCases, "there may be at most " + Twine(kMostCases) + " cases");
  Tensor index = asScalar(node, node.input(0), node.builder().getI32Type());
  return tensorsOf(node, branch(node, 0, [&](unsigned number) { return index == number; }));
}

Tensors branchOnBoolean(Node &node) {
  node.require(opOf(node)->getNumRegions() == 2, "there must be two regions");
  Tensor holds = asScalar(node, node.input(0), node.builder().getI1Type());
  return tensorsOf(node, branch(node, 0, [&](unsigned) { return holds; }));
}

std::optional<int64_t> integerOf(Value scalar) {
  Attribute value = scalar.getDefiningOp() ? constantOf(scalar.getDefiningOp()) : nullptr;
  auto elements = dyn_cast_if_present<DenseIntElementsAttr>(value);
  return elements && elements.size() == 1 && elements.getElementType().isSignlessInteger()
             ? elements.getSplatValue<APInt>().trySExtValue()
             : std::nullopt;
}

/// `stablehlo.while` has no count, no operands that stay and no collected results; loops that JAX writes have all
/// three.
class WhileLoop {
public:
  explicit WhileLoop(Node &node)
      : node_(node), firsts_(node.inputs()), test_(node, 0, firsts_.size(), 1),
        step_(node, 1, firsts_.size(), firsts_.size()) {}

  Tensors run() {
    if (node_.hasFailed())
      return {};
    body_ = &opOf(node_)->getRegion(1).front();
    findCounter();
    Loop loop{counter_ ? count_ : INT32_MAX, counter_ ? Tensor() : holds(firsts_)};
    for (auto [number, first] : llvm::enumerate(firsts_)) {
      if (number == counter_ || stays(number))
        continue;
      (isCollected(number) ? collected_ : carried_).push_back(number);
    }
    for (size_t number : carried_)
      loop.carried.push_back(firsts_[number].value());
    loop.areReversed.resize(collected_.size());
    Values lasts = loop.run(node_, [&](const Step &step, ArrayRef<Value> carried) { return takeStep(step, carried); });
    Tensors results = firsts_;
    for (auto [number, last] : llvm::zip(joined(carried_, collected_), lasts))
      results[number] = {node_, last};
    if (counter_)
      results[*counter_] = firsts_[*counter_] + static_cast<double>(count_);
    return results;
  }

private:
  Tensor holds(const Tensors &values) const { return asScalar(node_, test_(values)[0], node_.builder().getI1Type()); }
  Value nextOf(size_t number) const { return body_->back().getOperand(number); }
  bool stays(size_t number) const { return nextOf(number) == body_->getArgument(number); }

  /// One that rises by 1 from a constant, for as long as it is below another.
  void findCounter() {
    Block &test = opOf(node_)->getRegion(0).front();
    Operation *less = test.back().getOperand(0).getDefiningOp();
    if (!isOp(less, "compare") || less->getNumOperands() != 2 ||
        attributeOf(less, "comparison_direction") != node_.builder().getStringAttr("LT") ||
        !llvm::is_contained(test.getArguments(), less->getOperand(0)))
      return;
    unsigned number = cast<BlockArgument>(less->getOperand(0)).getArgNumber();
    Operation *sum = nextOf(number).getDefiningOp();
    std::optional<double> first = numberOf(node_, firsts_[number]);
    std::optional<int64_t> end = integerOf(less->getOperand(1));
    if (!first || !end || !llvm::isInt<31>(*end) || std::abs(*first) >= (1 << 30) || !isOp(sum, "add") ||
        sum->getNumOperands() != 2 || sum->getOperand(0) != body_->getArgument(number) ||
        integerOf(sum->getOperand(1)) != 1)
      return;
    counter_ = number;
    start_ = static_cast<int64_t>(*first);
    count_ = std::max<int64_t>(*end - start_, 0);
  }

  /// Whether `next` is `all` with the one slice at `position` replaced, and nothing else reads either.
  static bool fillsSlice(Value next, Value all, Value position, bool mayCall = true) {
    Operation *op = next.getDefiningOp();
    if (!op || !next.hasOneUse() || !all.hasOneUse() || op->getNumOperands() < 3 || op->getOperand(0) != all ||
        op->getOperand(2) != position)
      return false;
    if (auto call = dyn_cast<func::CallOp>(op); call && mayCall && call.getNumResults() == 1) {
      auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
      return !callee.isExternal() &&
             fillsSlice(callee.front().back().getOperand(0), callee.getArgument(0), callee.getArgument(2), false);
    }
    if (!isOp(op, "dynamic_update_slice"))
      return false;
    auto slice = dyn_cast<RankedTensorType>(op->getOperand(1).getType());
    return slice && slice.hasStaticShape() &&
           slice.getShape() == Integers(joined(Shape{1}, tt::shapeOf(all).drop_front()));
  }

  bool isCollected(size_t number) const {
    return counter_ && start_ == 0 && count_ > 0 && firsts_[number].rank() > 0 &&
           firsts_[number].liveExtent(0) == count_ &&
           body_->getArgument(number).getType() == firsts_[number].value().getType() &&
           fillsSlice(nextOf(number), body_->getArgument(number), body_->getArgument(*counter_));
  }

  Loop::Outcome takeStep(const Step &step, ArrayRef<Value> carried) const {
    Tensors values = firsts_;
    for (auto [number, value] : llvm::zip_equal(carried_, carried))
      values[number] = {node_, value};
    // Given a tensor of one slice to fill, the body gives just that slice.
    for (size_t number : collected_)
      values[number] = values[number].slice(0, 0, 1);
    if (counter_)
      values[*counter_] =
          (start_ ? step.number + static_cast<double>(start_) : step.number).cast(firsts_[*counter_].element());
    values = step_(values);
    Loop::Outcome outcome{.goesOn = counter_ ? Tensor() : holds(values)};
    for (size_t number : carried_)
      outcome.carried.push_back(values[number].value());
    for (size_t number : collected_)
      outcome.collected.push_back(values[number].at(0, 0));
    return outcome;
  }

  Node &node_;
  Tensors firsts_;
  Body test_, step_;
  Block *body_ = nullptr;
  std::optional<size_t> counter_;
  int64_t start_ = 0, count_ = 0;
  SmallVector<size_t> carried_, collected_;
};

Tensors callCustom(Node &node) {
  StringRef target = node.text("call_target_name");
  for (NamedAttribute attribute : node.data().attributes)
    node.ignore(attribute.getName().getValue());
  if (target == "Sharding")
    return node.inputs();
  if (target != "shape_assertion")
    return node.fail("the custom call '" + target + "' is not supported; a binary holds no code but the model's own");
  node.requireEqual(node.live().elementsOf(node, node.input(0)).product(), 1);
  return {};
}

const Translation kControlOperators[] = {
    {"case", 1, branchOnIndex},
    {"custom_call", Operator::kAny, callCustom},
    {"if", 1, branchOnBoolean},
    {"while", Operator::kAny, RESULT(WhileLoop(node).run())},
};

} // namespace

ArrayRef<Translation> controlOperators() { return kControlOperators; }

} // namespace tilewright::importer::hlo
