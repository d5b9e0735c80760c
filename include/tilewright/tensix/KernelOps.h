#pragma once

#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Enums.h"

#define GET_TYPEDEF_CLASSES
#include "tilewright/tensix/Types.h.inc"

#define GET_OP_CLASSES
#include "tilewright/tensix/KernelOps.h.inc"
