// Brings the command line's target and pins into the IR.

#include "tilewright/passes/Mesh.h"
#include "tilewright/support/Suggest.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

/// Returns the types of the tensors that got the pin, and adds the names that it came across to `seen`.
SmallVector<Type> pin(func::FuncOp function, StringRef name, StringAttr spec, std::vector<std::string> &seen) {
  auto isNamed = [&](Attribute given, const Twine &otherwise) {
    auto text = dyn_cast_or_null<StringAttr>(given);
    return seen.emplace_back(text ? text.str() : otherwise.str()) == name;
  };
  SmallVector<Type> pinned;
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (isNamed(function.getArgAttr(number, kNameAttribute), "input" + Twine(number))) {
      function.setArgAttr(number, kShardAttribute, spec);
      pinned.push_back(type);
    }
  }
  for (auto [number, type] : llvm::enumerate(function.getResultTypes())) {
    if (isNamed(function.getResultAttr(number, kNameAttribute), "output" + Twine(number))) {
      function.setResultAttr(number, kShardAttribute, spec);
      pinned.push_back(type);
    }
  }
  if (!pinned.empty() || function.isExternal())
    return pinned;
  for (Value weight : function.getOps<arith::ConstantOp>()) {
    if (auto place = dyn_cast<NameLoc>(weight.getLoc()); place && isNamed(place.getName(), "")) {
      OpBuilder builder(function.getContext());
      builder.setInsertionPointAfterValue(weight);
      auto shard = ShardOp::create(builder, place, weight.getType(), weight, spec);
      weight.replaceAllUsesExcept(shard, shard);
      return {weight.getType()};
    }
  }
  return {};
}

} // namespace

LogicalResult addPins(ModuleOp module, ArrayRef<std::string> pins) {
  llvm::StringSet<> names;
  for (StringRef text : pins) {
    auto error = [&] { return emitError(module.getLoc()) << "--shard=" << text << ": "; };
    auto [name, spec] = text.rsplit('=');
    if (name.empty() || !text.contains('='))
      return error() << "write NAME=SPEC, as in x=0,_";
    if (!names.insert(name).second)
      return error() << "'" << name << "' has a pin already";
    SmallVector<Type> pinned;
    std::vector<std::string> seen;
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      pinned.append(pin(function, name, StringAttr::get(module.getContext(), spec), seen));
    if (pinned.empty())
      return error() << "the model has no input, output or weight '" << name << "'" << suggest(name, seen);
    for (Type type : pinned) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      if (!tensor)
        return error() << "'" << name << "' is no tensor";
      if (failed(parsePin(spec, tensor.getRank(), error)))
        return failure();
    }
  }
  return success();
}

} // namespace tilewright
