#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace tilewright {

/// The forms that a program takes on its way to machine code.
enum class Stage { Composites, Primitives, Planned, Tensix, Llvm };

struct PipelineOptions {
  std::string precision = "f32";
  /// 0 is the plan that is predicted to be the fastest, and N the Nth next. Past the last, it is the last.
  unsigned plan = 0;
  /// Whether remarks say what the scheduler chose for each node.
  bool explains = false;
};

/// Adds the passes that take a module from `first` to `last`.
void addPipeline(mlir::OpPassManager &passes, const PipelineOptions &options, Stage last = Stage::Llvm,
                 Stage first = Stage::Composites);

/// Entry points get their precision one by one, but must hold their state alike. Where one of these, each a module of
/// composites, needs some state in f32, this marks it `tt.precise` in all.
mlir::LogicalResult agreeOnState(llvm::ArrayRef<mlir::ModuleOp> entryPoints, llvm::StringRef precision);

/// Makes it known to tt-opt, as `--tt-pipeline`.
void registerPipelines();

/// The stages' names, for an option.
llvm::cl::ValuesClass stageNames();

/// The first passes on a function, up to the one that chooses its precision. Run again, they change nothing.
void addPassesThroughPrecision(mlir::OpPassManager &function, llvm::StringRef precision);

} // namespace tilewright
