#pragma once

#include "tilewright/tensor/Tensor.h"

namespace tilewright::exec {

/// The type, the shape and the elements at both ends, on one line.
std::string summarize(const Tensor &tensor);

} // namespace tilewright::exec
