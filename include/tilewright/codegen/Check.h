#pragma once

// Proofs before a run, and guards during it (docs/checks.md).

#include "tilewright/binary/Binary.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/codegen/Check.h.inc"

/// On a module: tensix-check is to prove nothing and mark nothing; tensix-add-guards is to add the watcher.
inline constexpr llvm::StringLiteral kUncheckedAttribute = "tensix.unchecked";
inline constexpr llvm::StringLiteral kWatchAttribute = "tensix.watch";
/// On a module that has passed tensix-check.
inline constexpr llvm::StringLiteral kCheckedAttribute = "tensix.checked";
/// On a module: Binary::sites.
inline constexpr llvm::StringLiteral kSitesAttribute = "tensix.sites";
/// On an operation; on a `tensix.begin`, for its whole kernel; or on the module.
inline constexpr llvm::StringLiteral kUnprovedAttribute = "tensix.unproved";

/// Looks through linked code, which starts at address 0, for what silicon would run wrongly.
llvm::LogicalResult checkMachineCode(std::span<const std::byte> code, std::span<const Region> symbols,
                                     mlir::Location location);

} // namespace tilewright
