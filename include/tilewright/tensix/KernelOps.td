#ifndef TILEWRIGHT_TENSIX_KERNELOPS_TD
#define TILEWRIGHT_TENSIX_KERNELOPS_TD

include "tilewright/tensix/Dialect.td"
include "tilewright/tensix/Enums.td"
include "tilewright/tt/Enums.td"

def Tensix_FifoType : TypeDef<Tensix_Dialect, "Fifo"> {
  let mnemonic = "fifo";
  let summary = "A ring of pages in L1 from one thread to another";
}

// The program's frame.

def Tensix_WorkerOp : Tensix_Op<"worker", [Pure]> {
  let summary = "This worker's number, counted along the rows of the grid";
  let results = (outs I32:$number);
  let assemblyFormat = "attr-dict";
}

def Tensix_WorkerByBankOp : Tensix_Op<"worker_by_bank", [Pure]> {
  let summary = "Another numbering of the workers, under which those that take interleaved tiles have bank affinity";
  let results = (outs I32:$number);
  let assemblyFormat = "attr-dict";
}

def Tensix_ArgumentOp : Tensix_Op<"argument", [Pure]> {
  let summary = "A DRAM base address from the launch: 0 is the weights, 1 the scratch, then inputs and outputs";
  let arguments = (ins I32Attr:$number);
  let results = (outs I32:$base);
  let assemblyFormat = "$number attr-dict";
  let hasVerifier = 1;
}

def Tensix_BeginOp : Tensix_Op<"begin"> {
  let summary = "Starts a kernel on all five threads";
  let description = [{
    No thread passes before the reader has. Dst is used as `dst_sections` parts in turn: one of eight tile slots, or
    two of four, so that packing overlaps arithmetic. All FIFOs start empty. The reader keeps at most `in_flight` long reads
    in flight. A kernel that runs `alone` is the reader's only, holds nothing but prefetches, and costs no handshake.
    In one that `shares_vector`, the math thread and the pack thread both use the vector unit.
    `tensix-split-threads` sets `fifos` to the number of FIFOs that have to be emptied.
  }];
  let arguments = (ins I32Attr:$dst_sections, DefaultValuedAttr<I32Attr, "12">:$fifos,
                       DefaultValuedAttr<I32Attr, "16">:$in_flight, UnitAttr:$alone, UnitAttr:$shares_vector);
  let assemblyFormat = [{
    (`alone` $alone^)? (`shares_vector` $shares_vector^)? `dst_sections` $dst_sections (`in_flight` $in_flight^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_EndOp : Tensix_Op<"end"> {
  let summary = "Ends a kernel: the reader waits until all five threads are done and all writes have landed";
  let assemblyFormat = "attr-dict";
}

def Tensix_BarrierOp : Tensix_Op<"barrier"> {
  let summary = "Between kernels, waits until every worker has got here";
  let assemblyFormat = "attr-dict";
}

def Tensix_DecideOp : Tensix_Op<"decide"> {
  let summary = "All five threads learn whether the first element of a bf16 tensor is other than zero; 1 or 0";
  let description = [{
    Every worker must decide on the same tensor, after a barrier that follows its write. So all take the same way, and
    the static check can follow an `scf.if` or `scf.while` whose condition compares the answer with 0. Within a kernel, that
    must be one `scf.if` around all that the kernel does.
  }];
  let arguments = (ins Tensix_Space:$space, I32:$base);
  let results = (outs I32:$answer);
  let assemblyFormat = "$space $base attr-dict";
}

def Tensix_MeetOp : Tensix_Op<"meet"> {
  let summary = "Between kernels, each worker waits until its peers have got here";
  let description = [{
    `peers` has the same number of words for each worker, with a bit for each worker that it waits for. A meeting takes one
    counter of credits on every worker, which nothing else may take before the next barrier.
  }];
  let arguments = (ins I32Attr:$counter, DenseI32ArrayAttr:$peers);
  let assemblyFormat = "`counter` $counter `peers` $peers attr-dict";
  let hasVerifier = 1;
}

def Tensix_IsUnpreparedOp : Tensix_Op<"is_unprepared"> {
  let summary = "The reader asks whether this is the extra launch that follows the loading of the program; 1 or 0";
  let results = (outs I32:$answer);
  let assemblyFormat = "attr-dict";
}

def Tensix_EndPreparationOp : Tensix_Op<"end_preparation"> {
  let summary = "Ends that launch once all prefetches have landed; what they copied must outlast every later launch";
  let assemblyFormat = "attr-dict";
}

// FIFOs.

def Tensix_FifoOp : Tensix_Op<"fifo", [Pure]> {
  let summary = "Declares one of a kernel's twelve FIFOs";
  let description = [{
    The reader feeds the unpack thread or the writer, and the pack thread feeds the writer or the unpack thread.

    A FIFO that is `shared on` NoC 0 or 1 leads from the reader to the unpack thread, and gets its pages by `tensix.send`
    and `tensix.receive`. Each of them is followed by a seal of 32 bytes, which is the library's. If it is `forwarded`, its
    pages go from worker to worker instead: by `tensix.push` or `tensix.receive`, and then `tensix.forward`.
  }];
  let arguments = (ins I32Attr:$number, Tensix_Thread:$producer, Tensix_Thread:$consumer, I32Attr:$address,
                       I32Attr:$page_bytes, I32Attr:$pages, OptionalAttr<I32Attr>:$noc, UnitAttr:$forwarded);
  let results = (outs Tensix_FifoType:$fifo);
  let assemblyFormat = [{
    $number $producer `->` $consumer `at` $address `pages` $pages `of` $page_bytes (`shared` `on` $noc^)?
    (`forwarded` $forwarded^)? attr-dict
  }];
  let extraClassDeclaration = [{
    /// From one page to the next.
    uint32_t getStride();
  }];
  let hasVerifier = 1;
}

class Tensix_FifoAccessOp<string mnemonic> : Tensix_Op<mnemonic> {
  let arguments = (ins Tensix_FifoType:$fifo);
  let assemblyFormat = "$fifo attr-dict";
  let hasVerifier = 1;
}

def Tensix_ReserveOp : Tensix_FifoAccessOp<"reserve"> {
  let summary = "The producer waits for a free page";
  let results = (outs I32:$address);
}

def Tensix_PushOp : Tensix_FifoAccessOp<"push"> {
  let summary = "The producer hands its page over, once the reads or packs into it have landed";
}

def Tensix_FrontOp : Tensix_FifoAccessOp<"front"> {
  let summary = "The consumer waits for the oldest page, or for the one that is `ahead` of it by so many";
  let arguments = (ins Tensix_FifoType:$fifo, Optional<I32>:$ahead);
  let assemblyFormat = "$fifo (`ahead` $ahead^)? attr-dict";
  let results = (outs I32:$address);
}

def Tensix_PopOp : Tensix_FifoAccessOp<"pop"> {
  let summary = "The consumer frees its page, once the unpacks or writes from it have finished";
}

// Data movement.

class Tensix_TransferOp<string mnemonic, dag flags = (ins)> : Tensix_Op<mnemonic> {
  let arguments = !con((ins I32:$local, Tensix_Space:$space, TT_Format:$format, I32:$base, I32:$tile, I32:$offset,
                            I32:$bytes), flags);
  let assemblyFormat = "$local `,` $space $format $base `[` $tile `]` `offset` $offset `bytes` $bytes attr-dict";
}

def Tensix_ReadOp : Tensix_TransferOp<"read", (ins UnitAttr:$either_way)> {
  let summary = "The reader starts to copy part of a tensor's tile to `local`";
  let description = [{
    Tile `t` lives in worker `t % workers`, or DRAM channel `t % channels`, at `base` plus the size of the earlier
    tiles there. `local` and `offset` must agree modulo 32.

    With `either_way`, a tile of a later worker comes over NoC 1, which is the shorter way but takes longer to start.
  }];
}

def Tensix_WriteOp : Tensix_TransferOp<"write"> {
  let summary = "The writer starts to copy from `local` to part of a tensor's tile; they must agree modulo 16";
}

def Tensix_PrefetchOp : Tensix_Op<"prefetch"> {
  let summary = "The reader queues a copy of a block of a DRAM tensor's tiles, and works on it whenever it waits";
  let description = [{
    The first `bytes` of tile `tile + i * pitch + j` go to tile `i * local_pitch + j` of the buffer at `local`, for
    `i < rows` and `j < columns`. The queue outlasts the kernel.
  }];
  let arguments = (ins I32:$local, TT_Format:$format, I32:$base, I32:$tile, I32:$rows, I32:$columns, I32Attr:$pitch,
                       I32Attr:$local_pitch, I32Attr:$bytes);
  let assemblyFormat = [{
    $local `pitch` $local_pitch `,` $format $base `[` $tile `]` `pitch` $pitch `rows` $rows `columns` $columns
    `bytes` $bytes attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_AwaitPrefetchOp : Tensix_Op<"await_prefetch"> {
  let summary = "Between kernels, the reader waits until the prefetch into the buffer at `local` has landed";
  let arguments = (ins I32:$local);
  let assemblyFormat = "$local attr-dict";
}

def Tensix_PeekOp : Tensix_Op<"peek"> {
  let summary = "The writer loads a word that the reader has put in its page";
  let arguments = (ins I32:$local);
  let results = (outs I32:$word);
  let assemblyFormat = "$local attr-dict";
}

def Tensix_FetchOp : Tensix_Op<"fetch"> {
  let summary = "The reader fetches the bits of one element, through a cache that each kernel starts empty";
  let description = [{
    `element` counts in the tile's storage order, face by face. A bf16 comes zero-extended.
  }];
  let arguments = (ins Tensix_Space:$space, TT_Format:$format, I32:$base, I32:$tile, I32:$element);
  let results = (outs I32:$bits);
  let assemblyFormat = "$space $format $base `[` $tile `]` `element` $element attr-dict";
  let hasVerifier = 1;
}

def Tensix_FillOp : Tensix_Op<"fill"> {
  let summary = "The reader stores one word `words` times from `local` on";
  let description = [{
    The words must not be ones that a `tensix.read` into the same page writes too. Like a read, it may finish late.
  }];
  let arguments = (ins I32:$local, I32:$word, I32:$words);
  let assemblyFormat = "$local `,` $word `times` $words attr-dict";
}

def Tensix_ClearPaddingOp : Tensix_Op<"clear_padding"> {
  let summary = "The reader waits for its reads, then zeroes a tile outside its first `rows` and `columns`";
  let arguments = (ins TT_Format:$format, I32:$local, I32:$rows, I32:$columns);
  let assemblyFormat = "$format $local `rows` $rows `columns` $columns attr-dict";
  let hasVerifier = 1;
}

def Tensix_CheckIndexOp : Tensix_Op<"check_index"> {
  let summary = "The reader brings an index into `[0, bound)`";
  let description = [{
    A negative index counts from the end. One that is still out of range gives 0, and fails the call with the
    binary's fault message number `message`.
  }];
  let arguments = (ins I32:$index, I32:$bound, I32:$message);
  let results = (outs I32:$checked);
  let assemblyFormat = "$index `bound` $bound `message` $message attr-dict";
}

// Multicast. A group is the rectangle of workers with corners `first` and `last`. All of them declare a FIFO alike, and
// one of them, the sender, fills its pages for all.

def Tensix_SendOp : Tensix_Op<"send"> {
  let summary = "The sender passes on the part of its page from byte `from` up to byte `to`";
  let description = [{
    The reader does not wait. The part is multicast once its reads have landed and the whole group has room: on NoC 0 by
    the reader, and on NoC 1 by the writer. Parts follow one another, and the last pushes the page on every worker of
    the group.

    In one kernel, a FIFO keeps its sender, group and counter, and a worker sends only one FIFO on NoC 0. The multicasts
    of two senders need a barrier between them if they pass the same router of the same NoC.

    The FIFO takes one counter of credits for each of its pages, from `counter` on. No other FIFO with the same sender may take
    them before the next barrier.
  }];
  let arguments = (ins Tensix_FifoType:$fifo, I32:$from, I32:$to, I32:$counter, I32:$first, I32:$last);
  let assemblyFormat = "$fifo `bytes` $from `to` $to `counter` $counter `group` $first `to` $last attr-dict";
  let hasVerifier = 1;
}

def Tensix_ReceiveOp : Tensix_Op<"receive"> {
  let summary = "In place of a push, another reader of the group offers its reserved page to the sender";
  let arguments = (ins Tensix_FifoType:$fifo, I32:$counter, I32:$sender);
  let assemblyFormat = "$fifo `counter` $counter `sender` $sender attr-dict";
  let hasVerifier = 1;
}

def Tensix_ForwardOp : Tensix_Op<"forward"> {
  let summary = "The writer passes the page that was last pushed or received on to the worker that is `next`";
  let description = [{
    It waits until the page is full and that worker has offered one, on a counter as for `tensix.send`. A worker forwards
    every page of a FIFO or none. It cannot both forward and send on NoC 0 in one kernel.
  }];
  let arguments = (ins Tensix_FifoType:$fifo, I32:$counter, I32:$next);
  let assemblyFormat = "$fifo `counter` $counter `to` $next attr-dict";
  let hasVerifier = 1;
}

// Dst and the matrix unit. A slot is one tile of 32-bit values in the current section of Dst.

def Tensix_AcquireDstOp : Tensix_Op<"acquire_dst"> {
  let summary = "The math thread waits for the next section of Dst";
  let assemblyFormat = "attr-dict";
}

def Tensix_CommitDstOp : Tensix_Op<"commit_dst"> {
  let summary = "The section passes from the math thread to the pack thread";
  let assemblyFormat = "attr-dict";
}

def Tensix_ReleaseDstOp : Tensix_Op<"release_dst"> {
  let summary = "The pack thread frees the section";
  let assemblyFormat = "attr-dict";
}

def Tensix_LoadOp : Tensix_Op<"load"> {
  let summary = "Unpacks a tile from L1 into a slot; f32 and i32 keep every bit";
  let description = [{
    Two modes exist for bf16 alone. `transposed` transposes each face, and expects that the reader has swapped the
    second face with the third. `row` repeats the first row of the first two faces, and uses nothing else of the tile.
  }];
  let arguments = (ins TT_Format:$format, Tensix_LoadMode:$mode, I32:$local, I32Attr:$slot);
  let assemblyFormat = "$format $mode $local `into` $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_AddOp : Tensix_Op<"add"> {
  let summary = "Adds a bf16 tile to a slot on the matrix unit; `mode` is as for `tensix.load`";
  let arguments = (ins Tensix_LoadMode:$mode, I32:$local, I32Attr:$slot);
  let assemblyFormat = "$mode $local `into` $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_AddSumOp : Tensix_Op<"add_sum"> {
  let summary = "Adds to a slot the sum of a bf16 tile and a bf16 `row`, which keeps ten bits of fraction";
  let arguments = (ins I32:$local, I32:$row, I32Attr:$slot);
  let assemblyFormat = "$local `,` $row `into` $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_MaximaOp : Tensix_Op<"maxima"> {
  let summary = "Keeps the greatest of a bf16 tile's 32 rows or columns in a slot, on the matrix unit";
  let description = [{
    The slot must start with 1 in its last face, and minus infinity in the others. Only a `tensix.spread` can read it.
  }];
  let arguments = (ins Tensix_Axis:$axis, I32:$local, I32Attr:$slot);
  let assemblyFormat = "$axis $local `into` $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_SpreadOp : Tensix_Op<"spread"> {
  let summary = "Repeats what `tensix.maxima` has kept in all rows or columns of its slot";
  let arguments = (ins Tensix_Axis:$axis, I32Attr:$slot);
  let assemblyFormat = "$axis $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_ClearOp : Tensix_Op<"clear"> {
  let summary = "Zeroes `width` slots, for the matrix unit to add to";
  let description = [{
    The slots are only marked as empty, so the matrix unit must reach them before the vector unit does.
  }];
  let arguments = (ins I32Attr:$width, DefaultValuedAttr<I32Attr, "0">:$slot);
  let assemblyFormat = "`width` $width (`from` $slot^)? attr-dict";
  let hasVerifier = 1;
}

def Tensix_SquaresOp : Tensix_Op<"squares"> {
  let summary = "Adds the squares of the elements of `depth` bf16 tiles to a slot, each up to 8% too small";
  let description = [{
    `gap` other tiles lie between one and the next. The last tile's squares go to `last_slot`.
  }];
  let arguments = (ins I32:$local, I32Attr:$depth, I32Attr:$gap, I32Attr:$slot, I32Attr:$last_slot);
  let assemblyFormat = "$local `depth` $depth `gap` $gap `into` $slot `last` $last_slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_OffsetOp : Tensix_Op<"offset"> {
  let summary = "Adds the offsets that [exclude the erratum](numerics.md#the-erratum) to `width` slots, and takes them off";
  let description = [{
    `left` is a bf16 tile that a `tensix.norm` has made of a left operand. `right` is `width` such tiles of a right
    operand, of which only the first two faces are used. Their products are the offsets. These are added `additions` times,
    and then subtracted `subtractions` times.
  }];
  let arguments = (ins I32:$left, I32:$right, TT_Format:$right_format, Tensix_LoadMode:$right_mode, I32Attr:$width,
                       I32Attr:$additions, I32Attr:$subtractions, I32Attr:$slot);
  let assemblyFormat = [{
    $left `,` $right_format $right_mode $right `width` $width `plus` $additions `minus` $subtractions `into` $slot attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_MatmulOp : Tensix_Op<"matmul"> {
  let summary = "Adds tile products to `width` slots on the matrix unit";
  let description = [{
    Slot `slot + j` gains the sum over `k < depth` of bf16 tile `left[k]` times tile `right[k * (width + gap) + j]`, in
    the first `phases` fidelity phases. The right tiles are bf16, bfp8 or bfp4, and `right_mode` is as for `tensix.load`.
    `tensix-split-threads` sets `pairs` on a product that runs together with the next one.
  }];
  let arguments = (ins I32:$left, I32:$right, TT_Format:$right_format, Tensix_LoadMode:$right_mode, I32Attr:$depth,
                       I32Attr:$width, I32Attr:$phases, DefaultValuedAttr<I32Attr, "0">:$gap,
                       DefaultValuedAttr<I32Attr, "0">:$slot, UnitAttr:$pairs);
  let assemblyFormat = [{
    $left `,` $right_format $right_mode $right `depth` $depth `width` $width (`gap` $gap^)? `phases` $phases
    (`into` $slot^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_WindowLoadOp : Tensix_Op<"window_load"> {
  let summary = "Unpacks a tile into a slot from rows of a patch";
  let description = [{
    A patch holds bf16 in strips of 16 columns, row after row. `window` lists a stride, three periods with a jump each,
    the bytes from one strip to the next, a width, a line stride and a number of lines. Each period divides the next.

    Position `p` stands for the row of the patch that is `p` strides down, and one jump further for each period in `p`.
    The tile has the 32 rows from `position` on, and the first is at `local`.

    The first period is a line of an image, and the second an image. A position lies at `x` plus a stride for each
    earlier one in its line, and at `y` plus a line stride for each earlier line in its image. Outside the width or the
    lines, its row is full of the bf16 whose bits are `fill`. A width or a number of lines of 2^30 is no bound.
  }];
  let arguments = (ins I32:$local, I32:$position, I32:$x, I32:$y, DenseI32ArrayAttr:$window, I32Attr:$fill, I32Attr:$slot);
  let assemblyFormat = "$local `at` $position `,` $x `,` $y `window` $window `fill` $fill `into` $slot attr-dict";
  let hasVerifier = 1;
}

def Tensix_WindowMatmulOp : Tensix_Op<"window_matmul"> {
  let summary = "A `tensix.matmul` whose left tiles are windows of a patch, as for `tensix.window_load`";
  let description = [{
    `sweeps` is three nested loops, innermost first. Each has a count, and what it adds to `left`, `x` and `y`; only the
    first may change `x`. Rows outside the image are zero.
  }];
  let arguments = (ins I32:$left, I32:$position, I32:$x, I32:$y, I32:$right, DenseI32ArrayAttr:$window,
                       DenseI32ArrayAttr:$sweeps, TT_Format:$right_format, Tensix_LoadMode:$right_mode, I32Attr:$width,
                       I32Attr:$phases, DefaultValuedAttr<I32Attr, "0">:$gap, DefaultValuedAttr<I32Attr, "0">:$slot);
  let assemblyFormat = [{
    $left `at` $position `,` $x `,` $y `window` $window `sweeps` $sweeps `,` $right_format $right_mode $right
    `width` $width (`gap` $gap^)? `phases` $phases (`into` $slot^)? attr-dict
  }];
  let extraClassDeclaration = [{
    uint32_t getDepth();
  }];
  let hasVerifier = 1;
}

def Tensix_WindowSquaresOp : Tensix_Op<"window_squares"> {
  let summary = "A `tensix.squares` of the windows that a `tensix.window_matmul` takes";
  let arguments = (ins I32:$left, I32:$position, I32:$x, I32:$y, DenseI32ArrayAttr:$window, DenseI32ArrayAttr:$sweeps,
                       I32Attr:$slot, I32Attr:$last_slot);
  let assemblyFormat = [{
    $left `at` $position `,` $x `,` $y `window` $window `sweeps` $sweeps `into` $slot `last` $last_slot attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_PackOp : Tensix_Op<"pack"> {
  let summary = "Packs a slot into L1, rounding to nearest if the format is bf16";
  let description = [{
    If it `rectifies`, negative values become 0.
  }];
  let arguments = (ins TT_Format:$format, I32Attr:$slot, I32:$local, UnitAttr:$rectifies);
  let assemblyFormat = "$format $slot `into` $local (`rectifies` $rectifies^)? attr-dict";
  let hasVerifier = 1;
}

// Instructions.

def Tensix_BeforePackOp : Tensix_Op<"before_pack", [NoTerminator, NoRegionArguments, SingleBlock]> {
  let summary = "Vector operations that the pack thread runs on the committed section, beside the next one's matmuls";
  let description = [{
    The vector registers exist once. So the math thread can have vector operations only in a kernel that `shares_vector`,
    and only in sections that it cannot acquire before this one is released.
  }];
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict";
}

def Tensix_IssueOp : Tensix_Op<"issue"> {
  let summary = "One constant Tensix instruction in the core's own instruction stream";
  let description = [{
    It is written as its mnemonic and the fields that are not zero, as in `tensix.issue SETC16(word=2 value=1)`, or
    as a number.
  }];
  let arguments = (ins I32Attr:$word);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Tensix_IssueWordOp : Tensix_Op<"issue_word"> {
  let summary = "One Tensix instruction that is computed at run time";
  let arguments = (ins I32:$word);
  let assemblyFormat = "$word attr-dict";
}

#endif
