#pragma once

// NumPy's .npy files. NumPy has no bf16 of its own: ml_dtypes stores it as "V2", and so do we.

#include "tilewright/tensor/Tensor.h"

#include "absl/status/statusor.h"

namespace tilewright {

absl::StatusOr<Tensor> parseNpy(std::span<const std::byte> file);
absl::StatusOr<Tensor> readNpy(const std::string &path);

/// What precedes the tensor's bytes in its file.
std::string npyHeader(const Tensor &tensor);
absl::Status writeNpy(const std::string &path, const Tensor &tensor);

} // namespace tilewright
