#include "tilewright/tt/Operators.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilewright::tt {

namespace {

constexpr StringLiteral kOperator = "tt.operator", kFault = "tt.fault";

Location withNote(Location node, StringRef key, StringRef text) {
  // A node's name stays outermost.
  if (auto named = dyn_cast<NameLoc>(node))
    return NameLoc::get(named.getName(), withNote(named.getChildLoc(), key, text));
  Builder builder(node.getContext());
  return builder.getFusedLoc(node, builder.getDictionaryAttr({{key, builder.getStringAttr(text)}}));
}

std::vector<std::string> notesOf(Location location, StringRef key) {
  std::vector<std::string> names;
  location->walk([&](Location part) {
    auto marked = dyn_cast<FusedLocWith<DictionaryAttr>>(part);
    auto name = marked ? marked.getMetadata().getAs<StringAttr>(key) : nullptr;
    if (name && !llvm::is_contained(names, name.strref()))
      names.push_back(name.str());
    return WalkResult::advance();
  });
  return names;
}

} // namespace

Location withOperator(Location node, StringRef name) { return withNote(node, kOperator, name); }
std::vector<std::string> operatorsOf(Location location) { return notesOf(location, kOperator); }

Location withFaultMessage(Location node, StringRef message) { return withNote(node, kFault, message); }

std::optional<std::string> faultMessageOf(Location location) {
  std::vector<std::string> messages = notesOf(location, kFault);
  return messages.empty() ? std::nullopt : std::optional(messages[0]);
}

} // namespace tilewright::tt
