#pragma once

#include "codegen/check/Findings.h"

namespace tilewright::check {

/// Proves that no two multicasts can meet in a router, be they the workers' or the dispatcher's. It needs no loop to be
/// followed, so it covers the kernels that the rest of the check gives up on. After a breach, `call` is the call that
/// leads to it, if any.
Verdict checkMulticasts(mlir::ModuleOp module, uint32_t workers, mlir::Operation *&call);

} // namespace tilewright::check
