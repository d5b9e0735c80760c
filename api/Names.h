#pragma once

// Finding what a user has named.

#include "tilewright/binary/Binary.h"

namespace tilewright {

/// As "'x' f32[2, 3], 'y' i32[4]", or "none".
std::string listBindings(std::span<const Binding> bindings);

/// The error for a name that no binding has. `role` is "input" or "output".
absl::Status unknownBinding(std::string_view role, std::string_view name, std::span<const Binding> bindings);

} // namespace tilewright
