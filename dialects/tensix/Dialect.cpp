#include "tilewright/tensix/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "tilewright/tensix/Dialect.cpp.inc"
#include "tilewright/tensix/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "tilewright/tensix/Types.cpp.inc"

#define GET_OP_CLASSES
#include "tilewright/tensix/KernelOps.cpp.inc"

void tilewright::tensix::TensixDialect::initialize() {
  addTypes<FifoType>();
  addOperations<
#define GET_OP_LIST
#include "tilewright/tensix/KernelOps.cpp.inc"
      >();
  registerCheckOps();
  registerMeshOps();
  registerVectorOps();
}
