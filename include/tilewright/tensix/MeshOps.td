#ifndef TILEWRIGHT_TENSIX_MESHOPS_TD
#define TILEWRIGHT_TENSIX_MESHOPS_TD

include "tilewright/tensix/Dialect.td"
include "tilewright/tensix/Enums.td"
include "tilewright/tt/Enums.td"

def Tensix_ChipOp : Tensix_Op<"chip", [Pure]> {
  let summary = "This chip's coordinate along an axis of the mesh";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<1>]>:$axis);
  let results = (outs I32:$coordinate);
  let assemblyFormat = "$axis attr-dict";
}

def Tensix_RouteOp : Tensix_Op<"route"> {
  let summary = "Says to which rank the next permuting exchange takes the block of rank `from`";
  let description = [{
    Every rank of the group needs a route. One to -1 sends nothing, and no two lead to the same rank.
  }];
  let arguments = (ins I32:$from, I32:$to);
  let assemblyFormat = "$from `to` $to attr-dict";
}

def Tensix_ExchangeOp : Tensix_Op<"exchange"> {
  let summary = "Worker 0 has the Ethernet cores start to move blocks of tiles among each group of chips";
  let description = [{
    A block has `tiles` tiles. Tile `i` of block `k` is tile `k * step + i / run * stride + i % run` of its tensor.

    | Pattern | The chip of rank `r` sends | It arrives as |
    |---|---|---|
    | `gather` | block 0 to every rank | block `r` |
    | `scatter` | block `k` to rank `k` | block `r` |
    | `permute` | block 0 to where `tensix.route` says | block 0 |

    A chip sends to itself as to any other. All chips run the same exchanges in the same order, with the same geometry,
    one at a time, and a group has at least two chips. Nothing lands on a chip before it has reached the exchange.

    The other workers pass at once. So a `tensix.barrier` must separate the exchange from earlier kernels that write its
    source or use its destination, and `tensix.await_exchange` from later ones that do.
  }];
  let arguments = (ins Tensix_Pattern:$pattern, Tensix_Group:$group, TT_Format:$format, I32:$tiles,
                       Tensix_Space:$from_space, I32:$from_base, I32:$from_run, I32:$from_stride, I32:$from_step,
                       Tensix_Space:$to_space, I32:$to_base, I32:$to_run, I32:$to_stride, I32:$to_step);
  let assemblyFormat = [{
    $pattern `along` $group $format `tiles` $tiles
    `from` $from_space $from_base `run` $from_run `stride` $from_stride `step` $from_step
    `to` $to_space $to_base `run` $to_run `stride` $to_stride `step` $to_step attr-dict
  }];
}

def Tensix_AwaitExchangeOp : Tensix_Op<"await_exchange"> {
  let summary = "Worker 0 waits until the exchange has read this chip's source and written its destination";
  let assemblyFormat = "attr-dict";
}

#endif
