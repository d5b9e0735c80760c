#ifndef TILEWRIGHT_TT_STATE_TD
#define TILEWRIGHT_TT_STATE_TD

include "tilewright/tt/Dialect.td"

def TT_UpdateOp : TT_Op<"update", [Pure]> {
  let summary = "Replaces one slice of a tiled argument, in place";
  let description = [{
    The result must be returned, and the caller passes one buffer for it and for `state`, which nothing else may read.
    `index` counts from the end if negative. One that is out of range fails the call.

    The `journal` keeps what is overwritten, from which the runtime restores the state if the call fails for any reason.
    It has the state's format, and two tiles for each of the slice's.
  }];
  let arguments = (ins AnyStaticShapeTensor:$state, AnyStaticShapeTensor:$slice, AnyStaticShapeTensor:$index,
                       I64Attr:$axis);
  let results = (outs AnyStaticShapeTensor:$result, AnyStaticShapeTensor:$journal);
  let assemblyFormat = "$state `[` $index `]` `,` $slice `axis` $axis attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

#endif
