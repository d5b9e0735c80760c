#ifndef TILEWRIGHT_PASSES_CONTROL_TD
#define TILEWRIGHT_PASSES_CONTROL_TD

include "mlir/Pass/PassBase.td"

def OutlineSegments : Pass<"tt-outline-segments", "::mlir::ModuleOp"> {
  let summary = "Cuts a function with control flow into straight segments";
  let description = [{
    Needs composites, and `scf.if`, `scf.while` and `scf.for` that give and carry only tensors. A condition is a
    `tensor.extract` of a boolean of rank 0. An `scf.for` has constant bounds and does not use its counter. A carried tensor that
    starts as `tensor.empty` starts as garbage. A function without control flow stays as it is.

    Guarantees that the module holds the same control flow without any tensors, and in it a nested module for each
    [segment](control-flow.md#segments), which the other passes take like any model. The first takes the model's inputs,
    and the last gives its outputs. All their other arguments and results are marked `tt.variable`.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect", "::tilewright::tensix::TensixDialect", "::tilewright::tt::TTDialect"];
}

def JoinSegments : Pass<"tt-join-segments", "::mlir::ModuleOp"> {
  let summary = "Makes one program of the segments' kernels";
  let description = [{
    Needs what `tt-outline-segments` has made, with each segment lowered to kernels and all weights in one pool. Gives
    each variable its place in scratch memory. Guarantees what `tt-lower-to-tensix` does of a model without control flow.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect", "::tilewright::tensix::TensixDialect"];
}

#endif
