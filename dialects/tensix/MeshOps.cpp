#include "tilewright/tensix/MeshOps.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/MeshOps.cpp.inc"

void tilewright::tensix::TensixDialect::registerMeshOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tensix/MeshOps.cpp.inc"
      >();
}
