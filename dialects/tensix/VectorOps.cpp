#include "tilewright/tensix/VectorOps.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/VectorOps.cpp.inc"

void tilewright::tensix::TensixDialect::registerVectorOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tensix/VectorOps.cpp.inc"
      >();
}
