#ifndef TILEWRIGHT_PASSES_PRECISION_TD
#define TILEWRIGHT_PASSES_PRECISION_TD

include "mlir/Pass/PassBase.td"

def ChoosePrecisionPass : Pass<"tt-choose-precision", "::mlir::func::FuncOp"> {
  let summary = "Decides what is rounded to bf16, and which products run on the matrix unit";
  let description = [{
    Needs primitives, of any element type, before they are partitioned or fused. It follows the
    [contract](numerics.md#the-contract-of-bf16-bfp8-and-bfp4), and looks at nothing but the graph.

    Guarantees that `rounds_to` on a generic, or `tt.rounded` on an argument or constant, marks each tensor that is
    rounded; that `multiplies` marks each product that the matrix unit may run; and that `fastmath<afn>` marks each scalar
    op that may be coarse. No later pass changes what a tensor is rounded to.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect"];
  let options = [Option<"precision", "precision", "std::string", [{"f32"}], "f32, bf16, bfp8 or bfp4">];
}

#endif
