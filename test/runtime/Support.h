#pragma once

#include "tilewright/tensor/Status.h"
#include "tilewright/tensor/Tensor.h"

#include "absl/status/statusor.h"
#include <gmock/gmock.h>

#include <filesystem>
#include <unistd.h>

namespace tilewright {

inline void PrintTo(const Tensor &tensor, std::ostream *out) { *out << describe(tensor.type, tensor.shape); }

inline testing::AssertionResult succeeds(const absl::Status &status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

inline testing::AssertionResult failsWith(const absl::Status &status, std::string_view text) {
  if (!status.ok() && messageOf(status).find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << status;
}

/// Fails the test, and ends it, on an error.
template <typename Value>
Value valueOf(absl::StatusOr<Value> result) {
  if (!result.ok())
    throw std::runtime_error(messageOf(result.status()));
  return *std::move(result);
}

/// A folder that goes when the test ends.
class Folder {
public:
  Folder() { std::filesystem::create_directories(path_); }
  ~Folder() { std::filesystem::remove_all(path_); }

  std::string operator/(std::string_view name) const { return path_ / name; }
  auto entries() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

private:
  std::filesystem::path path_ = testing::TempDir() + "tilewright-" + std::to_string(getpid());
};

} // namespace tilewright
