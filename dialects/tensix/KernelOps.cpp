#include "tilewright/tensix/KernelOps.h"

using namespace mlir;

namespace tilewright::tensix {

LogicalResult BeginOp::verify() { return success(); }
LogicalResult FifoOp::verify() { return success(); }
LogicalResult LoadOp::verify() { return success(); }
LogicalResult MatmulOp::verify() { return success(); }
LogicalResult PackOp::verify() { return success(); }

ParseResult IssueOp::parse(OpAsmParser &parser, OperationState &state) {
  return parser.parseAttribute(state.getOrAddProperties<Properties>().word, parser.getBuilder().getI32Type());
}

void IssueOp::print(OpAsmPrinter &printer) { printer << ' ' << getWord(); }

} // namespace tilewright::tensix
