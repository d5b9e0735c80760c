// What TableGen generates for the composites. Their rules are in CompositesInference.cpp.

#include "tilewright/tt/Composites.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilewright::tt {

static ParseResult parseKeyword(OpAsmParser &parser, StringAttr &attribute) {
  std::string keyword;
  if (parser.parseKeywordOrString(&keyword))
    return failure();
  attribute = parser.getBuilder().getStringAttr(keyword);
  return success();
}

static void printKeyword(OpAsmPrinter &printer, Operation *, StringAttr attribute) {
  printer.printKeywordOrString(attribute);
}

/// Inside an oilist, TableGen would print `[1, 2]` but parse it as an array of attributes.
static ParseResult parseList(OpAsmParser &parser, DenseI64ArrayAttr &list) {
  return parser.parseCustomAttributeWithFallback(list);
}

static void printList(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr list) {
  printer.printStrippedAttrOrType(list);
}

static LogicalResult verifyComposite(Operation *op) {
  // Shapes with ? are checked on import, once their ranges are known.
  auto isOpen = [](Type type) { return !cast<RankedTensorType>(type).hasStaticShape(); };
  if (llvm::any_of(op->getOperandTypes(), isOpen) || isOpen(op->getResult(0).getType()))
    return success();
  RankedTensorType inferred = cast<Composite>(op).inferType();
  if (inferred && inferred != op->getResult(0).getType())
    return emitError(op->getLoc()) << "the result must be " << inferred << ", not " << op->getResult(0).getType();
  return success(inferred != nullptr);
}

void TTDialect::registerComposites() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tt/Composites.cpp.inc"
      >();
}

} // namespace tilewright::tt

#include "tilewright/tt/CompositeInterface.cpp.inc"

#define GET_OP_CLASSES
#include "tilewright/tt/Composites.cpp.inc"
