#include "tilewright/passes/Pipeline.h"

#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Control.h"
#include "tilewright/passes/Front.h"
#include "tilewright/passes/Lowering.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/Precision.h"
#include "tilewright/passes/Rewrite.h"
#include "tilewright/passes/Schedule.h"
#include "tilewright/passes/State.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/State.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Adds the names of the float state that an entry point would hold in f32.
LogicalResult findPreciseState(ModuleOp entryPoint, StringRef precision, llvm::StringSet<> &names) {
  auto isFloatState = [](func::FuncOp function, BlockArgument argument) {
    return function.getArgAttr(argument.getArgNumber(), tt::kStateAttribute) &&
           isa<FloatType>(getElementTypeOrSelf(argument));
  };
  if (llvm::none_of(entryPoint.getOps<func::FuncOp>(), [&](func::FuncOp function) {
        return llvm::any_of(function.getArguments(), std::bind_front(isFloatState, function));
      }))
    return success();
  OwningOpRef<ModuleOp> trial = entryPoint.clone();
  // Only what needs its bits counts here, and not all that is held in f32.
  for (func::FuncOp function : trial->getOps<func::FuncOp>()) {
    for (unsigned number : llvm::seq(function.getNumArguments()))
      function.removeArgAttr(number, tt::kVariableAttribute);
    for (unsigned number : llvm::seq(function.getNumResults()))
      function.removeResultAttr(number, tt::kVariableAttribute);
  }
  PassManager passes(entryPoint.getContext());
  addPassesThroughPrecision(passes.nest<func::FuncOp>(), precision);
  if (failed(passes.run(*trial)))
    return failure();
  for (func::FuncOp function : trial->getOps<func::FuncOp>())
    for (BlockArgument argument : function.getArguments())
      if (isFloatState(function, argument) && !tt::isRounded(argument))
        names.insert(tt::argumentNameOf(function, argument.getArgNumber()));
  return success();
}

void markPrecise(func::FuncOp function, const llvm::StringSet<> &names) {
  auto mark = UnitAttr::get(function.getContext());
  for (unsigned number = 0; number < function.getNumArguments(); ++number)
    if (function.getArgAttr(number, tt::kStateAttribute) && names.contains(tt::argumentNameOf(function, number)))
      function.setArgAttr(number, tt::kPreciseAttribute, mark);
  for (unsigned number = 0; number < function.getNumResults(); ++number)
    if (auto fed = function.getResultAttrOfType<StringAttr>(number, tt::kFeedsAttribute); fed && names.contains(fed))
      function.setResultAttr(number, tt::kPreciseAttribute, mark);
}

/// Those that take a module of one flat function to `stage`, from the one before.
void addFlatPasses(OpPassManager &passes, const PipelineOptions &options, Stage stage) {
  if (stage == Stage::Planned)
    return passes.addPass(createSchedulePass({.plan = options.plan, .explains = options.explains}));
  if (stage == Stage::Tensix)
    return passes.addPass(createLowerToTensix());
  OpPassManager &function = passes.nest<func::FuncOp>();
  addPassesThroughPrecision(function, options.precision);
  function.addPass(createMultiplyDigitsPass());
  function.addPass(createLegalizeTypesPass());
  function.addPass(createCanonicalizerPass());
  function.addPass(createPartition({.explains = true}));
  function.addPass(createFuse());
  function.addPass(createCutSlabs());
  function.addPass(createOverlapExchanges());
}

/// Runs those on each segment of a model with control flow.
class OnSegments : public PassWrapper<OnSegments, OperationPass<ModuleOp>> {
public:
  OnSegments(const PipelineOptions &options, Stage stage) : precision_(options.precision), stage_(stage) {
    addFlatPasses(passes_, options, stage);
  }

  StringRef getName() const override { return "OnSegments"; }
  void getDependentDialects(DialectRegistry &registry) const override { passes_.getDependentDialects(registry); }

  void runOnOperation() override {
    SmallVector<ModuleOp> segments = segmentsIn(getOperation());
    if (segments.empty())
      return markAllAnalysesPreserved();
    // The driver may have set more of them since the last stage.
    for (ModuleOp segment : segments)
      for (NamedAttribute attribute : getOperation()->getDiscardableAttrs())
        segment->setAttr(attribute.getName(), attribute.getValue());
    if (stage_ == Stage::Primitives && failed(agreeOnState(segments, precision_)))
      return signalPassFailure();
    WeightPool pool;
    for (ModuleOp segment : segments) {
      if (failed(runPipeline(passes_, segment)))
        return signalPassFailure();
      if (stage_ == Stage::Planned)
        pool.place(*segment.getOps<func::FuncOp>().begin());
    }
  }

private:
  std::string precision_;
  Stage stage_;
  OpPassManager passes_{ModuleOp::getOperationName()};
};

} // namespace

void addPassesThroughPrecision(OpPassManager &function, StringRef precision) {
  function.addPass(createSplitUpdates());
  function.addPass(createLowerCollectives());
  function.addPass(createDecomposePass({.coarse = precision != "f32"}));
  function.addPass(createFoldConstantsPass());
  function.addPass(createLegalizeDoublesPass());
  function.addPass(createChoosePrecisionPass({.precision = precision.str()}));
}

LogicalResult agreeOnState(ArrayRef<ModuleOp> entryPoints, StringRef precision) {
  llvm::StringSet<> names;
  // What is newly precise may need further state to be so.
  for (bool hasGrown = entryPoints.size() > 1 && precision != "f32"; hasGrown;) {
    size_t known = names.size();
    for (ModuleOp entryPoint : entryPoints)
      if (failed(findPreciseState(entryPoint, precision, names)))
        return failure();
    hasGrown = names.size() > known;
    for (ModuleOp entryPoint : entryPoints)
      for (func::FuncOp function : entryPoint.getOps<func::FuncOp>())
        markPrecise(function, names);
  }
  return success();
}

void addPipeline(OpPassManager &passes, const PipelineOptions &options, Stage last, Stage first) {
  auto reaches = [&](Stage stage) { return first < stage && stage <= last; };
  if (reaches(Stage::Primitives))
    passes.addPass(createOutlineSegments());
  // A module has either segments or a function, so only one of the two finds anything to do.
  for (Stage stage : {Stage::Primitives, Stage::Planned, Stage::Tensix}) {
    if (!reaches(stage))
      continue;
    passes.addPass(std::make_unique<OnSegments>(options, stage));
    addFlatPasses(passes, options, stage);
  }
  if (reaches(Stage::Tensix))
    passes.addPass(createJoinSegments());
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
    Option<unsigned> plan{*this, "plan", llvm::cl::desc("0 for the plan that is predicted best, N for the Nth next")};
    Option<Stage> to{*this, "to", llvm::cl::desc("The last stage"), llvm::cl::init(Stage::Llvm), stageNames()};
  };
  PassPipelineRegistration<Options>("tt-pipeline", "All the passes of tt-compile",
                                    [](OpPassManager &passes, const Options &options) {
                                      addPipeline(passes, {options.precision, options.plan}, options.to);
                                    });
}

} // namespace tilewright
