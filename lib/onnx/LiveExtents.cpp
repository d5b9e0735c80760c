#include "lib/onnx/LiveExtents.h"

#include "lib/onnx/Padded.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Operators.h"
#include "tilewright/tt/Precision.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Type wordFor(Node &node, bool fits) { return node.builder().getIntegerType(fits ? 32 : 64); }

DictionaryAttr nameOfHidden(MLIRContext *context, size_t number) {
  Builder builder(context);
  return builder.getDictionaryAttr({{tt::kNameAttribute, builder.getStringAttr("tt.extent." + Twine(number))}});
}

} // namespace

Extent LiveAxis::extent() const {
  Extent product = 1;
  for (const LiveRun &run : runs)
    product = product * run.extent;
  return product;
}

int64_t LiveAxis::bound() const {
  return llvm::product_of(llvm::map_range(runs, [](const LiveRun &run) { return run.bound; }));
}

void LiveAxis::merge(const LiveAxis &inner) {
  for (const LiveRun &run : inner.runs) {
    if (run.extent.known() || *this == LiveAxis())
      runs.back() = {runs.back().extent * run.extent, runs.back().bound * run.bound};
    else
      runs.push_back(run);
  }
}

std::string mustBeFixed(StringRef operatorName, const Extent &extent) {
  return (operatorName + " needs a fixed extent here, but " + extent.text() + " varies; " +
          (extent.comesFromData() ? "pad the tensor to a fixed shape first" : "bind its dimensions with --dim NAME=N"))
      .str();
}

Extent LiveExtents::addDimension(const DimensionRange &range) {
  signature_.dimensions.push_back(range);
  return Extent::dimension(std::ssize(signature_.dimensions) - 1, range.name, {range.lowest, range.highest});
}

const Mark *LiveExtents::markOf(Value tensor) const {
  auto found = marks_.find(tensor);
  return found == marks_.end() ? nullptr : found->second.get();
}

Value LiveExtents::mark(OpBuilder &builder, Value padded, Mark mark) {
  if (llvm::none_of(mark.axes, std::mem_fn(&LiveAxis::varies)))
    return padded;
  Value marked = tt::ReshapeOp::create(builder, padded.getLoc(), padded.getType(), padded);
  marks_[marked] = std::make_unique<Mark>(std::move(mark));
  return marked;
}

bool LiveExtents::isHiddenInput(BlockArgument argument) const {
  return llvm::is_contained(llvm::make_second_range(hiddenInputs_), argument);
}

Tensor LiveExtents::scalarOf(Node &node, const Extent &extent, Type element) {
  // Following its own arithmetic would only lead back here.
  llvm::SaveAndRestore following(isFollowing_, true);
  if (extent.known())
    return node.vector(extent.constant()).reshape({}).cast(element);
  if (!extent.comesFromData() && extent.fitsWord()) {
    auto hidden = llvm::find_if(hiddenInputs_, [&](const auto &input) { return input.first == extent; });
    if (hidden == hiddenInputs_.end()) {
      Type type = RankedTensorType::get({}, node.builder().getI32Type());
      Location location = locationNamed(extent.text(), *type.getContext());
      hidden = hiddenInputs_.insert(hidden, {extent, function_.front().addArgument(type, location)});
    }
    return Tensor(node, hidden->second).cast(element);
  }
  Value &scalar = scalars_[{extent.hash(), node.builder().getBlock()}];
  if (!scalar)
    scalar = compute(node, extent).value();
  return Tensor(node, scalar).cast(element);
}

Tensor LiveExtents::compute(Node &node, const Extent &extent) {
  Type type = wordFor(node, extent.fitsWord());
  Tensor sum;
  for (const Extent::Term &term : extent.terms()) {
    Tensor product = term.coefficient == 1 ? Tensor() : scalarOf(node, term.coefficient, type);
    for (const auto &atom : term.atoms) {
      Tensor factor = extent == Extent(atom) ? compute(node, *atom).cast(type) : scalarOf(node, Extent(atom), type);
      product = product ? product * factor : factor;
    }
    sum = sum ? sum + product : product;
  }
  return extent.constant() == 0 ? sum : sum + scalarOf(node, extent.constant(), type);
}

Tensor LiveExtents::compute(Node &node, const Extent::Atom &atom) {
  if (atom.operation == ExtentFormula::Variable) {
    Tensor all(node, atom.tensor);
    return all.reshape(all.size()).at(0, atom.number);
  }
  bool divides = atom.operation == ExtentFormula::Divide;
  Extent limit = divides ? atom.second.atLeast(1) : atom.second;
  Type type = wordFor(node, atom.first.fitsWord() && limit.fitsWord());
  Tensor first = scalarOf(node, atom.first, type), second = scalarOf(node, limit, type);
  if (!divides)
    return first.apply(atom.operation == ExtentFormula::Min ? "min" : "max", {second});
  return (atom.first.lowest() < 0 ? first - first.apply("mod", {second}) : first) / second;
}

void LiveExtents::require(Node &node, const Extent &left, const Extent &right, bool isEquality) {
  Extent excess = left - right;
  if (node.hasFailed() || (excess.highest() <= 0 && (!isEquality || excess.lowest() >= 0)))
    return;
  std::string need = left.text() + (isEquality ? " to equal " : " to be at most ") + right.text();
  if (!node.require(excess.lowest() <= 0 && (!isEquality || excess.highest() >= 0),
                    node.data().operatorName + " needs " + need + kNeverSuits))
    return;
  if (!required_.insert(isEquality ? ~std::min(excess.hash(), (right - left).hash()) : excess.hash()).second)
    return;
  need = "node '" + node.data().name + "' needs " + need;
  // Only the device knows whether a branch or a loop's body runs.
  if (!isInRegion_ && !left.comesFromData() && !right.comesFromData()) {
    signature_.conditions.push_back({left.formula(), right.formula(), isEquality, need});
    return;
  }
  Type type = wordFor(node, left.fitsWord() && right.fitsWord());
  Tensor fails = scalarOf(node, left, type).apply(isEquality ? "ne" : "gt", {scalarOf(node, right, type)});
  check(node, fails.asWords() * 2, 1, need + ", but it is not");
}

void LiveExtents::check(Node &node, Tensor number, int64_t highest, const Twine &message) {
  if (Tensor checked = withFault(node.iota(highest + 1).gather(number, 0), message))
    checks_.push_back(checked.value());
}

LiveExtents::Checked LiveExtents::enterRegion() {
  return {std::exchange(checks_, {}), required_, bounded_, std::exchange(isInRegion_, true)};
}

void LiveExtents::leaveRegion(Checked outside) {
  checks_ = std::move(outside.results);
  required_ = std::move(outside.required);
  bounded_ = std::move(outside.bounded);
  isInRegion_ = outside.isInRegion;
}

Tensor LiveExtents::takeChecks(Node &node) {
  Tensor all;
  for (Value check : std::exchange(checks_, {}))
    all = all ? all | Tensor(node, check) : Tensor(node, check);
  return all;
}

std::optional<int64_t> LiveExtents::boundGivenTo(const Node &node, bool isNeeded) {
  std::optional<int64_t> named, general;
  for (const auto &[pattern, bound] : given_.bounds) {
    if (pattern.empty()) {
      general = bound;
    } else if (tt::matchesNode(pattern, node.data().name)) {
      named = bound;
      usedBounds_.insert(pattern);
    }
  }
  return named || !isNeeded ? named : general;
}

Extent LiveExtents::bounded(Node &node, const Extent &extent) {
  if (extent.known())
    return extent;
  require(node, 0, extent, /*isEquality=*/false);
  Extent count = extent.atLeast(0);
  if (auto earlier = bounded_.find(count.hash()); earlier != bounded_.end())
    return earlier->second;
  bool isNeeded = count.highest() >= INT32_MAX;
  std::optional<int64_t> bound = count.comesFromData() ? boundGivenTo(node, isNeeded) : std::nullopt;
  if (!bound || *bound >= count.highest()) {
    node.require(!isNeeded,
                 count.comesFromData()
                     ? "an extent of this node's result comes from data, and nothing bounds it; pass --bound '" +
                           node.data().name + "=N', with the largest that a call may need"
                     : "the extent " + count.text() + " is too large for any device");
    return node.hasFailed() ? 1 : count;
  }
  check(node, scalarOf(node, count.atMost(INT32_MAX), node.builder().getI32Type()), *bound,
        "an extent of {} exceeds the bound " + Twine(*bound) + " of node '" + node.data().name +
            "'; compile with a larger --bound");
  return bounded_[count.hash()] = count.atMost(*bound);
}

void LiveExtents::addWork(const LiveAxes &domain, bool isProduct) {
  Work &work = work_.emplace_back(Work{.isProduct = isProduct});
  for (const LiveAxis &axis : domain)
    work.domain.push_back((axis.extent().comesFromData() ? axis.bound() : axis.extent()).formula());
}

Value LiveExtents::addOutput(Node &node, Tensor output) {
  Padded padded(node, output);
  std::vector<ExtentFormula> &formulas = signature_.outputs.emplace_back();
  for (int64_t axis = 0; axis < padded.rank() && (output.varies() || !signature_.dimensions.empty()); ++axis) {
    padded.closeGaps(axis);
    Extent extent = padded.axes[axis].extent();
    if (extent.comesFromData() && !llvm::is_contained(hiddenOutputs_, extent))
      hiddenOutputs_.push_back(extent);
    int64_t variable =
        std::ssize(signature_.dimensions) + (llvm::find(hiddenOutputs_, extent) - hiddenOutputs_.begin());
    formulas.push_back(extent.comesFromData() ? ExtentFormula::variable(variable) : extent.formula());
  }
  return padded.data.value();
}

SmallVector<Value> LiveExtents::hiddenOutputs(Node &node) {
  SmallVector<Value> values;
  for (const Extent &extent : hiddenOutputs_)
    values.push_back(scalarOf(node, extent, node.builder().getI32Type()).value());
  if (Tensor all = takeChecks(node))
    values.push_back(all.value());
  signature_.hiddenOutputs = values.size();
  return values;
}

LogicalResult LiveExtents::finish(std::vector<std::vector<ExtentFormula>> inputs) {
  MLIRContext *context = function_.getContext();
  // Only the marks that are still read have outlived the dead ops.
  WalkResult walk = function_.walk([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      if (const Mark *mark = markOf(operand)) {
        std::vector<std::string> operators = tt::operatorsOf(op->getLoc());
        emitError(op->getLoc(), mustBeFixed(operators.empty() ? "this node" : operators[0],
                                            llvm::find_if(mark->axes, std::mem_fn(&LiveAxis::varies))->extent()));
        return WalkResult::interrupt();
      }
    }
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  for (const std::string &pattern : llvm::make_first_range(given_.bounds))
    if (!pattern.empty() && !usedBounds_.contains(pattern))
      emitWarning(function_.getLoc()) << "--bound: no node '" << pattern << "' takes an extent from data";

  SmallVector<DictionaryAttr> arguments, results;
  function_.getAllArgAttrs(arguments);
  function_.getAllResultAttrs(results);
  arguments.resize(inputs.size());
  for (const auto &[extent, argument] : hiddenInputs_) {
    if (argument.use_empty()) {
      function_.front().eraseArgument(argument.getArgNumber());
      continue;
    }
    arguments.push_back(nameOfHidden(context, signature_.hiddenInputs.size()));
    signature_.hiddenInputs.push_back(extent.formula());
  }
  for (size_t i = 0; i < signature_.hiddenOutputs; ++i)
    results[signature_.outputs.size() + i] = nameOfHidden(context, signature_.hiddenInputs.size() + i);
  function_.setType(FunctionType::get(context, function_.front().getArgumentTypes(), function_.getResultTypes()));
  function_.setAllArgAttrs(arguments);
  function_.setAllResultAttrs(results);
  signature_.inputs = std::move(inputs);
  if (!signature_.dimensions.empty() || signature_.hiddenOutputs > 0)
    signature_.writeTo(function_->getParentOfType<ModuleOp>());
  return success();
}

} // namespace tilewright::importer
