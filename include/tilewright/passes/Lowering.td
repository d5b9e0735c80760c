#ifndef TILEWRIGHT_PASSES_LOWERING_TD
#define TILEWRIGHT_PASSES_LOWERING_TD

include "mlir/Pass/PassBase.td"

def LowerToTensix : Pass<"tt-lower-to-tensix", "::mlir::ModuleOp"> {
  let summary = "Turns each region of a schedule into a kernel";
  let description = [{
    Needs one function with an allocated and synchronized `sched.program`, and decides nothing. Gives a `@main` that calls
    a kernel for each region; those that differ only in addresses share one. The packed weights and the model's signature
    become attributes of the module.
  }];
  let dependentDialects = ["::tilewright::tensix::TensixDialect"];
}

#endif
