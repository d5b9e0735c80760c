#pragma once

#include "tilewright/passes/Manifest.h"
#include "tilewright/sched/Ops.h"
#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Constants.h"

namespace tilewright::sched {

/// Writes the tiles of `weights` as `chip` holds them, and then their norms if they have those.
mlir::LogicalResult packInto(WeightsOp weights, ConstantData::Chip chip, std::span<std::byte> tiles,
                             Interleave interleave);

} // namespace tilewright::sched
