#pragma once

// The calls that the command line asks for, seen as one function with inputs and outputs.

#include "tilewright/runtime/Session.h"
#include "tools/tt-exec/Options.h"
#include "tools/tt-exec/Profile.h"

namespace tilewright::exec {

struct Calls {
  static absl::StatusOr<Calls> of(std::span<const CallOption> options, std::span<const Binary> entryPoints);

  /// The number of each call's entry point.
  std::vector<size_t> entries;
  /// Those that no earlier call feeds.
  std::vector<Binding> inputs;
  /// Those of the last call, and then those that only earlier calls have.
  std::vector<Binding> outputs;
};

/// What to keep of one of `Calls::outputs`.
struct Wish {
  size_t output = 0;
  /// Every call's value, stacked, rather than the last.
  bool stacks = false;
};

struct Outcome {
  /// One for each wish.
  std::vector<Tensor> tensors;
  std::string report;
  /// Of the last call.
  std::optional<Profile> profile;
};

/// Whether the calls can fulfil the wishes.
absl::Status check(const Calls &calls, std::span<const Binary> entryPoints, std::span<const Wish> wishes);

absl::StatusOr<Outcome> runOnDevice(const Options &options, std::vector<Binary> entryPoints, const Calls &calls,
                                    std::vector<Tensor> inputs, std::span<const Wish> wishes);

} // namespace tilewright::exec
