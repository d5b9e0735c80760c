#pragma once

// What the workers of a program with branches or loops and the host agree on (docs/control-flow.md). Freestanding.

#include "tilewright/binary/Monitor.h"

namespace tilewright {

/// A program that has this routine ends its loops once Completion::fault is set, by a worker or by the dispatcher.
inline constexpr char kEndRoundRoutine[] = "endRound";
/// A FaultReport's `worker`, on a chip whose loops the fault of another chip has ended.
inline constexpr uint32_t kWorkerOfOtherChip = ~0U;

/// A program that has this routine runs its regions any number of times. Each zone then names its region, and the one
/// after the last names kNoRegion, unless there would be more than kMostNamedZones.
inline constexpr char kNameZoneRoutine[] = "nameZone";
inline constexpr uint32_t kNoRegion = ~0U;
inline constexpr uint32_t kMostNamedZones = 4096;
static_assert(kMostNamedZones % kZonesPerBatch == 0);

} // namespace tilewright
