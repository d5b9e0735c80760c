#include "tools/tt-compile/Entries.h"

#include "tilewright/binary/Binary.h"
#include "tilewright/linalg/Import.h"
#include "tilewright/passes/Control.h"
#include "tilewright/tensor/Status.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tilewright {
namespace {

absl::Status invalid(const Twine &message) { return absl::InvalidArgumentError(message.str()); }

/// From [NODE=]N.
absl::Status addBound(InputExtents &extents, StringRef text) {
  auto [node, number] = text.contains('=') ? text.rsplit('=') : std::pair(StringRef(), text);
  int32_t bound = 0;
  if (number.getAsInteger(10, bound) || bound < 1 || bound == INT32_MAX)
    return invalid("--bound takes [NODE=]N with a positive whole number N, not '" + text + "'");
  extents.bounds.emplace_back(node, bound);
  return absl::OkStatus();
}

/// From [NAME=]N,N... A scalar has no numbers.
absl::Status addShape(InputExtents &extents, StringRef text) {
  auto [name, numbers] = text.contains('=') ? text.rsplit('=') : std::pair(StringRef(), text);
  std::vector<int64_t> shape;
  if (!numbers.empty())
    for (StringRef number : llvm::split(numbers, ','))
      if (number.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
        return invalid("--shape takes [INPUT=]N,N... with whole numbers, not '" + text + "'");
  extents.shapes.emplace_back(name, shape);
  return absl::OkStatus();
}

/// From NAME[=FILE][,DIMENSION=N...].
absl::StatusOr<Model> parseEntry(StringRef text, const ModelOptions &options, const InputExtents &common) {
  SmallVector<StringRef> parts(llvm::split(text, ','));
  auto [name, path] = parts[0].split('=');
  if (name.empty() || (path.empty() && options.models.size() != 1))
    return invalid("--entry=" + text +
                   ": write NAME=FILE[,DIMENSION=N...]; =FILE may be left out beside one model file");
  Model model{path.empty() ? options.models[0] : path.str(), name.str(), common};
  for (StringRef binding : llvm::drop_begin(parts))
    TILEWRIGHT_TRY(model.extents.bind(binding, "a dimension of --entry"));
  return model;
}

/// Makes an entry point of each function.
LogicalResult addFunctions(ModuleOp module, const Model &model, bool isOneOfSeveral, std::vector<Entry> &entries,
                           Source &source) {
  if (failed(importLinalg(module)))
    return failure();
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  if (functions.empty() || (functions.size() > 1 && !model.name.empty()))
    return source.error() << (functions.empty() ? "a model" : "the model of an --entry")
                          << " is one func.func, but this has " << functions.size();
  for (func::FuncOp function : functions)
    for (func::CallOp call : function.getOps<func::CallOp>())
      return emitError(call.getLoc(), "each function is an entry point, and cannot call another; inline it first");
  for (func::FuncOp function : functions)
    function->remove();
  for (func::FuncOp function : functions) {
    bool takesFileName = isOneOfSeveral && functions.size() == 1 && function.getName() == "main";
    StringRef name = !model.name.empty() ? StringRef(model.name)
                     : takesFileName     ? llvm::sys::path::stem(model.path)
                                         : function.getName();
    entries.push_back({name.str(), model.path, module.clone()});
    entries.back().module->push_back(function);
  }
  return success();
}

/// Later passes trust what the earlier ones leave.
LogicalResult checkStage(ModuleOp module, Stage stage, Source &source) {
  bool hasKernels = module->hasAttr(tt::kManifestAttribute);
  bool isLowered = module.lookupSymbol("main.reader");
  if (hasKernels != (stage >= Stage::Tensix) || isLowered != (stage == Stage::Llvm) ||
      (!hasKernels && !llvm::hasSingleElement(flatPartsOf(module)[0].getOps<func::FuncOp>())))
    return source.error() << "this is not the stage '" << nameOf(stage) << "'; name the right one with --from";
  return success();
}

FailureOr<Compilation> resume(Modules modules, const Model &model, std::optional<Stage> from, Source &source) {
  Compilation compilation{.isResumed = true};
  for (OwningOpRef<ModuleOp> &module : modules) {
    Entry entry{.path = model.path};
    std::optional<Checkpoint> state =
        module.get()->hasAttr(tt::kCheckpointAttribute) ? takeCheckpoint(*module, entry.name) : std::nullopt;
    if (!state || (!compilation.entries.empty() && *state != compilation.state))
      return source.error() << "the attribute " << tt::kCheckpointAttribute << " is not as --emit wrote it";
    if (failed(checkStage(*module, from.value_or(state->stage), source)))
      return failure();
    compilation.state = *state;
    entry.module = std::move(module);
    compilation.entries.push_back(std::move(entry));
  }
  if (compilation.state.entries != std::ssize(modules))
    return source.error() << "--emit wrote " << compilation.state.entries << " entry points, but this has "
                          << modules.size();
  compilation.state.stage = from.value_or(compilation.state.stage);
  return compilation;
}

FailureOr<Compilation> readEntries(ArrayRef<Model> models, std::optional<Stage> from, Source &source) {
  std::vector<Entry> entries;
  for (const Model &model : models) {
    Modules modules = source.read(model.path, model.extents);
    if (modules.empty())
      return failure();
    if (modules[0].get()->hasAttr(tt::kCheckpointAttribute)) {
      FailureOr<Compilation> resumed = resume(std::move(modules), model, from, source);
      if (failed(resumed) || (models.size() == 1 && model.name.empty()))
        return resumed;
      if (resumed->state.stage != Stage::Composites)
        return source.error() << "the stage '" << nameOf(resumed->state.stage)
                              << "' can only be resumed alone, and without --entry";
      modules.clear();
      for (Entry &entry : resumed->entries)
        modules.push_back(std::move(entry.module));
    } else if (from) {
      return source.error() << "--from needs a file that --emit wrote";
    }
    for (OwningOpRef<ModuleOp> &module : modules)
      if (failed(addFunctions(*module, model, models.size() > 1, entries, source)))
        return failure();
  }
  llvm::StringSet<> names;
  for (const Entry &entry : entries)
    if (!isSchedule(*entry.module) && !names.insert(entry.name).second)
      return source.error() << "two entry points are named '" << entry.name << "'; name them with --entry NAME=FILE";
  if (names.size() > kMaxEntryPoints)
    return source.error() << "a binary holds at most " << kMaxEntryPoints << " entry points, not " << names.size();
  Checkpoint state{.entries = std::ssize(entries)};
  return Compilation{std::move(entries), state};
}

} // namespace

absl::StatusOr<std::vector<Model>> listModels(const ModelOptions &options) {
  InputExtents extents;
  for (StringRef binding : options.dimensions)
    TILEWRIGHT_TRY(extents.bind(binding, "--dim"));
  for (StringRef text : options.bounds)
    TILEWRIGHT_TRY(addBound(extents, text));
  if (options.schedules && (*options.schedules < 1 || *options.schedules > kMaxSchedules))
    return invalid("--schedules takes a number from 1 to " + Twine(kMaxSchedules));
  extents.schedules = {options.schedules, options.precision.value_or("f32") != "f32"};
  extents.seedInput = options.seedInput;
  for (StringRef text : options.shapes)
    TILEWRIGHT_TRY(addShape(extents, text));
  for (StringRef pin : options.pins)
    extents.keptWeights.emplace(pin.rsplit('=').first);
  extents.externalData = options.externalData;
  std::vector<Model> models, named;
  for (StringRef text : options.entries) {
    TILEWRIGHT_TRY_LET(model, parseEntry(text, options, extents));
    named.push_back(model);
  }
  for (const std::string &path : options.models)
    if (llvm::none_of(named, [&](const Model &model) { return model.path == path; }))
      models.push_back({path, "", extents});
  llvm::append_range(models, named);
  if (models.empty())
    return invalid("no model is given; see --help");
  return models;
}

FailureOr<Compilation> readModels(const ModelOptions &options, ArrayRef<Model> models, Source &source,
                                  std::optional<Stage> from) {
  return startCompilation(options, [&] { return readEntries(models, from, source); }, source);
}

} // namespace tilewright
