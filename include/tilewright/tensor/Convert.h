#pragma once

#include "tilewright/tensor/Tensor.h"

#include "absl/status/statusor.h"

namespace tilewright {

/// The same values in another type. The error names the first element that the type cannot hold exactly.
absl::StatusOr<Tensor> convertExactly(Tensor tensor, ElementType type);
absl::StatusOr<std::vector<std::byte>> convertExactly(std::span<const std::byte> elements, ElementType source,
                                                      ElementType type);

/// An element's exact value, whatever its type.
long double numberAt(const Tensor &tensor, size_t position);

} // namespace tilewright
