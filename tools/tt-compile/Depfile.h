#pragma once

#include "absl/status/statusor.h"

#include <set>
#include <string>

namespace tilewright {

/// A rule in the syntax of Make, which Ninja and CMake read too. A file that goes away does not stop the build.
absl::StatusOr<std::string> formatDepfile(const std::string &output, const std::set<std::string> &inputs);

} // namespace tilewright
