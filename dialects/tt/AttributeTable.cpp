#include "tilewright/tt/AttributeTable.h"

#include "tilewright/support/Suggest.h"

#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

std::string describePlaces(unsigned places) {
  constexpr StringLiteral kNames[] = {"a module",   "a function", "an argument", "a result",
                                      "a constant", "a call",     "another op"};
  SmallVector<StringRef> names;
  for (auto [bit, name] : llvm::enumerate(kNames))
    if (places >> bit & 1)
      names.push_back(name);
  return llvm::join(names, " or ");
}

} // namespace

AttributePlace placeOf(Operation *op) {
  return isa<ModuleOp>(op)                       ? kOnModule
         : isa<FunctionOpInterface>(op)          ? kOnFunction
         : isa<CallOpInterface>(op)              ? kOnCall
         : op->hasTrait<OpTrait::ConstantLike>() ? kOnConstant
                                                 : kOnOtherOp;
}

bool isCount(Attribute value) {
  auto number = dyn_cast<IntegerAttr>(value);
  return number && number.getType().isSignlessInteger(64) && number.getInt() >= 0;
}

LogicalResult verifyDeclared(ArrayRef<DeclaredAttribute> table, Operation *op, AttributePlace place,
                             NamedAttribute attribute) {
  StringRef name = attribute.getName();
  const DeclaredAttribute *declared = llvm::find_if(table, [&](const auto &each) { return each.name == name; });
  if (declared == table.end()) {
    std::vector<std::string> names;
    for (const DeclaredAttribute &each : table)
      names.push_back(each.name.str());
    return emitError(op->getLoc()) << "unknown attribute '" << name << "'" << suggest(name, names);
  }
  if (!(declared->places & place))
    return emitError(op->getLoc()) << name << " belongs on " << describePlaces(declared->places) << ", not on "
                                   << describePlaces(place);
  if (!declared->type.admits(attribute.getValue()))
    return emitError(op->getLoc()) << name << " must be " << declared->type.description << ", not "
                                   << attribute.getValue();
  return success();
}

} // namespace tilewright::tt
