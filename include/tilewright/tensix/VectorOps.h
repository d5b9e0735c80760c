#pragma once

#include "tilewright/tensix/Dialect.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/VectorOps.h.inc"
