#include "tilewright/passes/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  tilewright::registerTilewright(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Runs Tilewright's passes\n", registry));
}
