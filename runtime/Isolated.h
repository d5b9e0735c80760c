#pragma once

#include "tilewright/runtime/Backend.h"

#include <chrono>
#include <functional>
#include <memory>
#include <span>

namespace tilewright::runtime {

/// Makes a back end whose device reaches host memory only within `shared`, at the addresses that it has in the process.
using BackendMaker = std::function<absl::StatusOr<std::unique_ptr<Backend>>(std::span<std::byte> shared)>;

/// Runs a simulator without timing in a child process. If that ends, or does not answer within `timeout`, every call
/// from then on fails with its last words. `name` is for those errors.
absl::StatusOr<std::unique_ptr<Backend>> isolate(std::string name, size_t sharedBytes,
                                                 std::chrono::milliseconds timeout, const BackendMaker &make);

} // namespace tilewright::runtime
