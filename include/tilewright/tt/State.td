#ifndef TILEWRIGHT_TT_STATE_TD
#define TILEWRIGHT_TT_STATE_TD

include "tilewright/tt/Dialect.td"

def TT_UpdateOp : TT_Op<"update", [Pure]> {
  let summary = "Replaces some slices of a tiled argument, in place";
  let description = [{
    The result must be returned, and the caller passes one buffer for it and for `state`, which nothing else may read.

    Along `axis`, `slice` is cut into one *block* for each column of `index`, and `state` into blocks of the same
    length. Each index says which block of the state its own replaces. The dimensions before the axis are shared out
    evenly among the rows of `index`. An index counts from the end if negative, and one that is out of range fails the
    call. No two of a row may name the same block; the lowest i32 names none, where a row has several.

    The `journal` keeps what is overwritten, from which the runtime restores the state if the call fails for any reason.
    It has the state's format, and two tiles for each tile, or row of a tile, that is replaced.
  }];
  let arguments = (ins AnyStaticShapeTensor:$state, AnyStaticShapeTensor:$slice, AnyStaticShapeTensor:$index,
                       I64Attr:$axis);
  let results = (outs AnyStaticShapeTensor:$result, AnyStaticShapeTensor:$journal);
  let assemblyFormat = "$state `[` $index `]` `,` $slice `axis` $axis attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

#endif
