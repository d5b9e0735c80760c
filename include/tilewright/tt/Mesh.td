#ifndef TILEWRIGHT_TT_MESH_TD
#define TILEWRIGHT_TT_MESH_TD

include "tilewright/tt/Dialect.td"
include "tilewright/tt/Enums.td"

def TT_ShardOp : TT_Op<"shard", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Pins a tensor to the mesh";
  let description = [{
    The result has the input's elements. `spec` has one entry for each dimension: `_` leaves it whole, `0` or `1` splits
    it over that axis of the mesh, and `01` over both. An argument or result takes the same text as `tt.shard`.

    ```mlir
    %pinned = tt.shard %x "0,_,1" : tensor<8x32x96xf32>
    ```
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, StrAttr:$spec);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$input $spec attr-dict `:` type($input)";
  let hasVerifier = 1;
}

// The collectives, for a function that is marked `tt.per_chip`.

class TT_CollectiveOp<string mnemonic, string syntax, dag options> : TT_Op<mnemonic, [Pure]> {
  let arguments = !con((ins StaticShapeTensorOf<[AnyInteger, AnyFloat]>:$input, TT_Along:$along), options);
  let results = (outs StaticShapeTensorOf<[AnyInteger, AnyFloat]>:$result);
  let assemblyFormat = syntax # " `along` $along attr-dict `:` functional-type(operands, results)";
}

def TT_AllGatherOp : TT_CollectiveOp<"all_gather", "$input `axis` $axis", (ins SI64Attr:$axis)> {
  let summary = "Joins the group's tensors along an axis, on each of its chips";
}

def TT_AllReduceOp : TT_CollectiveOp<"all_reduce", "$kind $input", (ins StrAttr:$kind)> {
  let summary = "Combines the group's tensors element by element, by a kind of `tt.reduce`";
}

def TT_ReduceScatterOp
    : TT_CollectiveOp<"reduce_scatter", "$kind $input `axis` $axis", (ins StrAttr:$kind, SI64Attr:$axis)> {
  let summary = "Like `tt.all_reduce`, but the chip of rank `r` gets only part `r` along an axis";
}

def TT_AllToAllOp : TT_CollectiveOp<"all_to_all", "$input `split` $split `concat` $concat",
                                    (ins SI64Attr:$split, SI64Attr:$concat)> {
  let summary = "The chip of rank `r` gets part `r` along `split` of each tensor, and joins these along `concat`";
}

def TT_PermuteOp : TT_CollectiveOp<"permute", "$input `to` $targets", (ins DenseI64ArrayAttr:$targets)> {
  let summary = "The chip of rank `r` sends its tensor to rank `targets[r]`";
  let description = [{ With a target of -1 it sends nothing. A chip that nobody sends to gets zeros. }];
}

// The primitives.

def TT_ExchangeOp : TT_Op<"exchange", [Pure]> {
  let summary = "Moves tensors among each group of chips, without arithmetic";
  let description = [{
    | Route | The result |
    |---|---|
    | `gather` | has a new first dimension, whose index `k` is the input of rank `k` |
    | `scatter` | the same, but for rank `r` only part `r` of each input, which is cut evenly along `dimension` |
    | `permute` | is the input of the rank that `targets` sends here, or garbage |

    Once layouts are legal, the input is a stored tensor, and its parts are whole tiles.
  }];
  let arguments = (ins AnyStaticShapeTensor:$input, TT_Route:$route, TT_Along:$along,
                       DefaultValuedAttr<I64Attr, "0">:$dimension, OptionalAttr<DenseI64ArrayAttr>:$targets);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $route $input (`dimension` $dimension^)? (`to` $targets^)? `along` $along attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def TT_PieceOp : TT_Op<"piece", [Pure]> {
  let summary = "A constant that differs from chip to chip";
  let description = [{
    `pieces` is a constant or a view of one. Its first two dimensions are the chip's coordinates, or have extent 1
    where that coordinate does not matter.
  }];
  let arguments = (ins AnyStaticShapeTensor:$pieces);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$pieces attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

#endif
