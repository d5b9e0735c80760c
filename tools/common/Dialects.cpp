#include "tools/common/Dialects.h"

#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Import.h"
#include "tilewright/passes/Registration.h"

void tilewright::registerEverything(mlir::DialectRegistry &registry) {
  registerTilewright(registry);
  // The last passes and the importer name the other dialects, which spares us their large headers.
  mlir::OpPassManager passes(mlir::ModuleOp::getOperationName());
  addProgramPasses(passes);
  passes.getDependentDialects(registry);
  registerInputDialects(registry);
  registerImportPasses();
}
