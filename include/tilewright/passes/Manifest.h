#pragma once

// What a binary holds besides code. tt-lower-to-tensix leaves it on the module, in the attribute `tt.manifest`.

#include "tilewright/binary/Binary.h"
#include "tilewright/tt/Marks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Records the signature, packed weights and memory maps of `model`, whose memory is planned.
mlir::LogicalResult writeManifest(mlir::ModuleOp module, mlir::func::FuncOp model,
                                  llvm::ArrayRef<llvm::StringRef> faultMessages);

namespace sched {
std::optional<ElementType> hostTypeOf(mlir::Type type);
} // namespace sched

/// A binary without code. Its weights live as long as the module's context.
Binary readManifest(mlir::ModuleOp module);

/// How many products of f32 tiles run on the vector unit, where a lower precision would use the matrix unit.
int64_t slowProductsOf(mlir::ModuleOp module);

} // namespace tilewright
