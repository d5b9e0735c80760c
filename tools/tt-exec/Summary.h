#pragma once

#include "tilewright/tensor/Tensor.h"

namespace tilewright::exec {

std::string formatElement(const Tensor &tensor, size_t position);

/// The type, the shape and the elements at both ends, on one line.
std::string summarize(const Tensor &tensor);

} // namespace tilewright::exec
