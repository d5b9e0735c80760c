#pragma once

#include "codegen/vector/Repeat.h"

namespace tilewright::vector {

Repeat sortingNetworkOf(tensix::TopKOp op);

} // namespace tilewright::vector
