#include "tools/tt-accuracy/Comparison.h"

#include "tilewright/runtime/Device.h"
#include "tools/common/TensorFiles.h"
#include "tools/tt-accuracy/Reference.h"

using namespace mlir;

namespace tilewright::accuracy {
namespace {

/// So many kernels and outputs fit in any program.
constexpr size_t kNodesAtOnce = 32;

class Comparison {
public:
  Comparison(const Options &options, const Compilation &model, Source &source)
      : options_(options), model_(model), function_(model.entries[0].function()), source_(source) {}

  FailureOr<Findings> run() {
    FailureOr<Binary> whole = compile(model_.entries[0].module.get().clone());
    if (failed(whole) || failed(readInputs(whole->inputs)))
      return failure();
    FailureOr<std::vector<Tensor>> outputs = call(*whole, llvm::to_vector_of<Value>(function_.getArguments()));
    if (failed(outputs) || failed(findNonFinite()) || failed(compareNodes()))
      return failure();
    for (auto [binding, tensor, value] : llvm::zip_equal(whole->outputs, *outputs, returned()))
      if (auto known = expected_.find(value); known != expected_.end())
        findings_.outputs.emplace_back(binding.name, Error()).second.add(tensor, known->second);
    return findings_;
  }

private:
  OperandRange returned() { return function_.front().getTerminator()->getOperands(); }

  FailureOr<Binary> compile(OwningOpRef<ModuleOp> module) {
    Compilation part{.state = model_.state};
    part.entries.push_back({"main", model_.entries[0].path, std::move(module)});
    TimingScope untimed;
    FailureOr<std::vector<Binary>> binaries = compileBinaries(part, source_, untimed);
    if (failed(binaries))
      return failure();
    return std::move(binaries->front());
  }

  LogicalResult readInputs(std::span<const Binding> bindings) {
    absl::StatusOr<Paths> paths = assignInputs(options_.inputs, bindings);
    if (failed(source_.check(paths.status())))
      return failure();
    std::set<std::string> read = source_.files();
    for (auto [binding, path, argument] : llvm::zip_equal(bindings, *paths, function_.getArguments())) {
      absl::StatusOr<Tensor> tensor = path ? readInput(*path, binding) : missingInput(binding);
      if (failed(source_.check(tensor.status())))
        return failure();
      actual_[argument] = expected_[argument] = *tensor;
      read.insert(*path);
    }
    if (llvm::any_of(read, [&](const std::string &path) { return isSameFile(options_.report, path); }))
      return source_.fail(options_.report + ": writing it would overwrite an input");
    return success();
  }

  FailureOr<std::vector<Tensor>> call(const Binary &binary, ArrayRef<Value> operands) {
    source_.progress().show("running " + position_ + " on " + options_.device);
    if (!device_) {
      absl::StatusOr<Device> opened = Device::open(options_.device, {.target = binary.machine()});
      if (failed(source_.check(opened.status())))
        return failure();
      device_ = *opened;
    }
    std::vector<Tensor> inputs;
    for (Value operand : operands)
      inputs.push_back(actual_.at(operand));
    absl::StatusOr<Program> program = device_->load(binary);
    absl::StatusOr<CallResult> result = program.ok() ? device_->call(*program, inputs) : program.status();
    if (failed(source_.check(result.status())))
      return failure();
    return std::move(result->outputs);
  }

  LogicalResult findNonFinite() {
    const Entry &entry = model_.entries[0];
    std::optional<WeightPool> alone;
    TimingScope untimed;
    std::optional<Probe> probe = compileProbe(entry.clone(), model_.state, alone, source_, untimed);
    if (!probe)
      return success();
    position_ = "the probe";
    FailureOr<std::vector<Tensor>> seen = call(probe->binary, llvm::to_vector_of<Value>(function_.getArguments()));
    if (succeeded(seen))
      findings_.sightings = describeSightings(probe->lookouts, seen->front().bytes);
    return seen;
  }

  LogicalResult compareNodes() {
    std::vector<Node> nodes = listNodes(function_);
    for (const Node &node : nodes)
      for (Value operand : node.operands)
        ++readersLeft_[operand];
    for (Value output : returned())
      ++readersLeft_[output];
    for (size_t first = 0; first < nodes.size(); first += kNodesAtOnce) {
      ArrayRef<Node> some = ArrayRef(nodes).drop_front(first).take_front(kNodesAtOnce);
      position_ =
          ("nodes " + Twine(first + 1) + " to " + Twine(first + some.size()) + " of " + Twine(nodes.size())).str();
      Excerpt excerpt(some);
      FailureOr<Binary> binary = compile(std::move(excerpt.module));
      if (failed(binary))
        return failure();
      FailureOr<std::vector<Tensor>> results = call(*binary, excerpt.operands);
      if (failed(results))
        return failure();
      for (auto [value, tensor] : llvm::zip_equal(excerpt.results, *results))
        actual_[value] = std::move(tensor);
      source_.progress().show("computing the reference for " + position_);
      if (!llvm::all_of(some, [&](const Node &node) { return succeeded(compare(node)); }))
        return failure();
    }
    return success();
  }

  LogicalResult compare(const Node &node) {
    FailureOr<Reference> reference = Reference::of(node);
    if (failed(reference))
      return failure();
    auto evaluateOn = [&](const DenseMap<Value, Tensor> &values) {
      return reference->evaluate(
          llvm::map_to_vector(node.operands, [&](Value operand) { return &values.at(operand); }));
    };
    auto own = evaluateOn(actual_);
    if (failed(own))
      return failure();
    auto total = evaluateOn(expected_);
    if (failed(total))
      return failure();
    NodeErrors &errors = findings_.nodes.emplace_back(NodeErrors{node.name});
    for (auto [value, ownBytes, totalBytes] : llvm::zip_equal(node.results, *own, *total)) {
      const Tensor &actual = actual_.at(value);
      errors.own.add(actual, {actual.type, actual.shape, std::move(ownBytes)});
      errors.total.add(actual, expected_[value] = {actual.type, actual.shape, std::move(totalBytes)});
    }
    for (Value operand : node.operands) {
      if (--readersLeft_[operand] == 0) {
        actual_.erase(operand);
        expected_.erase(operand);
      }
    }
    return success();
  }

  const Options &options_;
  const Compilation &model_;
  func::FuncOp function_;
  Source &source_;
  std::optional<Device> device_;
  std::string position_ = "the whole model";
  /// The values that later nodes need: the device's, and the reference's.
  DenseMap<Value, Tensor> actual_, expected_;
  DenseMap<Value, size_t> readersLeft_;
  Findings findings_;
};

} // namespace

FailureOr<Findings> compare(const Options &options, const Compilation &model, Source &source) {
  return Comparison(options, model, source).run();
}

} // namespace tilewright::accuracy
