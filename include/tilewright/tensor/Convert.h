#pragma once

#include "tilewright/tensor/Tensor.h"

#include "absl/status/statusor.h"

namespace tilewright {

/// The same values in another type. The error names the first element that the type cannot hold exactly.
absl::StatusOr<Tensor> convertExactly(Tensor tensor, ElementType type);

} // namespace tilewright
