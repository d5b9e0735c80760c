#pragma once

// What a program learns about the chip that it runs on. Freestanding, so that firmware can include it.

#include <stdint.h>

namespace tilewright {

inline constexpr uint32_t kMaxChips = 64;

/// The chips of a mesh that differ only along these axes form a group. Binaries store these numbers.
enum class MeshAxes : uint32_t { First, Second, Both };
inline constexpr uint32_t kMeshAxesCount = 3;

/// The runtime writes this to the binary's `placeAddress` on every worker, together with the segments.
struct ChipPlace {
  uint32_t coordinates[2];
  /// For each MeshAxes, the Ethernet tiles that take part in an exchange.
  struct Routers {
    uint32_t count;
    /// Four bits for each tile's number, from the lowest up.
    uint32_t tiles;
  } routers[kMeshAxesCount];
};

} // namespace tilewright
