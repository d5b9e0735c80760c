#pragma once

// The calls that the command line asks for, seen as one function with inputs and outputs.

#include "tilewright/runtime/Session.h"
#include "tools/common/TensorFiles.h"
#include "tools/tt-exec/Options.h"
#include "tools/tt-exec/Profile.h"

namespace tilewright::exec {

/// A file for an input or an output of one call.
struct CallFile {
  size_t call = 0;
  Binding binding;
  std::string path;
};

struct Calls {
  static absl::StatusOr<Calls> of(std::span<const CallOption> options, std::span<const Binary> entryPoints);

  /// The number of each call's entry point.
  std::vector<size_t> entries;
  /// Those that no earlier call feeds.
  std::vector<Binding> inputs;
  /// Those of the last call, and then those that only earlier calls have.
  std::vector<Binding> outputs;
  /// From --call-input and --call-output, in the order of the calls.
  std::vector<CallFile> ownInputs, ownOutputs;

  /// Whether the first call that takes the input has a value of its own for it.
  bool isGivenLater(const Binding &input, std::span<const Binary> entryPoints) const;
};

/// A value that an input has from one call on.
struct Given {
  size_t call = 0;
  std::string name;
  Tensor tensor;
};

/// What to keep of one of `Calls::outputs`.
struct Wish {
  size_t output = 0;
  /// Every call's value, stacked, rather than the last.
  bool stacks = false;
  /// Else the one call whose value it is, if that is not the last.
  std::optional<size_t> call;
};

struct Outcome {
  /// One for each wish.
  std::vector<Tensor> tensors;
  std::string report;
  /// Of the last call.
  std::optional<Profile> profile;
  /// The program that it ran.
  Binary last;
};

/// Whether the calls can fulfil the wishes.
absl::Status check(const Calls &calls, std::span<const Binary> entryPoints, std::span<const Wish> wishes);

/// `inputs` are in the order of their calls.
absl::StatusOr<Outcome> runOnDevice(const Options &options, std::vector<Binary> entryPoints, const Calls &calls,
                                    std::vector<Given> inputs, std::span<const Wish> wishes);

} // namespace tilewright::exec
