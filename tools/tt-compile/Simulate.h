#pragma once

#include "tilewright/binary/Binary.h"

namespace tilewright {

/// The modelled cycles of one call with inputs of zeros, on the built-in simulator.
absl::StatusOr<uint64_t> simulateCall(const Binary &binary);

} // namespace tilewright
