#ifndef TILEWRIGHT_CODEGEN_CHECK_TD
#define TILEWRIGHT_CODEGEN_CHECK_TD

include "mlir/Pass/PassBase.td"

def CheckProgram : Pass<"tensix-check", "::mlir::ModuleOp"> {
  let summary = "Proves that a program stays within its memory, has no race and cannot hang";
  let description = [{
    Needs `@main` and its kernels, before the threads are split. Follows every worker through the whole launch, and
    reports the first breach of the [rules](checks.md). What depends on data, or takes too long to follow, is marked
    `tensix.unproved`, and the module `tensix.checked`.
  }];
  let options = [Option<"explain", "explain", "bool", "false", "Add a remark to whatever is not proved">];
}

def AddGuards : Pass<"tensix-add-guards", "::mlir::ModuleOp"> {
  let summary = "Checks at run time the addresses that are not proved";
  let description = [{
    Needs what `tensix-check` does. Guards the operations and kernels marked `tensix.unproved`, and drops each
    `tensix.buffer`. In a module marked `tensix.watch` it guards all but the reader's proved accesses, and puts a
    waypoint before each wait. The texts for both are left in the module's `tensix.sites`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

#endif
