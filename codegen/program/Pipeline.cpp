#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/codegen/Vector.h"

void tilewright::addProgramPasses(mlir::OpPassManager &passes) {
  passes.addPass(createNoteLiveRanges());
  passes.addPass(createAddGuards());
  passes.addPass(createSplitThreads());
  addVectorPasses(passes);
  passes.addPass(createLowerToCalls());
  passes.addPass(createLowerToLlvm());
}
