#pragma once

#include "lib/onnx/Model.h"
#include "tilewright/onnx/Import.h"

namespace tilewright::importer {

/// As `importOnnxSchedules`, for a model that has been read.
std::vector<mlir::OwningOpRef<mlir::ModuleOp>> importSchedules(llvm::StringRef path, const Model &model,
                                                               InputExtents extents, mlir::MLIRContext &context);

} // namespace tilewright::importer
