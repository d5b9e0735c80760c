#ifndef TILEWRIGHT_PASSES_STATE_TD
#define TILEWRIGHT_PASSES_STATE_TD

include "mlir/Pass/PassBase.td"

def SplitUpdates : Pass<"tt-split-updates", "::mlir::func::FuncOp"> {
  let summary = "Takes out the scatters that can update an input in place";
  let description = [{
    Needs composites, on one chip. Looks for a result that `tt.feeds` an argument and is that argument with one slice
    replaced by `tt.scatter`, where nothing else reads the argument. The function then returns the slice in the result's
    place, marked `tt.updates`, and its index as a further result. The scatter's readers read the argument, so the
    program is right only once `tt-legalize-layout` has made a `tt.update` of the two.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif
