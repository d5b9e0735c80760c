#include "tilewright/codegen/Program.h"

void tilewright::addProgramPasses(mlir::OpPassManager &passes) {
  passes.addPass(createSplitThreads());
  passes.addPass(createLowerToCalls());
  passes.addPass(createLowerToLlvm());
}
