#pragma once

// The attributes of a program's module, functions and calls. dialects/tensix/DeclaredAttributes.cpp has their types.

#include "llvm/ADT/StringRef.h"

namespace tilewright::tensix {

/// On a module: tensix-check is to prove nothing and mark nothing; tensix-add-guards is to add the watcher.
inline constexpr llvm::StringLiteral kUncheckedAttribute = "tensix.unchecked";
inline constexpr llvm::StringLiteral kWatchAttribute = "tensix.watch";
/// On a module: the matrix unit is to rest for half of the time.
inline constexpr llvm::StringLiteral kThrottledAttribute = "tensix.throttled";
/// On a module that has passed tensix-check.
inline constexpr llvm::StringLiteral kCheckedAttribute = "tensix.checked";
/// On a module: Binary::sites.
inline constexpr llvm::StringLiteral kSitesAttribute = "tensix.sites";
/// On a module: Binary::liveRanges, each as [name, array<i64: address, size, first region, last region>].
inline constexpr llvm::StringLiteral kLiveRangesAttribute = "tensix.live_ranges";
/// On an operation; on a `tensix.begin`, for its whole kernel; or on the module.
inline constexpr llvm::StringLiteral kUnprovedAttribute = "tensix.unproved";

/// On a function: the thread that runs it.
inline constexpr llvm::StringLiteral kThreadAttribute = "tensix.thread";

/// On the call of a kernel: for each argument that is a buffer, how many of its tiles the kernel must use at least.
inline constexpr llvm::StringLiteral kNeedsAttribute = "tensix.needs";
/// On the call of a kernel: the cycles that the compiler expects the region to take, as an i64.
inline constexpr llvm::StringLiteral kPredictedCyclesAttribute = "tensix.predicted_cycles";

} // namespace tilewright::tensix
