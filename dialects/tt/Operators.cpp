#include "tilewright/tt/Operators.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilewright::tt {

constexpr StringLiteral kOperator = "tt.operator";

Location withOperator(Location node, StringRef name) {
  // A node's name stays outermost.
  if (auto named = dyn_cast<NameLoc>(node))
    return NameLoc::get(named.getName(), withOperator(named.getChildLoc(), name));
  Builder builder(node.getContext());
  return builder.getFusedLoc(node, builder.getDictionaryAttr({{kOperator, builder.getStringAttr(name)}}));
}

std::vector<std::string> operatorsOf(Location location) {
  std::vector<std::string> names;
  location->walk([&](Location part) {
    auto marked = dyn_cast<FusedLocWith<DictionaryAttr>>(part);
    auto name = marked ? marked.getMetadata().getAs<StringAttr>(kOperator) : nullptr;
    if (name && !llvm::is_contained(names, name.strref()))
      names.push_back(name.str());
    return WalkResult::advance();
  });
  return names;
}

} // namespace tilewright::tt
