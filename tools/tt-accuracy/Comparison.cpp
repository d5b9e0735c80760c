#include "tools/tt-accuracy/Comparison.h"

#include "tilewright/binary/Shapes.h"
#include "tilewright/runtime/Corners.h"
#include "tilewright/tt/Mesh.h"
#include "tools/common/TensorFiles.h"
#include "tools/tt-accuracy/Walk.h"

using namespace mlir;

namespace tilewright::accuracy {
namespace {

bool hasRanges(const Compilation &model) {
  return !Signature::of(*model.entries[0].module).value_or(Signature()).dimensions.empty();
}

/// Drops the hidden outputs, and cuts the others to the extents from data that those hold.
void crop(std::vector<Tensor> &outputs, const Signature &signature) {
  std::vector<int64_t> variables;
  for (Tensor &hidden : llvm::drop_begin(outputs, signature.outputs.size()))
    variables.push_back(hidden.elements<int32_t>()[0]);
  outputs.resize(signature.outputs.size());
  for (auto [output, extents] : llvm::zip_equal(outputs, signature.outputs)) {
    Binding padded{.shape = output.shape};
    padded.extents = extents;
    output = runtime::cropTo(shapeFor(padded, variables), std::move(output));
  }
}

class Comparison {
public:
  Comparison(const Options &options, Source &source)
      : options_(options), source_(source), runner_(options.device, source) {}

  FailureOr<Findings> run(std::vector<Model> models) {
    FailureOr<Compilation> model = read(models);
    if (failed(model))
      return failure();
    FailureOr<Binary> whole = runner_.compile(model->clone());
    if (failed(whole) || failed(readInputs(whole->visibleInputs())))
      return failure();
    FailureOr<std::vector<Tensor>> outputs = callOnce(*whole, "the whole model");
    if (succeeded(outputs) && hasRanges(*model))
      model = readForInputs(std::move(models));
    if (failed(outputs) || failed(model) || failed(findNonFinite(*model)))
      return failure();
    FailureOr<std::vector<Tensor>> expected = compareNodes(*model, inputs_, runner_, source_, findings_.nodes);
    if (failed(expected))
      return failure();
    if (std::optional<Signature> signature = Signature::of(*model->entries[0].module))
      crop(*expected, *signature);
    for (auto [binding, actual, wanted] : llvm::zip_equal(whole->visibleOutputs(), *outputs, *expected))
      findings_.outputs.emplace_back(binding.name, Error()).second.add(actual, wanted);
    return findings_;
  }

private:
  FailureOr<Compilation> read(ArrayRef<Model> models) {
    FailureOr<Compilation> model = readModels(options_, models, source_);
    if (failed(model))
      return failure();
    if (llvm::count_if(model->entries, [](const Entry &entry) { return !isSchedule(*entry.module); }) > 1 ||
        model->state.stage != Stage::Composites || model->entries[0].function()->hasAttr(tt::kPerChipAttribute))
      return source_.error() << "only a model of one function over whole tensors can be compared, before any pass";
    return model;
  }

  /// With the inputs' shapes in place of the ranges, so that no node is judged by what lies beyond its extents.
  FailureOr<Compilation> readForInputs(std::vector<Model> models) {
    InputExtents &extents = models[0].extents;
    extents.ranges.clear();
    extents.shapes.clear();
    for (const Tensor &input : inputs_)
      extents.shapes.emplace_back("", input.shape);
    FailureOr<Compilation> model = read(models);
    if (succeeded(model) && hasRanges(*model))
      return source_.error() << "a model with ranges must be given as it was written, and not as --emit wrote it";
    return model;
  }

  LogicalResult readInputs(std::span<const Binding> bindings) {
    absl::StatusOr<Paths> paths = assignInputs(options_.inputs, bindings);
    if (failed(source_.check(paths.status())))
      return failure();
    std::set<std::string> read = source_.files();
    for (auto [binding, path] : llvm::zip_equal(bindings, *paths)) {
      absl::StatusOr<Tensor> tensor = path ? readInput(*path, binding) : missingInput(binding);
      if (failed(source_.check(tensor.status())))
        return failure();
      inputs_.push_back(std::move(*tensor));
      read.insert(*path);
    }
    if (llvm::any_of(read, [&](const std::string &path) { return isSameFile(options_.report, path); }))
      return source_.fail(options_.report + ": writing it would overwrite an input");
    return success();
  }

  FailureOr<std::vector<Tensor>> callOnce(const Binary &binary, const std::string &what) {
    FailureOr<Program> program = runner_.load(binary);
    if (failed(program))
      return failure();
    return runner_.call(*program, inputs_, what);
  }

  LogicalResult findNonFinite(const Compilation &model) {
    std::optional<WeightPool> alone;
    TimingScope untimed;
    std::optional<Probe> probe = compileProbe(model.entries[0].clone(), model.state, alone, source_, untimed);
    if (!probe)
      return success();
    FailureOr<std::vector<Tensor>> seen = callOnce(probe->binary, "the probe");
    if (succeeded(seen))
      findings_.sightings = describeSightings(probe->lookouts, seen->front().bytes);
    return seen;
  }

  const Options &options_;
  Source &source_;
  Runner runner_;
  std::vector<Tensor> inputs_;
  Findings findings_;
};

} // namespace

FailureOr<Findings> compare(const Options &options, std::vector<Model> models, Source &source) {
  return Comparison(options, source).run(std::move(models));
}

} // namespace tilewright::accuracy
