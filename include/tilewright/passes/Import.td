#ifndef TILEWRIGHT_PASSES_IMPORT_TD
#define TILEWRIGHT_PASSES_IMPORT_TD

include "mlir/Pass/PassBase.td"

def ImportPass : Pass<"tt-import", "::mlir::ModuleOp"> {
  let summary = "Turns StableHLO, TOSA, linalg and shapes with `?` into `tt` ops of static shape";
  let description = [{
    Needs functions of [StableHLO](stablehlo.md), or of [TOSA, linalg and tensor ops](operators.md#tosa-and-linalg). Both may
    hold composites too. Each `?` of an argument needs a `dim`, as in `--tt-import='dim=x.0=1..64,x.1=8'`.

    Guarantees what `tt-outline-segments` needs. Functions that were called are gone. Where extents vary, the result is the
    one [schedule](extents.md#schedules) for their whole ranges.
  }];
  let options = [ListOption<"dimensions", "dim", "std::string", "NAME=N or NAME=LOW..HIGH, as tt-compile takes them">];
}

#endif
