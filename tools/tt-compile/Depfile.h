#pragma once

#include "absl/status/statusor.h"

#include <set>
#include <string>
#include <vector>

namespace tilewright {

/// A rule for Make, Ninja and CMake: the output depends on the inputs.
class Depfile {
public:
  /// `isForMake` adds a second rule if Make needs the output spelt in a way of its own.
  static absl::StatusOr<Depfile> of(const std::string &path, const std::string &output,
                                    const std::set<std::string> &inputs, bool isForMake);

  absl::Status write() const;

private:
  std::string path_, text_;
  /// Symbolic links that stand for inputs, each with its target.
  std::vector<std::pair<std::string, std::string>> links_;
};

} // namespace tilewright
