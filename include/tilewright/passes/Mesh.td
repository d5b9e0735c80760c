#ifndef TILEWRIGHT_PASSES_MESH_TD
#define TILEWRIGHT_PASSES_MESH_TD

include "mlir/Pass/PassBase.td"

def LowerCollectives : Pass<"tt-lower-collectives", "::mlir::func::FuncOp"> {
  let summary = "Expresses collectives in exchanges and composites";
  let description = [{
    Needs the function to be marked `tt.per_chip` if it has collectives. Guarantees that only `tt.exchange` crosses
    chips. A reduction is a `tt.reduce` of what was exchanged, so its order is fixed.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect"];
}

def Partition : Pass<"tt-partition", "::mlir::func::FuncOp"> {
  let summary = "Turns a function over whole tensors into the one that each chip of the mesh runs";
  let description = [{
    Needs primitives on `f32`, `i32` and `i1`, and pins. Chooses for each generic which dimensions of its domain to
    split over the mesh; how its operands must lie then follows from how it indexes them. Among the choices that keep
    the pins and fit a chip's DRAM, it looks for the fastest.

    Guarantees that shapes are one chip's, that no pin remains, and that arguments and results carry `tt.splits`.
    Split constants become `tt.piece`, and data crosses chips in `tt.exchange`. A function that is marked
    `tt.per_chip` has this form already, and only gets its `tt.splits`.
  }];
  let options = [
    Option<"explains", "explain", "bool", "false", "Emit a remark that says what was chosen">
  ];
  let dependentDialects = ["::tilewright::tt::TTDialect", "::tilewright::tensix::TensixDialect"];
}

def OverlapExchanges : Pass<"tt-overlap-exchanges", "::mlir::func::FuncOp"> {
  let summary = "Gives the workers something to do while each exchange is under way";
  let description = [{
    Needs fused primitives. Where it pays, cuts a large exchange in two, together with the generics that make and
    read its tensor, so that one half travels while the other is made or read. Then moves
    generics that do not depend on an exchange to just after it.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect", "::tilewright::tensix::TensixDialect"];
}

#endif
