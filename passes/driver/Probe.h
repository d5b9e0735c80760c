#pragma once

// The program with which --watch and tt-accuracy look for values that are not finite.

#include "tilewright/binary/Sightings.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Makes a model of composites return one Finiteness for each of its lookouts, and nothing else. Its precision is
/// given its precision first, so that being watched changes no rounding.
mlir::FailureOr<std::vector<Lookout>> turnIntoProbe(mlir::ModuleOp model, llvm::StringRef precision);

} // namespace tilewright
