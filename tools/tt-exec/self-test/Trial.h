#pragma once

#include "tilewright/runtime/Device.h"

namespace tilewright::exec {

/// One of the self-test's programs, with inputs of -1, 0 and 1, on which sums and products are exact.
struct Trial {
  static absl::StatusOr<Trial> of(std::span<const std::byte> file);

  /// The second call, for which the code is in place.
  absl::StatusOr<CallResult> runOn(const Device &device) const;
  /// The same on the built-in simulator, whatever the environment says.
  absl::StatusOr<CallResult> simulate() const;

  Binary binary;
  std::vector<Tensor> inputs;
};

/// Of two f32 matrices.
Tensor productOf(const Tensor &left, const Tensor &right);

} // namespace tilewright::exec
