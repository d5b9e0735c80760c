#pragma once

// The shapes of one call of an entry point whose extents vary (docs/extents.md).

#include "tilewright/binary/Binary.h"

namespace tilewright {

/// Whether the input admits the shape of a tensor. The error names the input.
absl::Status checkShape(const Binding &input, ElementType type, std::span<const int64_t> shape);

/// The value of each of `binary.dimensions`, from the shapes of its visible inputs. The error names the input, or the
/// dimension and its range, or the node that cannot take these extents.
absl::StatusOr<std::vector<int64_t>> measureDimensions(const Binary &binary,
                                                       std::span<const std::vector<int64_t>> shapes);

/// Whether the values lie in the binary's ranges and meet its conditions.
absl::Status checkDimensions(const Binary &binary, std::span<const int64_t> values);

/// The binding's shape for these values of the variables.
std::vector<int64_t> shapeFor(const Binding &binding, std::span<const int64_t> variables);

/// Checks the dimensions, conditions, formulas and hidden bindings.
absl::Status verifyExtents(const Binary &binary);

} // namespace tilewright
