#ifndef TILEWRIGHT_TENSIX_ENUMS_TD
#define TILEWRIGHT_TENSIX_ENUMS_TD

include "mlir/IR/EnumAttr.td"

let cppNamespace = "::tilewright::tensix" in {
  def Tensix_Thread : I32EnumAttr<"Thread", "one of a worker's five cores", [
    I32EnumAttrCase<"Reader", 0, "reader">, I32EnumAttrCase<"Unpack", 1, "unpack">, I32EnumAttrCase<"Math", 2, "math">,
    I32EnumAttrCase<"Pack", 3, "pack">, I32EnumAttrCase<"Writer", 4, "writer">]>;

  def Tensix_Space : I32EnumAttr<"Space", "what a tensor's tiles are dealt to", [
    I32EnumAttrCase<"L1", 0, "l1">, I32EnumAttrCase<"Dram", 1, "dram">]>;

  def Tensix_LoadMode : I32EnumAttr<"LoadMode", "how a tile is placed in Dst", [
    I32EnumAttrCase<"Plain", 0, "plain">, I32EnumAttrCase<"Transposed", 1, "transposed">,
    I32EnumAttrCase<"Row", 2, "row">]>;

  def Tensix_Axis : I32EnumAttr<"Axis", "an axis of a tile", [
    I32EnumAttrCase<"Rows", 0, "rows">, I32EnumAttrCase<"Columns", 1, "columns">]>;
}

#endif
