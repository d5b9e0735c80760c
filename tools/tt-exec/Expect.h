#pragma once

// Comparing outputs with what a test expects.

#include "tilewright/binary/Binary.h"

namespace tilewright::exec {

/// A float may be off by `absolute + relative * |expected|`. Other types must be equal.
struct Tolerance {
  double absolute = 1e-5, relative = 1e-4;
};

/// Of any type, but of the output's shape.
absl::StatusOr<Tensor> readExpected(const std::string &path, const Binding &output);

/// The error counts the elements that differ, and shows the one that most exceeds its tolerance.
absl::Status compare(const std::string &name, const Tensor &actual, const Tensor &expected, Tolerance tolerance);

} // namespace tilewright::exec
