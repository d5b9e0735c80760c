#pragma once

// The bits of a Tensix tile's soft reset register beyond those of its cores (TensixTile/SoftReset.md). Freestanding.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::wormhole::reset {

constexpr uint32_t bitOf(Core core) { return 1U << facts(core).resetBit; }

inline constexpr uint32_t kUnpackers = 0x83, kPackers = 0x3C, kMover = 1 << 6, kTdma = 1 << 8;
/// Also zeroes the unpackers' and packers' configuration.
inline constexpr uint32_t kScalarUnit = 1 << 9;
inline constexpr uint32_t kMatrixAndVectorUnits = 1 << 10;
/// Each gives both of its banks back to the unpacker.
inline constexpr uint32_t kSrcA = 1 << 15, kSrcB = 1 << 16;
inline constexpr uint32_t kDst = 1 << 17;

inline constexpr uint32_t kAllUnits =
    kUnpackers | kPackers | kMover | kTdma | kScalarUnit | kMatrixAndVectorUnits | kSrcA | kSrcB | kDst;

} // namespace tilewright::wormhole::reset
