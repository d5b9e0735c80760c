#pragma once

#include "simulator/coprocessor/Formats.h"

namespace tilewright::simulator::coprocessor {

using Lanes = std::array<uint32_t, wormhole::kVectorLanes>;

/// The vector unit's partly fused a × b + c. The result may be one of the operands.
void multiplyAdd(const Lanes &a, const Lanes &b, const Lanes &c, Lanes &result);

} // namespace tilewright::simulator::coprocessor
