#include "tilewright/passes/Checkpoint.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Listens as an option would, to learn the names that --emit takes.
struct StageNames {
  StageNames() { stageNames().apply(*this); }

  StageNames &getParser() { return *this; }
  void addLiteralOption(StringRef name, int stage, StringRef) { all.emplace_back(static_cast<Stage>(stage), name); }

  SmallVector<std::pair<Stage, StringRef>> all;
};

} // namespace

StringRef nameOf(Stage stage) {
  StageNames names;
  return llvm::find_if(names.all, [&](const auto &each) { return each.first == stage; })->second;
}

void writeCheckpoint(ModuleOp module, const Checkpoint &checkpoint, StringRef entryName) {
  Builder builder(module);
  module->setAttr(tt::kCheckpointAttribute, builder.getDictionaryAttr({
                                                {"stage", builder.getStringAttr(nameOf(checkpoint.stage))},
                                                {"precision", builder.getStringAttr(checkpoint.precision)},
                                                {"entries", builder.getI64IntegerAttr(checkpoint.entries)},
                                                {"entry", builder.getStringAttr(entryName)},
                                            }));
}

std::optional<Checkpoint> takeCheckpoint(ModuleOp module, std::string &entryName) {
  auto fields = dyn_cast<DictionaryAttr>(module->removeAttr(tt::kCheckpointAttribute));
  if (!fields)
    return std::nullopt;
  auto text = [&](StringRef name) { return fields.getAs<StringAttr>(name); };
  auto entries = fields.getAs<IntegerAttr>("entries");
  if (!text("stage") || !text("precision") || !text("entry") || !entries)
    return std::nullopt;
  entryName = text("entry").str();
  for (auto [stage, name] : StageNames().all)
    if (text("stage") == name)
      return Checkpoint{stage, text("precision").str(), static_cast<int64_t>(entries.getValue().getLimitedValue())};
  return std::nullopt;
}

} // namespace tilewright
