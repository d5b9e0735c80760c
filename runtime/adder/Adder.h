#pragma once

#include "runtime/adder/AdderProtocol.h"
#include "tilewright/binary/Binary.h"

namespace tilewright::adder {

/// A binding of a matrix, in the format that holds its type best.
Binding matrixBinding(std::string name, ElementType type, int64_t rows, int64_t columns);

/// An i32 matrix whose elements count up from `first` in steps of `step`.
Tensor ramp(int64_t rows, int64_t columns, int32_t first, int32_t step = 1);

/// The program `sum = x + weights`, for an i32 matrix.
Binary makeBinary(const Tensor &weights, uint32_t gridColumns = 8, uint32_t gridRows = 9);

} // namespace tilewright::adder
