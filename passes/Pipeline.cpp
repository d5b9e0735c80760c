#include "tilewright/passes/Pipeline.h"

#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Front.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/State.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tilewright {

void addPipeline(OpPassManager &passes, StringRef precision, Stage last, Stage first) {
  auto reaches = [&](Stage stage) { return first < stage && stage <= last; };
  if (reaches(Stage::Primitives)) {
    OpPassManager &function = passes.nest<func::FuncOp>();
    function.addPass(createSplitUpdates());
    function.addPass(createLowerCollectives());
    function.addPass(createDecomposePass({.coarse = precision != "f32"}));
    function.addPass(createFoldConstantsPass());
    function.addPass(createLegalizeTypesPass());
    function.addPass(createCanonicalizerPass());
    function.addPass(createPartition({.precision = precision.str(), .explains = true}));
    function.addPass(createFuse());
    function.addPass(createOverlapExchanges({.precision = precision.str()}));
  }
  if (reaches(Stage::Planned)) {
    OpPassManager &function = passes.nest<func::FuncOp>();
    function.addPass(createLegalizeLayout({.precision = precision.str()}));
    function.addPass(createJoinUpdates());
    function.addPass(createStageOperands());
    function.addPass(createShard());
    function.addPass(createStageOperands());
    function.addPass(createPlanMemory());
  }
  if (reaches(Stage::Tensix))
    passes.addPass(createLowerToTensix());
  if (reaches(Stage::Llvm)) {
    passes.addPass(createCheckProgram());
    addProgramPasses(passes);
  }
}

llvm::cl::ValuesClass stageNames() {
  return llvm::cl::values(clEnumValN(Stage::Composites, "tt", "the model as read"),
                          clEnumValN(Stage::Primitives, "primitives", "decomposed, partitioned and fused"),
                          clEnumValN(Stage::Planned, "planned", "tiled, sharded and placed in memory"),
                          clEnumValN(Stage::Tensix, "tensix", "kernels"),
                          clEnumValN(Stage::Llvm, "llvm", "each core's functions in the LLVM dialect"));
}

void registerPipelines() {
  struct Options : PassPipelineOptions<Options> {
    Option<std::string> precision{*this, "precision", llvm::cl::desc("f32, bf16, bfp8 or bfp4"), llvm::cl::init("f32")};
    Option<Stage> to{*this, "to", llvm::cl::desc("The last stage"), llvm::cl::init(Stage::Llvm), stageNames()};
  };
  PassPipelineRegistration<Options>(
      "tt-pipeline", "All the passes of tt-compile",
      [](OpPassManager &passes, const Options &options) { addPipeline(passes, options.precision, options.to); });
}

} // namespace tilewright
