#ifndef TILEWRIGHT_TENSIX_ENUMS_TD
#define TILEWRIGHT_TENSIX_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::tilewright::tensix" in {
  def Tensix_Thread : I32EnumAttr<"Thread", "one of a worker's five cores", [
    I32EnumAttrCase<"Reader", 0, "reader">, I32EnumAttrCase<"Unpack", 1, "unpack">, I32EnumAttrCase<"Math", 2, "math">,
    I32EnumAttrCase<"Pack", 3, "pack">, I32EnumAttrCase<"Writer", 4, "writer">]>;

  def Tensix_Space : I32EnumAttr<"Space", "what a tensor's tiles are interleaved over", [
    I32EnumAttrCase<"L1", 0, "l1">, I32EnumAttrCase<"Dram", 1, "dram">]>;

  def Tensix_LoadMode : I32EnumAttr<"LoadMode", "how a tile is placed in Dst", [
    I32EnumAttrCase<"Plain", 0, "plain">, I32EnumAttrCase<"Transposed", 1, "transposed">,
    I32EnumAttrCase<"Row", 2, "row">]>;

  def Tensix_Group : I32EnumAttr<"Group", "the mesh axes along which the chips of a group differ", [
    I32EnumAttrCase<"First", 0, "first">, I32EnumAttrCase<"Second", 1, "second">, I32EnumAttrCase<"Both", 2, "both">]>;

  def Tensix_Pattern : I32EnumAttr<"Pattern", "who sends what to whom in an exchange", [
    I32EnumAttrCase<"Gather", 0, "gather">, I32EnumAttrCase<"Scatter", 1, "scatter">,
    I32EnumAttrCase<"Permute", 2, "permute">]>;

  def Tensix_Role : I32EnumAttr<"Role", "what a launch finds in a buffer, and does to it", [
    I32EnumAttrCase<"Constant", 0, "constant">, I32EnumAttrCase<"Temporary", 1, "temporary">,
    I32EnumAttrCase<"Result", 2, "result">, I32EnumAttrCase<"State", 3, "state">]>;

  def Tensix_Side : I32EnumAttr<"Side", "an operand of a tile product, as it lies in L1", [
    I32EnumAttrCase<"Left", 0, "left">, I32EnumAttrCase<"Right", 1, "right">,
    I32EnumAttrCase<"TransposedRight", 2, "transposed_right">]>;

  def Tensix_Axis : I32EnumAttr<"Axis", "an axis of a tile", [
    I32EnumAttrCase<"Rows", 0, "rows">, I32EnumAttrCase<"Columns", 1, "columns">]>;
}

#endif
