#ifndef TILEWRIGHT_SCHED_OPS_TD
#define TILEWRIGHT_SCHED_OPS_TD

include "tilewright/sched/Attributes.td"
include "tilewright/tt/ReadInterface.td"
include "tilewright/tt/Enums.td"

class Sched_Op<string mnemonic, list<Trait> traits = []> : Op<Sched_Dialect, mnemonic, traits>;

def Sched_ProgramOp : Sched_Op<"program", [SingleBlock, NoRegionArguments]> {
  let summary = "What one call does on each chip";
  let description = [{
    Its verifier rejects a buffer or channel that leaves L1, two live ones that overlap, a read of a buffer before its
    write, and a missing wait. Addresses and waits are checked once the program is `allocated` and `synchronized`.
  }];
  let arguments = (ins UnitAttr:$allocated, UnitAttr:$synchronized, OptionalAttr<I64Attr>:$predicted_cycles);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$work);
  let assemblyFormat = [{
    (`allocated` $allocated^)? (`synchronized` $synchronized^)? (`predicted_cycles` $predicted_cycles^)? $work attr-dict
    (`->` type($results)^)?
  }];
  let hasRegionVerifier = 1;
}

def Sched_ReturnOp : Sched_Op<"return", [Terminator, HasParent<"ProgramOp">]> {
  let summary = "Names the buffers that hold the program's results";
  let arguments = (ins Variadic<Sched_BufferType>:$buffers);
  let assemblyFormat = "attr-dict ($buffers^ `:` qualified(type($buffers)))?";
}

def Sched_BufferOp : Sched_Op<"buffer", [HasParent<"ProgramOp">]> {
  let summary = "Declares a buffer, which lives from its first use to its last";
  let description = [{
    | Role | Holds at the start | Is `at` |
    |---|---|---|
    | `temporary` | nothing | an address in L1, or an offset in DRAM's scratch memory |
    | `weights` | the `tt.weights` that it is `of` | an offset among the weights |
    | `input`, `state` | the argument that it is `of` | the number of the launch's binding |
    | `output` | nothing | the same |

    A temporary is `of` weights if it gets a copy of them. An earlier entry point stores weights that are `borrowed`.
  }];
  let arguments = (ins Sched_Role:$role, OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$at,
                       Optional<AnyStaticShapeTensor>:$of, UnitAttr:$borrowed);
  let results = (outs Sched_BufferType:$buffer);
  let assemblyFormat = [{
    (`borrowed` $borrowed^)? $role (`at` $at^)? (`of` $of^ `:` type($of) `as`)? attr-dict qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Sched_CopyOp : Sched_Op<"copy", [HasParent<"ProgramOp">]> {
  let summary = "Each worker starts to copy its share of some weights into L1, and goes on whenever its reader is idle";
  let description = [{
    A `resident` copy is made when the program is loaded, and stays from call to call. With `first_rows`, only what a
    read of each tile's first row needs is copied. If a channel is `from` the target, that gets the channel's first pages.
  }];
  let arguments = (ins Sched_BufferType:$from, Sched_BufferType:$to, UnitAttr:$resident, UnitAttr:$first_rows);
  let results = (outs Sched_TokenType:$done);
  let assemblyFormat = [{
    (`resident` $resident^)? (`first_rows` $first_rows^)? $from `to` $to attr-dict
    `:` qualified(type($from)) `to` qualified(type($to))
  }];
  let hasVerifier = 1;
}

def Sched_RegionOp : Sched_Op<"region", [HasParent<"ProgramOp">, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Work that all workers do in one kernel";
  let description = [{
    It holds a `sched.update`, or one or more `sched.compute` under one sharding of the rows: its members. Several members
    take one row of tiles at a time, pass it on in buffers with `one_row`, and share a `handover` channel.

    A region with a `flag`, a buffer of one boolean, is skipped if that is true, and leaves garbage in its results. A
    `fallback` is skipped if it is false instead, and is priced as if it were.
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$predicted_cycles, Optional<Sched_BufferType>:$flag, UnitAttr:$fallback);
  let builders = [OpBuilder<(ins "::mlir::Type":$done, "::mlir::IntegerAttr":$cycles), [{
    build($_builder, $_state, done, cycles, ::mlir::Value(), ::mlir::UnitAttr());
  }]>];
  let results = (outs Sched_TokenType:$done);
  let regions = (region SizedRegion<1>:$work);
  let assemblyFormat = [{
    (`fallback` $fallback^)? (`flag` $flag^ `:` qualified(type($flag)))? (`predicted_cycles` $predicted_cycles^)? $work
    attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Sched_ComputeOp : Sched_Op<"compute", [HasParent<"RegionOp">, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "One `tt.generic`, with the ways of its operands and results";
  let description = [{
    Without a `sharding`, the results' tiles are interleaved over the workers. Only the first `rows` rows of each tile are
    computed. Each reader keeps so many long reads `in_flight`. In a contraction that is `narrow`, no product of two
    integers reaches 2^17. A sum is `safe` on the matrix unit if it has no negative term, or two terms of which one is finite.
    An element-wise member may work `beside` the region's first, a contraction that is then one row ahead of it.
  }];
  let arguments = (ins OptionalAttr<Sched_ShardingAttr>:$sharding, OptionalAttr<Sched_BlockingAttr>:$blocking,
                       Sched_OrderAttr:$order, ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<32>]>:$rows,
                       ConfinedAttr<I32Attr, [IntMinValue<1>]>:$in_flight, UnitAttr:$narrow,
                       UnitAttr:$safe, UnitAttr:$beside);
  let regions = (region SizedRegion<1>:$work);
  let assemblyFormat = [{
    (`sharding` `` $sharding^)? (`blocking` `` $blocking^)? `order` `` $order `rows` $rows `in_flight` $in_flight
    (`narrow` $narrow^)? (`safe` $safe^)? (`beside` $beside^)? $work attr-dict
  }];
  let extraClassDeclaration = [{ ::tilewright::tt::GenericOp getGeneric(); }];
  let hasRegionVerifier = 1;
}

def Sched_ChannelOp : Sched_Op<"channel", [ParentOneOf<["RegionOp", "ComputeOp"]>]> {
  let summary = "A FIFO in each worker's L1, with the route by which its pages come";
  let description = [{
    Each worker fills its own pages, unless they are shared: by `multicast`, or by `forwarding` from worker to worker. Each
    page then takes a counter of credits, from `first_counter` on. A channel of `right_norms` reads them `from` packed weights,
    or else gets what the worker measures. That of a right operand with a `lead` takes those pages `from` the target of a copy.
  }];
  let arguments = (ins Sched_Cargo:$cargo, ConfinedAttr<I64Attr, [IntNonNegative]>:$at,
                       ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<1024>]>:$pages,
                       ConfinedAttr<I32Attr, [IntMinValue<1>]>:$page_bytes, OptionalAttr<Sched_SharingAttr>:$multicast,
                       OptionalAttr<Sched_SharingAttr>:$forwarding,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$first_counter,
                       Optional<Sched_BufferType>:$from);
  let results = (outs Sched_ChannelType:$channel);
  let assemblyFormat = [{
    $cargo `at` $at `pages` $pages `of` $page_bytes (`multicast` `` $multicast^)? (`forwarding` `` $forwarding^)?
    (`first_counter` $first_counter^)? (`from` $from^ `:` qualified(type($from)))? attr-dict
  }];
  let extraClassDeclaration = [{
    int64_t getBytes();
    bool isShared() { return getMulticast() || getForwarding(); }
  }];
  let hasVerifier = 1;
}

def Sched_ReadOp : Sched_Op<"read", [HasParent<"ComputeOp">, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<TT_ReadInterface>,
    TypesMatchWith<"gives the buffer's tensor", "buffer", "tensor", "::mlir::cast<BufferType>($_self).getTensor()">]> {
  let summary = "The tensor in a buffer, for one operand";
  let description = [{
    Its tiles come `through` a channel, or are unpacked `in_place` from the worker's own share. The indices of a gather
    do neither. A read may first fill its buffer `from` another in DRAM, for later readers. A `steady` operand stays in Dst
    while others change. With `both_nocs`, the tiles of later workers come over the second NoC.
  }];
  let arguments = (ins Sched_BufferType:$buffer, Optional<Sched_ChannelType>:$channel, Optional<Sched_BufferType>:$from,
                       UnitAttr:$in_place, UnitAttr:$steady, UnitAttr:$both_nocs);
  let results = (outs AnyStaticShapeTensor:$tensor);
  let assemblyFormat = [{
    $buffer (`in_place` $in_place^)? (`steady` $steady^)? (`through` $channel^)? (`both_nocs` $both_nocs^)?
    attr-dict `:` qualified(type($buffer)) (`from` $from^ `:` qualified(type($from)))?
  }];
}

def Sched_WriteOp : Sched_Op<"write", [HasParent<"ComputeOp">,
    TypesMatchWith<"takes the buffer's tensor", "buffer", "tensor", "::mlir::cast<BufferType>($_self).getTensor()">]> {
  let summary = "Puts a result in a buffer: `through` a channel, or else straight into the worker's own share";
  let description = [{
    If the buffer replicates columns that the work cuts, each tile is *pushed* to every worker that has its row.
  }];
  let arguments = (ins AnyStaticShapeTensor:$tensor, Sched_BufferType:$buffer, Optional<Sched_ChannelType>:$channel);
  let assemblyFormat = "$tensor `to` $buffer (`through` $channel^)? attr-dict `:` qualified(type($buffer))";
}

def Sched_UpdateOp : Sched_Op<"update", [HasParent<"RegionOp">]> {
  let summary = "A `tt.update` of buffers";
  let arguments = (ins Sched_BufferType:$state, Sched_BufferType:$slice, Sched_BufferType:$index,
                       Sched_BufferType:$journal, I64Attr:$axis);
  let assemblyFormat = [{
    $state `[` $index `]` `,` $slice `axis` $axis `journal` $journal attr-dict `:` qualified(type(operands))
  }];
  let hasVerifier = 1;
}

def Sched_ExchangeOp : Sched_Op<"exchange", [HasParent<"ProgramOp">]> {
  let summary = "Starts a `tt.exchange` of buffers, once the one before has ended. Regions go on meanwhile";
  let arguments = (ins Sched_BufferType:$from, Sched_BufferType:$to, TT_Route:$route, TT_Along:$along,
                       DefaultValuedAttr<I64Attr, "0">:$dimension, OptionalAttr<DenseI64ArrayAttr>:$targets);
  let results = (outs Sched_TokenType:$done);
  let assemblyFormat = [{
    $route $from `to` $to (`dimension` $dimension^)? (`targets` $targets^)? `along` $along attr-dict
    `:` qualified(type($from)) `to` qualified(type($to))
  }];
  let hasVerifier = 1;
}

def Sched_WaitOp : Sched_Op<"wait", [HasParent<"ProgramOp">]> {
  let summary = "A dependence: each worker waits until `itself`, its `peers` or the whole `grid` has ended some work";
  let description = [{
    Whoever has ended a region has ended all before it. A worker waits for itself to end a copy. A wait for the grid must
    name the exchange that is under way. `peers` and `counter` are as for a `tensix.meet`.
  }];
  let arguments = (ins Variadic<Sched_TokenType>:$tokens, Sched_Scope:$scope, OptionalAttr<I32Attr>:$counter,
                       OptionalAttr<DenseI32ArrayAttr>:$peers);
  let builders = [OpBuilder<(ins "::mlir::ValueRange":$tokens, "Scope":$scope), [{
    build($_builder, $_state, tokens, scope, nullptr, nullptr);
  }]>];
  let assemblyFormat = "`for` $scope `to` `end` $tokens (`counter` $counter^ `peers` $peers)? attr-dict";
  let hasVerifier = 1;
}

#endif
