#pragma once

// A tensor whose extents vary lies in the first corner of its buffer.

#include "tilewright/binary/Binary.h"

namespace tilewright::runtime {

/// The elements of a tensor of `shape`, in the binding's own shape. Beyond them lie zeros, or else NaNs and large
/// integers.
std::vector<std::byte> padToBound(const Binding &binding, std::span<const int64_t> shape,
                                  std::span<const std::byte> elements, bool withGarbage);

Tensor cropTo(std::vector<int64_t> shape, Tensor whole);

} // namespace tilewright::runtime
