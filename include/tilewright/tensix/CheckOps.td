#ifndef TILEWRIGHT_TENSIX_CHECKOPS_TD
#define TILEWRIGHT_TENSIX_CHECKOPS_TD

include "tilewright/tensix/Dialect.td"
include "tilewright/tensix/Enums.td"
include "tilewright/tt/Enums.td"

def Tensix_BufferOp : Tensix_Op<"buffer", [Pure]> {
  let summary = "Gives back `address`, and tells the checks that a tensor of `tiles` tiles lies there";
  let description = [{
    Whatever is reached by adding to the result must lie within the tensor. Operations with the same attributes mean
    the same tensor, and `number` tells apart those with one name. In L1, `holders` says how many workers have a
    share of it; its space in the others is not written.

    | Role | When the launch starts | The program |
    |---|---|---|
    | `constant` | holds data | only reads it |
    | `temporary` | is undefined | writes each tile before it reads it |
    | `result` | is undefined | does the same, and writes every tile |
    | `state` | holds data | reads and writes it |
  }];
  let arguments = (ins StrAttr:$label, Tensix_Role:$role, Tensix_Space:$space, TT_Format:$format, I32:$address,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$tiles, DefaultValuedAttr<I32Attr, "0">:$number,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$holders);
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::llvm::StringRef":$label, "Role":$role, "Space":$space,
                                 "tt::Format":$format, "::mlir::Value":$address, "uint32_t":$tiles, "uint32_t":$number), [{
    build($_builder, $_state, type, label, role, space, format, address, tiles, number, nullptr);
  }]>];
  let results = (outs I32:$base);
  let assemblyFormat = [{
    $role $space $format $address `tiles` $tiles `named` $label (`number` $number^)? (`holders` $holders^)? attr-dict
  }];
}

def Tensix_WaypointOp : Tensix_Op<"waypoint"> {
  let summary = "One thread notes for the watcher that it has reached the binary's site number `site`";
  let arguments = (ins Tensix_Thread:$thread, I32Attr:$site);
  let assemblyFormat = "$thread $site attr-dict";
}

def Tensix_FaultOp : Tensix_Op<"fault"> {
  let summary = "One thread fails the call with the text of site number `site`, which shows `value`, and carries on";
  let arguments = (ins Tensix_Thread:$thread, I32Attr:$site, I32:$value);
  let assemblyFormat = "$thread $site `with` $value attr-dict";
}

#endif
