#pragma once

// Attributes by which the importers and the driver speak to the passes. dialects/tt/DeclaredAttributes.cpp lists them
// with all the others.

#include "llvm/ADT/StringRef.h"

namespace tilewright::tt {

/// On a constant that an importer must not look into, since the user has pinned it to the mesh.
inline constexpr llvm::StringLiteral kKeptAttribute = "tt.kept";

/// How tt-decompose explains a comparison, NaN test or bitcast of its own making. Without it, such an op decides.
inline constexpr llvm::StringLiteral kRoleAttribute = "tt.role";
/// It chooses between formulas that agree where they meet, so it decides nothing.
inline constexpr llvm::StringLiteral kSeamRole = "seam";
/// It orders values, as bf16 unless they are positions or have been worked out from the inputs.
inline constexpr llvm::StringLiteral kSearchRole = "search";
/// It orders values that are kept in f32.
inline constexpr llvm::StringLiteral kExactSearchRole = "exact_search";

/// On a module that --emit wrote: how far it has come, so that tt-compile can resume from it.
inline constexpr llvm::StringLiteral kCheckpointAttribute = "tt.checkpoint";
/// On a module whose extents vary: its Signature.
inline constexpr llvm::StringLiteral kExtentsAttribute = "tt.extents";
/// On a module of kernels: what its binary holds besides code.
inline constexpr llvm::StringLiteral kManifestAttribute = "tt.manifest";

} // namespace tilewright::tt
