#ifndef TILEWRIGHT_PASSES_STATE_TD
#define TILEWRIGHT_PASSES_STATE_TD

include "mlir/Pass/PassBase.td"

def SplitUpdates : Pass<"tt-split-updates", "::mlir::func::FuncOp"> {
  let summary = "Takes out the scatters that can update an input in place";
  let description = [{
    Needs composites. Looks for a result that `tt.feeds` an argument and is that argument with whole slices replaced
    by `tt.scatter`, where nothing else reads the argument. On a mesh, the argument needs a pin that keeps the axis whole.
    The function then returns the slices in the result's place, marked `tt.updates`, and their indices as a further
    result. The scatter's readers read the argument, so the program is right only once `tt-legalize-layout` has made a
    `tt.update` of the two.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

#endif
