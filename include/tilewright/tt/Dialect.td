#ifndef TILEWRIGHT_TT_DIALECT_TD
#define TILEWRIGHT_TT_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TT_Dialect : Dialect {
  let name = "tt";
  let cppNamespace = "::tilewright::tt";
  let summary = "Whole tensors of static shape";
  let description = [{
    Composites are operators as users know them. They decompose into two primitives, `tt.generic` for arithmetic and
    `tt.view` for indexing, and only the primitives reach code generation. Constants are `arith.constant`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerComposites();
    void registerMeshOps();
  }];
}

class TT_Op<string mnemonic, list<Trait> traits = []> : Op<TT_Dialect, mnemonic, traits>;

#endif
