#pragma once

#include "tilewright/tensix/Dialect.h"

#include "tilewright/tensix/VectorEnums.h.inc"

#define GET_OP_CLASSES
#include "tilewright/tensix/VectorOps.h.inc"
