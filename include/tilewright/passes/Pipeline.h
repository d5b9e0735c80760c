#pragma once

#include "mlir/Pass/PassManager.h"

namespace tilewright {

/// The forms that a program takes on its way to machine code.
enum class Stage { Composites, Primitives, Planned, Tensix, Llvm };

/// Adds the passes that take a module from `first` to `last`.
void addPipeline(mlir::OpPassManager &passes, llvm::StringRef precision, Stage last = Stage::Llvm,
                 Stage first = Stage::Composites);

/// Makes it known to tt-opt, as `--tt-pipeline`.
void registerPipelines();

/// The stages' names, for an option.
llvm::cl::ValuesClass stageNames();

} // namespace tilewright
