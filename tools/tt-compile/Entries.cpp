#include "tools/tt-compile/Entries.h"

#include "tilewright/binary/Binary.h"
#include "tilewright/tensor/Status.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tilewright {
namespace {

absl::Status invalid(const Twine &message) { return absl::InvalidArgumentError(message.str()); }

absl::Status bind(llvm::StringMap<int64_t> &dimensions, StringRef binding, StringRef option) {
  auto [name, number] = binding.rsplit('=');
  int64_t extent = 0;
  if (name.empty() || number.getAsInteger(10, extent) || extent < 0)
    return invalid(option + " takes NAME=N with a whole number N, not '" + binding + "'");
  if (dimensions.try_emplace(name, extent).first->second != extent)
    return invalid(option + " gives '" + name + "' two different values");
  return absl::OkStatus();
}

/// From NAME[=FILE][,DIMENSION=N...].
absl::StatusOr<Model> parseEntry(StringRef text, const Options &options, const llvm::StringMap<int64_t> &common) {
  SmallVector<StringRef> parts(llvm::split(text, ','));
  auto [name, path] = parts[0].split('=');
  if (name.empty() || (path.empty() && options.models.size() != 1))
    return invalid("--entry=" + text +
                   ": write NAME=FILE[,DIMENSION=N...]; =FILE may be left out beside one model file");
  Model model{path.empty() ? options.models[0] : path.str(), name.str(), common};
  for (StringRef binding : llvm::drop_begin(parts))
    TILEWRIGHT_TRY(bind(model.dimensions, binding, "a dimension of --entry"));
  return model;
}

} // namespace

absl::StatusOr<std::vector<Model>> listModels(const Options &options) {
  llvm::StringMap<int64_t> dimensions;
  for (StringRef binding : options.dimensions)
    TILEWRIGHT_TRY(bind(dimensions, binding, "--dim"));
  std::vector<Model> models, named;
  for (StringRef text : options.entries) {
    TILEWRIGHT_TRY_LET(model, parseEntry(text, options, dimensions));
    named.push_back(model);
  }
  for (const std::string &path : options.models)
    if (llvm::none_of(named, [&](const Model &model) { return model.path == path; }))
      models.push_back({path, "", dimensions});
  llvm::append_range(models, named);
  if (models.empty())
    return invalid("no model is given; see tt-compile --help");
  return models;
}

FailureOr<std::vector<Entry>> readEntries(ArrayRef<Model> models, Source &source) {
  std::vector<Entry> entries;
  llvm::StringSet<> names;
  for (const Model &model : models) {
    OwningOpRef<ModuleOp> module = source.read(model.path, model.dimensions);
    if (!module)
      return failure();
    auto functions = llvm::to_vector(module->getOps<func::FuncOp>());
    if (functions.empty() || (functions.size() > 1 && !model.name.empty()))
      return source.error() << (functions.empty() ? "a model" : "the model of an --entry")
                            << " is one func.func, but this has " << functions.size();
    for (func::FuncOp function : functions)
      for (func::CallOp call : function.getOps<func::CallOp>())
        return emitError(call.getLoc(), "each function is an entry point, and cannot call another; inline it first");
    for (func::FuncOp function : functions)
      function->remove();
    for (func::FuncOp function : functions) {
      bool takesFileName = models.size() > 1 && functions.size() == 1 && function.getName() == "main";
      StringRef name = !model.name.empty() ? StringRef(model.name)
                       : takesFileName     ? llvm::sys::path::stem(model.path)
                                           : function.getName();
      entries.push_back({name.str(), model.path, module->clone()});
      entries.back().module->push_back(function);
    }
  }
  for (const Entry &entry : entries)
    if (!names.insert(entry.name).second)
      return source.error() << "two entry points are named '" << entry.name << "'; name them with --entry NAME=FILE";
  if (entries.size() > kMaxEntryPoints)
    return source.error() << "a binary holds at most " << kMaxEntryPoints << " entry points, not " << entries.size();
  return entries;
}

} // namespace tilewright
