#pragma once

// .safetensors files: the length of a JSON header, the header, and then the tensors' bytes with no gap.

#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Tensor.h"

#include <map>

namespace tilewright {

/// A file whose header has been checked. Only the tensors that are asked for are read.
class Safetensors {
public:
  static absl::StatusOr<Safetensors> parse(FileBytes file);
  static absl::StatusOr<Safetensors> read(const std::string &path);

  /// Sorted.
  std::vector<std::string> names() const;
  bool contains(const std::string &name) const { return entries_.contains(name); }
  absl::StatusOr<Tensor> tensor(const std::string &name) const;

private:
  struct Entry {
    std::string type;
    std::vector<int64_t> shape;
    std::span<const std::byte> bytes;
  };

  FileBytes file_;
  std::map<std::string, Entry> entries_;
};

struct NamedTensor {
  std::string name;
  const Tensor *tensor;
};

/// What precedes the tensors' bytes in their file. It sorts `tensors` into the order in which those must follow, so
/// that each is aligned.
absl::StatusOr<std::string> safetensorsHeader(std::span<NamedTensor> tensors);

} // namespace tilewright
