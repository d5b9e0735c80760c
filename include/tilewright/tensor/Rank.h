#pragma once

#include <cstddef>

namespace tilewright {

/// Of any tensor, in a model or in a file. It is NumPy's limit too.
inline constexpr size_t kMaxRank = 64;

} // namespace tilewright
