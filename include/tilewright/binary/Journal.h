#pragma once

// What a program notes before it writes an output in place, so that the dispatcher can take the write back if the
// launch fails. Freestanding, so that firmware can include it.
//
// A journal is a tensor in scratch memory, in the output's tile format, with two tiles for each tile that is changed:
// one starts with a JournalEntry, and the next with the bytes that the entry describes. Every launch writes all of it.

#include <stdint.h>

namespace tilewright {

inline constexpr uint32_t kTilesPerJournalEntry = 2, kRunsPerJournalEntry = 2;

/// All offsets and lengths are multiples of 32.
struct alignas(32) JournalEntry {
  uint32_t tile;
  uint32_t runBytes;
  uint32_t runOffsets[kRunsPerJournalEntry];
};

} // namespace tilewright
