#include "tilewright/tt/Precision.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// One for each node of `op`, or else just `general`.
SmallVector<Format> precisionsOf(Operation *op, Format general) {
  auto module = op->getParentOfType<ModuleOp>();
  auto choices = module ? module->getAttrOfType<ArrayAttr>(kNodePrecisionsAttribute) : nullptr;
  SmallVector<Format> precisions;
  for (StringRef name : choices ? nodeNamesOf(op) : SmallVector<StringRef>()) {
    precisions.push_back(general);
    for (Attribute choice : choices)
      if (auto pair = dyn_cast<ArrayAttr>(choice); pair && pair.size() == 2 &&
                                                   llvm::all_of(pair, llvm::IsaPred<StringAttr>) &&
                                                   matchesNode(cast<StringAttr>(pair[0]), name))
        precisions.back() = parsePrecision(cast<StringAttr>(pair[1])).value_or(general);
  }
  return precisions.empty() ? SmallVector{general} : precisions;
}

} // namespace

std::optional<Format> parsePrecision(StringRef name) {
  std::optional<Format> format = symbolizeFormat(name);
  return format == Format::I32 ? std::nullopt : format;
}

SmallVector<StringRef> nodeNamesOf(Operation *op) {
  SmallVector<StringRef> names;
  op->getLoc()->walk([&](Location part) {
    auto named = dyn_cast<NameLoc>(part);
    if (named)
      names.push_back(named.getName());
    return named ? WalkResult::skip() : WalkResult::advance();
  });
  return names;
}

bool matchesNode(StringRef pattern, StringRef name) {
  if (pattern == name)
    return true;
  std::optional<llvm::GlobPattern> glob = llvm::expectedToStdOptional(llvm::GlobPattern::create(pattern));
  return glob && glob->match(name);
}

Format productPrecisionOf(Operation *op, Format general) { return precisionsOf(op, general).front(); }

bool wantsFullPrecision(Operation *op, Format general) {
  return llvm::is_contained(precisionsOf(op, general), Format::F32);
}

} // namespace tilewright::tt
