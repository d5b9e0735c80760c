#pragma once

#include <cstdint>

namespace tilewright::tt {

/// Kernels count elements in 32-bit registers.
inline constexpr int64_t kMaxStoredElements = (int64_t{1} << 31) - (1 << 20);

} // namespace tilewright::tt
