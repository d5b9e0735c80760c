#pragma once

// Targets from users, which may be refused. This is apart from Target.h so that plugins need no Abseil.

#include "tilewright/target/Target.h"

#include "absl/status/statusor.h"

#include <string_view>

namespace tilewright {

absl::Status verify(const Mesh &mesh);

/// `name` is n150, n300, t3000, galaxy, or the path of a file that ends in ".json".
absl::StatusOr<Target> findTarget(std::string_view name);

} // namespace tilewright
