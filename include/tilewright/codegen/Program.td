#ifndef TILEWRIGHT_CODEGEN_PROGRAM_TD
#define TILEWRIGHT_CODEGEN_PROGRAM_TD

include "mlir/Pass/PassBase.td"

def NoteLiveRanges : Pass<"tensix-note-live-ranges", "::mlir::ModuleOp"> {
  let summary = "Notes which ranges of L1 are in use in which regions";
  let description = [{
    Reads the buffers and FIFOs that the calls of `@main` use, and lists them in the module's `tensix.live_ranges`, where
    they outlast those operations. Only the report draws on them.
  }];
}

def SplitThreads : Pass<"tensix-split-threads", "::mlir::ModuleOp"> {
  let summary = "Gives each of a worker's five cores its share of the program";
  let description = [{
    Needs `@main`, and kernels that only `@main` calls, with `scf.for`, `scf.while` and `scf.if` as their control flow.

    Replaces each function `@f` with `@f.reader`, `@f.unpack`, `@f.math`, `@f.pack` and `@f.writer`, marked with
    `tensix.thread`. Each copy keeps the operations that its thread takes part in, and the values that those need.
    It is an error for a thread to need a value that only another can compute.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def LowerToCalls : Pass<"tensix-lower-to-calls", "::mlir::ModuleOp"> {
  let summary = "Turns each thread's operations into calls of the device library";
  let description = [{
    Needs split threads, with vector operations already lowered to instructions. Leaves `tensix.issue` as the only
    operation of the dialect.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect"];
}

def LowerToLlvm : Pass<"tensix-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts the functions to the LLVM dialect";
  let description = [{
    Needs functions of `func`, `scf`, `arith` and `tensix.issue`. Each run of `tensix.issue` becomes one piece of inline
    assembly. The module's other operations stay as they are.
  }];
}

#endif
