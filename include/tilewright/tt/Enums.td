#ifndef TILEWRIGHT_TT_ENUMS_TD
#define TILEWRIGHT_TT_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::tilewright::tt" in {
  def TT_Format : I32EnumAttr<"Format", "how a tile holds its elements", [
    I32EnumAttrCase<"F32", 0, "f32">, I32EnumAttrCase<"BF16", 1, "bf16">,
    I32EnumAttrCase<"BFP8", 2, "bfp8">, I32EnumAttrCase<"I32", 3, "i32">, I32EnumAttrCase<"BFP4", 4, "bfp4">]>;

  def TT_Fidelity : I32EnumAttr<"Fidelity", "how many of the matrix unit's four phases a product takes", [
    I32EnumAttrCase<"LoFi", 1, "lofi">, I32EnumAttrCase<"HiFi2", 2, "hifi2">, I32EnumAttrCase<"HiFi3", 3, "hifi3">,
    I32EnumAttrCase<"HiFi4", 4, "hifi4">]>;

  def TT_Tiling : I32EnumAttr<"Tiling", "which dimensions of a generic's domain span a tile", [
    I32EnumAttrCase<"Lanewise", 0, "lanewise">, I32EnumAttrCase<"ReduceColumns", 1, "reduce_columns">,
    I32EnumAttrCase<"ReduceRows", 2, "reduce_rows">, I32EnumAttrCase<"Contract", 3, "contract">]>;

  def TT_Along : I32EnumAttr<"Along", "the axes of the mesh along which chips form a group", [
    I32EnumAttrCase<"First", 0, "first">, I32EnumAttrCase<"Second", 1, "second">, I32EnumAttrCase<"Both", 2, "both">]>;

  def TT_Route : I32EnumAttr<"Route", "who sends what to whom in an exchange", [
    I32EnumAttrCase<"Gather", 0, "gather">, I32EnumAttrCase<"Scatter", 1, "scatter">,
    I32EnumAttrCase<"Permute", 2, "permute">]>;
}

#endif
