#pragma once

// The contract between a program and the routers, the runtime's firmware on the Ethernet cores. Freestanding.
//
// To start an exchange, a worker writes an ExchangeJob to kJobAddress in each router that its ChipPlace lists for the
// group, and then, on the same static channel, a word that is not 0 to kJobPostedAddress; one request each. Each of
// those routers adds 1 to the job's counter when its part is done. `tensix.exchange` says what moves where.

#include "tilewright/target/Place.h"

namespace tilewright {

inline constexpr uint32_t kJobPostedAddress = 0x18100;
inline constexpr uint32_t kJobAddress = kJobPostedAddress + 16;

enum class ExchangePattern : uint32_t { Gather, Scatter, Permute };

inline constexpr uint32_t kNoRoute = ~0U;

/// Where the blocks lie in a tensor.
struct BlockLayout {
  /// The number of workers over whose L1 the tiles are interleaved, or 0 for DRAM.
  uint32_t workers;
  uint32_t base;
  uint32_t run;
  uint32_t stride;
  uint32_t step;
};

struct alignas(16) ExchangeJob {
  ExchangePattern pattern;
  MeshAxes group;
  uint32_t tiles;
  uint32_t tileBytes;
  BlockLayout from, to;
  /// The counter's NoC address, in translated coordinates.
  uint32_t doneTile;
  uint32_t doneAddress;
  /// For each rank, its receiver or kNoRoute. Only a permutation needs them.
  uint32_t routes[kMaxChips];
};

} // namespace tilewright
