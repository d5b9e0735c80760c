#ifndef TILEWRIGHT_SCHED_ATTRIBUTES_TD
#define TILEWRIGHT_SCHED_ATTRIBUTES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Sched_Dialect : Dialect {
  let name = "sched";
  let cppNamespace = "::tilewright::sched";
  let summary = "Where each tile lies, who computes it, how it travels, and who waits for whom";
  let description = [{
    A `sched.program` holds every decision of the [scheduler](scheduler.md), so that lowering makes none. Each worker runs
    its regions in order, and waits for other workers only at a `sched.wait`.
  }];
  let dependentDialects = ["::tilewright::tt::TTDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

let cppNamespace = "::tilewright::sched" in {
  def Sched_Space : I32EnumAttr<"Space", "a kind of memory", [
    I32EnumAttrCase<"L1", 0, "l1">, I32EnumAttrCase<"Dram", 1, "dram">]>;
  def Sched_Role : I32EnumAttr<"Role", "what a buffer is to the caller", [
    I32EnumAttrCase<"Temporary", 0, "temporary">, I32EnumAttrCase<"Weights", 1, "weights">,
    I32EnumAttrCase<"Input", 2, "input">, I32EnumAttrCase<"Output", 3, "output">, I32EnumAttrCase<"State", 4, "state">]>;
  def Sched_Cargo : I32EnumAttr<"Cargo", "what a channel carries", [
    I32EnumAttrCase<"Operands", 0, "operands">, I32EnumAttrCase<"SteadyOperands", 1, "steady_operands">,
    I32EnumAttrCase<"EpilogueOperands", 2, "epilogue_operands">, I32EnumAttrCase<"Left", 3, "left">,
    I32EnumAttrCase<"Right", 4, "right">, I32EnumAttrCase<"Addends", 5, "addends">,
    I32EnumAttrCase<"LeftNorms", 6, "left_norms">, I32EnumAttrCase<"RightNorms", 7, "right_norms">,
    I32EnumAttrCase<"PartialSums", 8, "partial_sums">, I32EnumAttrCase<"Results", 9, "results">,
    I32EnumAttrCase<"Handover", 10, "handover">]>;
  def Sched_Senders : I32EnumAttr<"Senders", "which worker of each group reads its pages", [
    I32EnumAttrCase<"Edge", 0, "edge">, I32EnumAttrCase<"Diagonal", 1, "diagonal">]>;
  def Sched_Numbering : I32EnumAttr<"Numbering", "which worker takes the first tile of interleaved work", [
    I32EnumAttrCase<"Workers", 0, "workers">, I32EnumAttrCase<"BankAffinity", 1, "bank_affinity">,
    I32EnumAttrCase<"Shifted", 2, "shifted">]>;
  def Sched_Scope : I32EnumAttr<"Scope", "whom a worker waits for", [
    I32EnumAttrCase<"Itself", 0, "itself">, I32EnumAttrCase<"Grid", 1, "grid">, I32EnumAttrCase<"Peers", 2, "peers">]>;
}

def Sched_ShardingAttr : AttrDef<Sched_Dialect, "Sharding"> {
  let mnemonic = "sharding";
  let summary = "Which worker has which block of tiles";
  let description = [{
    Each array has an entry for the batches, the tile rows and the tile columns. An axis is cut into `parts` of `block`
    tiles, of which the last may be short or empty. A block belongs to the worker whose number is the sum of its parts
    times their `strides`. If `block` is 0, every part has the whole axis.

    On a buffer it says where the tiles lie; on a `sched.compute`, who computes what. A reduced axis counts the
    reduction's steps.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$parts, ArrayRefParameter<"int64_t">:$block,
                        ArrayRefParameter<"int64_t">:$strides);
  let assemblyFormat = "`<` `parts` ` ` `[` $parts `]` `block` ` ` `[` $block `]` `strides` ` ` `[` $strides `]` `>`";
  let genVerifyDecl = 1;
}

def Sched_BlockingAttr : AttrDef<Sched_Dialect, "Blocking"> {
  let mnemonic = "blocking";
  let summary = "How a worker's share of a contraction is blocked for L1 and Dst";
  let description = [{
    A worker fills Dst with a subblock of `height` rows of `width` tiles, and takes a panel of so many `subblocks` through
    all its rows. Operands arrive in pages of `depth` tiles along the contracted length. The right operand's panel stays
    in L1 for all rows, unless it `streams`. A left operand of windows may come in patches, which each serve `bands` times
    `height` rows. If the left operand `stays`, all its rows are kept for all panels, which each come during the one before.
    The first `lead` pages of the right operand are copied before the region starts.
  }];
  let parameters = (ins "int64_t":$width, "int64_t":$subblocks, "int64_t":$depth,
                        DefaultValuedParameter<"bool", "false">:$streams, DefaultValuedParameter<"int64_t", "1">:$height,
                        DefaultValuedParameter<"int64_t", "1">:$bands, DefaultValuedParameter<"bool", "false">:$stays,
                        DefaultValuedParameter<"int64_t", "0">:$lead);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Sched_OrderAttr : AttrDef<Sched_Dialect, "Order"> {
  let mnemonic = "order";
  let summary = "Where each worker starts, so that not all ask the same DRAM channel or worker at once";
  let description = [{
    Neighbours may start at different `columns`, `steps` of a reduction, or `batches`. Each part of a contraction's
    columns starts so many `subblocks` later than the one before. Under `bank_affinity`, interleaved tiles go to workers
    near their DRAM channels, and so do a contraction's columns, in place of its sharding's blocks; `shifted` leaves the first worker to the last.
  }];
  let parameters = (ins DefaultValuedParameter<"bool", "false">:$columns, DefaultValuedParameter<"bool", "false">:$steps,
                        DefaultValuedParameter<"bool", "false">:$batches, DefaultValuedParameter<"int64_t", "0">:$subblocks,
                        DefaultValuedParameter<"Numbering", "Numbering::Workers">:$numbering);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Sched_SharingAttr : AttrDef<Sched_Dialect, "Sharing"> {
  let mnemonic = "sharing";
  let summary = "One worker reads for a group that needs the same pages, and sends them on";
  let description = [{
    The `senders` lie on a `diagonal` of the grid, or at the `edge` where the `noc` enters their group. One that `yields`
    leaves the corner to the sender of the other operand.
  }];
  let parameters = (ins "unsigned":$noc, EnumParameter<Sched_Senders>:$senders,
                        DefaultValuedParameter<"bool", "false">:$yields);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Sched_BufferType : TypeDef<Sched_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "Memory for a tiled tensor";
  let description = [{
    Its tiles are interleaved over the workers or the DRAM channels, unless it has a sharding. Of a buffer with `one_row`,
    each worker keeps only the row of tiles that it is at. With `norms`, those of the weights follow their tiles.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tensor, EnumParameter<Sched_Space>:$space,
                        OptionalParameter<"ShardingAttr">:$sharding, DefaultValuedParameter<"bool", "false">:$one_row,
                        DefaultValuedParameter<"bool", "false">:$norms);
  let assemblyFormat = "`<` $tensor `in` $space (`,` struct($sharding, $one_row, $norms)^)? `>`";
  let genVerifyDecl = 1;
}

def Sched_ChannelType : TypeDef<Sched_Dialect, "Channel"> {
  let mnemonic = "channel";
  let summary = "A ring of pages in each worker's L1";
}

def Sched_TokenType : TypeDef<Sched_Dialect, "Token"> {
  let mnemonic = "token";
  let summary = "The end of some work, for which others can wait";
}

#endif
