#pragma once

// Tensors that are written out on the command line, for tests that need no files.

#include "tilewright/binary/Binary.h"

namespace tilewright {

bool isLiteral(std::string_view text);

/// From "[1, 2, 3]" or "[[1, 2], [3, 4]]", in row-major order; one number alone fills the tensor. The result has the
/// binding's shape, and holds f32 if the binding holds floats and else 64-bit integers.
absl::StatusOr<Tensor> parseLiteral(std::string_view text, const Binding &binding);

} // namespace tilewright
