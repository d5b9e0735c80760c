#ifndef TILEWRIGHT_TT_READINTERFACE_TD
#define TILEWRIGHT_TT_READINTERFACE_TD

include "mlir/IR/OpBase.td"

def TT_ReadInterface : OpInterface<"ReadInterface"> {
  let cppNamespace = "::tilewright::tt";
  let description = [{ An op of a later dialect that gives a generic the tensor in a buffer. }];
  let methods = [InterfaceMethod<"The weights whose tiles it gives, or null", "::mlir::Value", "getWeights">];
}

#endif
