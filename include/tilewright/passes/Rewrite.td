#ifndef TILEWRIGHT_PASSES_REWRITE_TD
#define TILEWRIGHT_PASSES_REWRITE_TD

include "mlir/Pass/PassBase.td"

def Fuse : Pass<"tt-fuse", "::mlir::func::FuncOp"> {
  let summary = "Merges generics, so that fewer tensors are ever stored";
  let description = [{
    Needs primitives alone. Merges chains of element-wise generics, moves them into the epilogue of the reduction that
    feeds them or into the body of the one that they feed, and recomputes a value for each of its readers where that is
    cheaper than storing it. It never moves work into a matrix product's inner loop, and never gives a generic more
    inputs than Dst can hold. A tensor that is no longer stored keeps its value: a `tt.round` takes its place.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect", "::tilewright::tensix::TensixDialect"];
}

def CutSlabs : Pass<"tt-cut-slabs", "::mlir::func::FuncOp"> {
  let summary = "Computes intermediate tensors that outgrow DRAM a slab at a time";
  let description = [{
    Needs fused primitives. Generics that pass such tensors to each other, as attention over a long sequence does its
    scores, are cut along a dimension that they share, such as the heads or the queries. Each slab runs to its end
    before the next starts, and the smaller results are joined. Without such a dimension nothing changes.
  }];
  let options = [Option<"dramBytes", "dram-bytes", "int64_t", "0", "the capacity to plan for; by default, a chip's">];
}

#endif
