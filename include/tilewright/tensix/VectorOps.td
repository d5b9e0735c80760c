#ifndef TILEWRIGHT_TENSIX_VECTOROPS_TD
#define TILEWRIGHT_TENSIX_VECTOROPS_TD

include "tilewright/tensix/Dialect.td"
include "tilewright/tensix/Enums.td"
include "tilewright/tensix/VectorEnums.td"

def Tensix_RowsAttr : DefaultValuedAttr<ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<32>]>, "32">;

def Tensix_MapOp : Tensix_Op<"map"> {
  let summary = "Scalar arithmetic on the vector unit, at each position of some Dst slots";
  let description = [{
    The region takes one `f32` or `i32` from each of `inputs` and yields one for each of `outputs`; a slot may be
    both. It holds `arith` and `math` ops on `f32`, `i32` and `i1`, and may use `i32` values from outside.

    `coarse` says that the results will be rounded to bf16, so math functions need only be that accurate. Registers
    spill to the two slots from `scratch` on. Only the first `rows` rows of the results are defined, which saves time.

    Three more attributes save loads and stores. `row_values` lists the input slots that hold one value in each row,
    and `column_values` those with one in each column. `reduces` says that the outputs are the first inputs, and are
    accumulators that only a `tensix.reduce` along that axis will read: an element may then join any of them in its line.
  }];
  let arguments = (ins DenseI32ArrayAttr:$inputs, DenseI32ArrayAttr:$outputs, UnitAttr:$coarse,
                       OptionalAttr<I32Attr>:$scratch, Tensix_RowsAttr:$rows, OptionalAttr<Tensix_Axis>:$reduces,
                       OptionalAttr<DenseI32ArrayAttr>:$row_values, OptionalAttr<DenseI32ArrayAttr>:$column_values);
  let regions = (region SizedRegion<1>:$body);
  let builders = [OpBuilder<(ins "llvm::ArrayRef<int32_t>":$inputs, "llvm::ArrayRef<int32_t>":$outputs, "bool":$coarse,
                                 "mlir::IntegerAttr":$scratch, CArg<"uint32_t", "32">:$rows), [{
    build($_builder, $_state, inputs, outputs, coarse, scratch, rows, {}, {}, {});
  }]>];
  let assemblyFormat = [{
    $inputs `->` $outputs (`coarse` $coarse^)? (`scratch` $scratch^)? (`rows` $rows^)? (`reduces` $reduces^)?
    (`row_values` $row_values^)? (`column_values` $column_values^)? $body attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Tensix_PositionOp : Tensix_Op<"position", [Pure, HasParent<"MapOp">]> {
  let summary = "The row or column within the tile, from 0 to 31";
  let arguments = (ins Tensix_Axis:$axis);
  let results = (outs I32:$position);
  let assemblyFormat = "$axis attr-dict";
}

def Tensix_ReduceOp : Tensix_Op<"reduce"> {
  let summary = "Combines the 32 rows or columns of some slots, and repeats the result in all of them";
  let description = [{
    The region takes two values for each slot, one set after the other, and yields one. It must be associative and
    commutative. `coarse`, `scratch` and `rows` are as for `tensix.map`; a reduction of rows still reads all 32.

    A reduction of columns that `compacts` leaves its 32 results in the first 64 elements of each slot, and nothing else. One
    that has `parts` combines so many of those, sixteen to a tile, in place of columns. They lie in its slots, and in
    each further set of as many slots.
  }];
  let arguments = (ins Tensix_Axis:$axis, DenseI32ArrayAttr:$slots, OptionalAttr<I32Attr>:$scratch,
                       Tensix_RowsAttr:$rows, UnitAttr:$coarse, UnitAttr:$compacts, OptionalAttr<I32Attr>:$parts);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $axis $slots (`coarse` $coarse^)? (`scratch` $scratch^)? (`rows` $rows^)? (`compacts` $compacts^)?
    (`parts` $parts^)? $body attr-dict
  }];
  let extraClassDeclaration = [{
    static constexpr int kPartsPerTile = 16;
    /// The slots that it reads.
    ::llvm::SmallVector<int32_t> getSources();
  }];
  let hasRegionVerifier = 1;
}

def Tensix_ProductOp : Tensix_Op<"product"> {
  let summary = "Adds the matrix product of two slots to a third, in true `f32` or `i32` on the vector unit";
  let description = [{
    The four slots from `scratch` on are overwritten, and so may `left` and `right` be. `rows` is as for `tensix.map`.
    `narrow` says that no product of two of the integers reaches 2^17 in size, so that floats can do the work.
  }];
  let arguments = (ins TypeAttr:$element_type, I32Attr:$left, I32Attr:$right, I32Attr:$sum, I32Attr:$scratch,
                       Tensix_RowsAttr:$rows, UnitAttr:$narrow);
  let assemblyFormat = [{
    $element_type (`narrow` $narrow^)? $left `,` $right `into` $sum `scratch` $scratch (`rows` $rows^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tensix_TopKOp : Tensix_Op<"top_k"> {
  let summary = "Keeps the greatest 32 words of each column of two slots in `best`, the greatest first";
  let description = [{
    Words compare as sign and magnitude. `best` must be in order already. If `sorted`, each column of `others` must be in
    order too, or else be the rest that another `top_k` has left. `others` is overwritten: with that rest if it `keeps_rest`.

    Only the first `columns` are needed. If that is 1, `best` repeats its first column as far as the operands did theirs.
  }];
  let arguments = (ins I32Attr:$best, I32Attr:$others, UnitAttr:$sorted, UnitAttr:$keeps_rest,
                       Tensix_RowsAttr:$columns);
  let assemblyFormat = "(`sorted` $sorted^)? $others `into` $best (`keeps_rest` $keeps_rest^)? (`columns` $columns^)? attr-dict";
  let hasVerifier = 1;
}

def Tensix_NormOp : Tensix_Op<"norm"> {
  let summary = "Turns the sums of `tensix.squares` into an operand of `tensix.offset`, in the first of their `slots`";
  let description = [{
    It bounds the Euclidean norm of each row of a left operand, or of each column of a right one. The bound is 0 if all
    squares have underflowed. For a norm of 2^60 or more it is 0 in the first `lines` rows or columns, and as large as can
    be in the others, which are padding. Of a left operand's last slot, only the first `filled` columns count.
  }];
  let arguments = (ins Tensix_Side:$side, DenseI32ArrayAttr:$slots, Tensix_RowsAttr:$lines, Tensix_RowsAttr:$filled);
  let assemblyFormat = "$side $slots (`lines` $lines^)? (`filled` $filled^)? attr-dict";
  let hasVerifier = 1;
}

def Tensix_YieldOp : Tensix_Op<"yield", [Pure, Terminator, ParentOneOf<["MapOp", "ReduceOp"]>]> {
  let summary = "Ends a region of the vector unit";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

// After instruction selection.

def Tensix_SweepOp : Tensix_Op<"sweep", [NoTerminator, NoRegionArguments, SingleBlock]> {
  let summary = "A loop nest over Dst whose body is vector instructions in SSA form";
  let description = [{
    Loop `i`, outermost first, runs `trips[i]` times and moves every Dst address in the body on by `steps[i]` each
    time. No trip reads what another writes. `scratch` is as for `tensix.map`. If the body asks for its row or column,
    each loop must move them by the same amount on every trip.
  }];
  let arguments = (ins DenseI32ArrayAttr:$trips, DenseI32ArrayAttr:$steps, OptionalAttr<I32Attr>:$scratch);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$trips `by` $steps (`scratch` $scratch^)? $body attr-dict";
  let hasRegionVerifier = 1;
}

def Tensix_LanesOp : Tensix_Op<"lanes", [HasParent<"SweepOp">]> {
  let summary = "One vector instruction; each `i32` stands for the bits in all 32 lanes of a register";
  let description = [{
    The table shows immediates in brackets: `store[64](x)` is written `store(%x) with [64]`.

    | Opcode | Meaning |
    |---|---|
    | `constant[bits]`, `broadcast(scalar)` | the same in every lane; `scalar` comes from outside the sweep |
    | `row`, `column` | where in the tile each lane is, on this trip |
    | `lane` | twice the number of each lane, counted along four rows of eight |
    | `load[address]`, `store[address](x)` | four rows of Dst, even or odd columns |
    | `mad(a, b, c)`, `negate(x)` | floating-point `a * b + c`; a flip of the sign bit |
    | `add`, `and`, `or`, `xor`, `not`, `absolute`, `leading_zeros`, `add_immediate[n]` | integer arithmetic |
    | `subtract_from(a, b)` | `b - a` |
    | `shift(x, n)`, `shift_immediate[n](x)` | left, or logically right if `n` is negative |
    | `exponent`, `biased_exponent`, `mantissa`, `significand` | a float's field; the last has the hidden bit |
    | `set_sign[n](x)`, `set_exponent[n](x)`, `set_mantissa[n](x)` | `x` with one field replaced |
    | `copy_sign(from, x)`, `copy_exponent(from, x)`, `copy_mantissa(from, x)` | the same, with the field of `from` |
    | `to_float(x)`, `to_byte(x)` | from sign and magnitude; to the nearest magnitude, at most 255 |
    | `sort(a, b)` | the lesser and the greater, as sign and magnitude |
    | `rotate(x)`, `transpose(a, b, c, d)` | each row of eight lanes right by one; rows between four registers |
    | `choose[tests](tested, chosen, otherwise)` | `chosen` where all of up to three tests hold, else `otherwise` |

    `choose` has one or two results. Its tests are SFPSETCC's modes: 0 negative, 2 not zero, 4 not negative, 6 zero.
  }];
  let arguments = (ins Tensix_LaneOpcode:$opcode, OptionalAttr<DenseI32ArrayAttr>:$immediates, Variadic<I32>:$inputs);
  let results = (outs Variadic<I32>:$outputs);
  let assemblyFormat = "$opcode `(` $inputs `)` (`with` $immediates^)? attr-dict (`:` type($outputs)^)?";
  let hasVerifier = 1;
}

def Tensix_DiagonalProductOp : Tensix_Op<"diagonal_product"> {
  let summary = "The rest of a `tensix.product`, once sweeps have spread the right operand's diagonals over four slots";
  let arguments = (ins TypeAttr:$element_type, I32Attr:$left, I32Attr:$diagonals, I32Attr:$sum, Tensix_RowsAttr:$rows);
  let assemblyFormat = "$element_type $left `,` $diagonals `into` $sum (`rows` $rows^)? attr-dict";
  let hasVerifier = 1;
}

// After register allocation.

def Tensix_RepeatOp : Tensix_Op<"repeat", [NoTerminator, NoRegionArguments, SingleBlock]> {
  let summary = "A `tensix.sweep` with registers assigned, but with hazards still open";
  let description = [{
    Both regions hold `tensix.issue` and `tensix.issue_half`. `setup` runs once. The registers `row` and `column` hold
    each lane's position, and move on with the Dst address.
  }];
  let arguments = (ins DenseI32ArrayAttr:$trips, DenseI32ArrayAttr:$steps, OptionalAttr<I32Attr>:$row,
                       OptionalAttr<I32Attr>:$column);
  let regions = (region SizedRegion<1>:$setup, SizedRegion<1>:$body);
  let assemblyFormat = "$trips `by` $steps (`row` $row^)? (`column` $column^)? `setup` $setup `each` $body attr-dict";
  let hasRegionVerifier = 1;
}

def Tensix_IssueHalfOp : Tensix_Op<"issue_half", [HasParent<"RepeatOp">]> {
  let summary = "The SFPLOADI `word`, whose immediate is the half of `scalar` that its mode loads";
  let arguments = (ins I32Attr:$word, I32:$scalar);
  let assemblyFormat = "$word `,` $scalar attr-dict";
}

#endif
