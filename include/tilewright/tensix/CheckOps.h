#pragma once

#include "tilewright/tensix/Dialect.h"
#include "tilewright/tensix/Marks.h"
#include "tilewright/tt/Enums.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/CheckOps.h.inc"
