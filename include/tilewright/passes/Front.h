#pragma once

#include "mlir/IR/BuiltinAttributeInterfaces.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/passes/Front.h.inc"

/// The constant that `tensor` is, or null. An unsigned constant is a `tt.cast` of a signless one.
mlir::Value underlyingConstant(mlir::Value tensor);

/// The signless value of a composite whose operands are all constants, found by decomposing and folding it. Null if
/// that is too much work; failure, after an error, if an index is out of range.
mlir::FailureOr<mlir::TypedAttr> evaluateComposite(mlir::Operation *composite);

} // namespace tilewright
