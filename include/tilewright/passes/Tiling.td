#ifndef TILEWRIGHT_PASSES_TILING_TD
#define TILEWRIGHT_PASSES_TILING_TD

include "mlir/Pass/PassBase.td"

def LegalizeLayout : Pass<"tt-legalize-layout", "::mlir::func::FuncOp"> {
  let summary = "Chooses how each generic and tensor is cut into tiles; a part of `tt-schedule`";
  let description = [{
    Needs primitives on `f32`, `i32` and `i1`. Takes the generics in order, and merges and permutes the dimensions of
    each so that its reads, and those of its consumers, are cheapest. Any choice is correct, because views absorb the
    difference. A costly read that would be repeated becomes a copy.

    Guarantees that each generic has a `tiling`, and reads tensors with a `#tt.tiles` encoding, or `tt.iota`, through at
    most one view. Constants become `tt.weights`, and the results of `tt-split-updates` a `tt.update`. Arguments and results
    keep their own order of elements, and each result is a tensor of its own.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect", "::tilewright::tensix::TensixDialect"];
}

#endif
