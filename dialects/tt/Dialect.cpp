#include "tilewright/tt/Primitives.h"

#include "tilewright/tt/State.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "tilewright/tt/Dialect.cpp.inc"
#include "tilewright/tt/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tilewright/tt/Attributes.cpp.inc"

#include "tilewright/tt/ReadInterface.cpp.inc"

#define GET_OP_CLASSES
#include "tilewright/tt/Primitives.cpp.inc"

namespace tilewright::tt {

void TTDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/tt/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/tt/Primitives.cpp.inc"
      >();
  registerComposites();
  registerMeshOps();
  addOperations<UpdateOp>();
}

mlir::Operation *TTDialect::materializeConstant(mlir::OpBuilder &builder, mlir::Attribute value, mlir::Type type,
                                                mlir::Location location) {
  return mlir::arith::ConstantOp::materialize(builder, value, type, location);
}

int64_t dataEndOf(mlir::Operation *op) {
  const Chip &chip = chipOf(op);
  for (; op; op = op->getParentOp())
    if (auto reserve = op->getDiscardableAttrDictionary().getAs<mlir::IntegerAttr>(kCodeReserveAttribute))
      return chip.l1Bytes - llvm::alignDown(std::clamp<int64_t>(reserve.getInt(), 0, chip.largestCodeReserve), 32);
  return chip.l1Bytes;
}

std::string placeNameOf(mlir::Location location) {
  if (auto name = location->findInstanceOf<mlir::NameLoc>())
    return ("node '" + name.getName().strref() + "'").str();
  auto line = location->findInstanceOf<mlir::FileLineColLoc>();
  return line ? "line " + std::to_string(line.getLine()) : "an unnamed op";
}

} // namespace tilewright::tt
