#pragma once

// Which file goes with which input or output.

#include "tilewright/binary/Binary.h"

#include <deque>

namespace tilewright {

/// One for each binding.
using Paths = std::vector<std::optional<std::string>>;

/// Each argument is "[NAME=]FILE". A .safetensors file without a name goes to the inputs that it holds; other files
/// without a name go to the remaining inputs in order, and must then be as many as those.
absl::StatusOr<Paths> assignInputs(std::span<const std::string> arguments, std::span<const Binding> inputs);
/// Likewise, but a .safetensors file without a name takes all the remaining outputs.
absl::StatusOr<Paths> assignOutputs(std::span<const std::string> arguments, std::span<const Binding> outputs);
/// Likewise, but a .safetensors file without a name goes to the outputs that it holds.
absl::StatusOr<Paths> assignExpected(std::span<const std::string> arguments, std::span<const Binding> outputs);

bool isSafetensors(std::string_view path);

/// As the file has it. Of a .safetensors file, the tensor of the binding's name or else the only one. The path may also
/// be a literal.
absl::StatusOr<Tensor> readTensor(const std::string &path, const Binding &binding);

/// In the binding's own type.
absl::StatusOr<Tensor> readInput(const std::string &path, const Binding &input);
absl::Status missingInput(const Binding &input, std::string_view alternative = "");

struct TensorToWrite {
  std::string path, name;
  const Tensor *tensor;
};

/// Tensors with the same .safetensors path share that file. The pieces point into the tensors and `headers`.
absl::StatusOr<std::vector<FileToWrite>> layOutFiles(std::span<const TensorToWrite> tensors,
                                                     std::deque<std::string> &headers);

} // namespace tilewright
