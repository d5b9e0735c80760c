#include "tilewright/tensix/CheckOps.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/CheckOps.cpp.inc"

void tilewright::tensix::TensixDialect::registerCheckOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tensix/CheckOps.cpp.inc"
      >();
}
