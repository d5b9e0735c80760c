#ifndef TILEWRIGHT_TENSIX_DIALECT_TD
#define TILEWRIGHT_TENSIX_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tensix_Dialect : Dialect {
  let name = "tensix";
  let cppNamespace = "::tilewright::tensix";
  let summary = "The program of one worker";
  let description = [{
    Every worker runs the same program. `@main` calls kernels, which are functions over `i32` addresses, written with
    `scf` and `arith` as one sequential program of tile operations. `tensix-split-threads` gives each of the worker's
    five cores its share of that program, and later passes turn the operations into instructions.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerCheckOps();
    void registerMeshOps();
    void registerVectorOps();
  }];
}

class Tensix_Op<string mnemonic, list<Trait> traits = []> : Op<Tensix_Dialect, mnemonic, traits>;

#endif
