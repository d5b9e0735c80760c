#ifndef TILEWRIGHT_PASSES_FRONT_TD
#define TILEWRIGHT_PASSES_FRONT_TD

include "mlir/Pass/PassBase.td"

class FrontPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::tilewright::tt::TTDialect"];
}

def DecomposePass : FrontPass<"tt-decompose"> {
  let summary = "Expresses composites in primitives";
  let description = [{
    Needs a function of one block over tensors of static shape. It may mix composites, primitives, constants, and
    `arith` or `math` ops on whole tensors.

    Guarantees that only `tt.generic`, `tt.view`, `tt.iota` and `arith.constant` remain, that integers are signless,
    and that no view yields an empty tensor. An unsigned argument or result keeps its type in `tt.type`. Each generic
    does one small job. A matmul or convolution is a bare sum of products of two inputs. Composites on f16 and bf16
    compute in f32 and round once. GELU, softmax and the norms give the same primitives whether they are written as
    one composite or spelled out as exporters do.
  }];
  let options = [Option<"coarse", "coarse", "bool", "false", "Float tensors will be held in bf16, where they decide nothing">];
}

def FoldConstantsPass : FrontPass<"tt-fold-constants"> {
  let summary = "Computes what depends on no argument";
  let description = [{
    Needs primitives, of any element type.

    Replaces each generic and each gather whose operands are constants, iotas or views of them by its value, unless
    that is far larger than the data it comes from. Other views stay, so a transposed weight is not copied.
  }];
  let options = [
    Option<"freeElements", "free-elements", "int64_t", "65536", "Results up to this size are folded whatever they grow from">,
    Option<"foldViews", "views", "bool", "false", "Fold every view as well">
  ];
}

def LegalizeDoublesPass : FrontPass<"tt-legalize-doubles"> {
  let summary = "Turns each f64 into the i64 of its bits";
  let description = [{
    Needs primitives. Moving, selecting, comparing and converting an f64 give just the results of IEEE 754, as do its
    sign, maximum and minimum. Any other arithmetic is refused. An argument or result keeps its type in `tt.type`.
  }];
}

def MultiplyDigitsPass : FrontPass<"tt-multiply-digits"> {
  let summary = "Moves products of f32 and of whole numbers to the matrix unit";
  let description = [{
    Needs primitives whose precision has been chosen.

    Where that is estimated to be faster, cuts the operands of a sum of products that would run on the vector unit
    into [digits](numerics.md#products-of-whole-numbers), which the matrix unit multiplies exactly. Other floats than
    those that are known to be whole get [a test, and the sum itself as a fallback](numerics.md#products-of-f32).
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect", "::tilewright::tensix::TensixDialect"];
  let options = [Option<"always", "always", "bool", "false", "Take digits even where they are estimated to be slower">];
}

def LegalizeTypesPass : FrontPass<"tt-legalize-types"> {
  let summary = "Leaves only f32, i32 and i1";
  let description = [{
    Needs primitives without f64. Refuses scalar ops that the vector unit lacks.

    Guarantees that every tensor element and every scalar is f32, i32 or i1, with unchanged results:

    - f16 and bf16 are held in f32, and rounded after each op.
    - i8 and i16 are the low bits of an i32. They are extended wherever the other bits matter, and in results.
    - i64 is two i32 tensors, low words first. A gather's index saturates to i32.

    Every argument and result carries `tt.name` and `tt.type`. One of 64 bits becomes two, the second marked
    `tt.high_words`. Constants stay constants, but `--canonicalize` may find unused words to drop.
  }];
}

#endif
