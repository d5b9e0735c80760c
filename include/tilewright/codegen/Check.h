#pragma once

// Proofs before a run, and guards during it (docs/checks.md).

#include "tilewright/binary/Binary.h"
#include "tilewright/tensix/Marks.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/codegen/Check.h.inc"

/// Looks through linked code, which starts at address 0, for what silicon would run wrongly.
llvm::LogicalResult checkMachineCode(std::span<const std::byte> code, std::span<const MemoryRange> symbols,
                                     const Chip &chip, mlir::Location location);

} // namespace tilewright
