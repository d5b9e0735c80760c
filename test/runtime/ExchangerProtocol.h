#pragma once

#include "tilewright/binary/Exchange.h"

namespace tilewright::exchanger {

inline constexpr uint32_t kLaunchAddress = 0x1000;
inline constexpr uint32_t kPlaceAddress = 0x1100;
/// The number of jobs, and from kJobsAddress on the jobs. A base in DRAM is the number of a launch argument.
inline constexpr uint32_t kCountAddress = 0x2000;
inline constexpr uint32_t kJobsAddress = kCountAddress + 16;

enum Argument : uint32_t { kWeights, kScratch, kInput, kOutput };

} // namespace tilewright::exchanger
