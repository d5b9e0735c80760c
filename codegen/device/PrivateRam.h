#pragma once

// How each core's private RAM is divided. The compiler includes this too, to bound the stack frames.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::device {

inline constexpr uint32_t kVariablesAddress = wormhole::mmio::kPrivateRam;
inline constexpr uint32_t kVariablesBytes = 320;

/// A stack holds at most one frame of each kind: @main, a kernel, and the library's routines together.
inline constexpr uint32_t kMainFrameBytes = 256;
inline constexpr uint32_t kLibraryFrameBytes = 256;

inline constexpr uint32_t kComputeStackTop = kVariablesAddress + wormhole::facts(wormhole::Core::T0).privateRamBytes;
/// The reader and the writer have more room. Above its stack, the reader keeps the tags of the fetch cache.
inline constexpr uint32_t kFetchTagsBytes = 1024;
inline constexpr uint32_t kMoverStackTop =
    kVariablesAddress + wormhole::facts(wormhole::Core::B).privateRamBytes - kFetchTagsBytes;

constexpr uint32_t kernelFrameBytes(uint32_t stackTop) {
  return stackTop - kVariablesAddress - kVariablesBytes - kMainFrameBytes - kLibraryFrameBytes;
}

} // namespace tilewright::device
