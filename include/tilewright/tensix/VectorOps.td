#ifndef TILEWRIGHT_TENSIX_VECTOROPS_TD
#define TILEWRIGHT_TENSIX_VECTOROPS_TD

include "tilewright/tensix/Dialect.td"
include "tilewright/tensix/Enums.td"

def Tensix_MapOp : Tensix_Op<"map"> {
  let summary = "Scalar arithmetic on the vector unit, at each position of some Dst slots";
  let description = [{
    The region takes one `f32` or `i32` from each of `inputs` and yields one for each of `outputs`; a slot may be
    both. It holds `arith` and `math` ops on `f32`, `i32` and `i1`, and may use `i32` values from outside.

    `coarse` says that the results will be rounded to bf16, so math functions need only be that accurate. Registers
    spill to the two slots from `scratch` on.
  }];
  let arguments = (ins DenseI32ArrayAttr:$inputs, DenseI32ArrayAttr:$outputs, UnitAttr:$coarse,
                       OptionalAttr<I32Attr>:$scratch);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$inputs `->` $outputs (`coarse` $coarse^)? (`scratch` $scratch^)? $body attr-dict";
}

def Tensix_PositionOp : Tensix_Op<"position", [Pure, HasParent<"MapOp">]> {
  let summary = "The row or column within the tile, from 0 to 31";
  let arguments = (ins Tensix_Axis:$axis);
  let results = (outs I32:$position);
  let assemblyFormat = "$axis attr-dict";
}

def Tensix_FoldOp : Tensix_Op<"fold"> {
  let summary = "Combines the 32 rows or columns of some slots, and repeats the result in all of them";
  let description = [{
    The region takes two values for each slot, one set after the other, and yields one. It must be associative and
    commutative.
  }];
  let arguments = (ins Tensix_Axis:$axis, DenseI32ArrayAttr:$slots, OptionalAttr<I32Attr>:$scratch);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$axis $slots (`scratch` $scratch^)? $body attr-dict";
}

def Tensix_ProductOp : Tensix_Op<"product"> {
  let summary = "Adds the matrix product of two slots to a third, in true `f32` or `i32` on the vector unit";
  let description = [{
    The four slots from `scratch` on are overwritten, and so may `left` and `right` be.
  }];
  let arguments = (ins TypeAttr:$element_type, I32Attr:$left, I32Attr:$right, I32Attr:$sum, I32Attr:$scratch);
  let assemblyFormat = "$element_type $left `,` $right `into` $sum `scratch` $scratch attr-dict";
}

def Tensix_YieldOp : Tensix_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends a region of the vector unit";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

#endif
