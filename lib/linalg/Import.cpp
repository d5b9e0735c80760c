// Upstream's conversions reduce TOSA and the named ops to linalg.generic and a few tensor ops, which are translated
// here.

#include "tilewright/linalg/Import.h"

#include "lib/linalg/Control.h"
#include "lib/linalg/OpenShapes.h"
#include "lib/linalg/Translations.h"
#include "tilewright/passes/Control.h"
#include "tilewright/tensor/Rank.h"
#include "tilewright/tt/Operators.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

using namespace importer;

bool isForeign(Operation *op) {
  return isa_and_present<tosa::TosaDialect, linalg::LinalgDialect, tensor::TensorDialect>(op->getDialect());
}

bool needsTranslation(Operation *op) {
  return (isForeign(op) || isControlFlow(op) || choosesWholeTensor(op)) && !isCanonicalControl(op);
}

LogicalResult checkTypes(Operation *op) {
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()), llvm::to_vector(op->getResultTypes()))) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    bool isPlain = tensor && tensor.hasStaticShape() && !shapeProblem(tensor.getShape()) &&
                   (tensor.getElementType().isSignlessIntOrFloat() || isa<tensor::ReshapeOp>(op));
    if (isa<ShapedType>(type) && !isPlain)
      return op->emitOpError("needs tensors of floats or signless integers with static shapes, but has ") << type;
  }
  return success();
}

LogicalResult translate(Operation *op) {
  if (failed(checkTypes(op)))
    return failure();
  // A scalar is translated by each op that uses it.
  if (op->getNumResults() == 0 || !isa<TensorType>(op->getResultTypes()[0]))
    return success();
  OpBuilder builder(op);
  Emitter emit(builder, op->getLoc());
  SmallVector<Value> results =
      isa<linalg::GenericOp>(op) ? translateGeneric(emit, op) : SmallVector{translateTensorOp(emit, op)};
  if (results.empty() || !results[0])
    return failure();
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

/// With the regions of its branches and loops.
LogicalResult translateAll(Region &region) {
  bool hasFailed = false;
  for (Operation &op : llvm::make_early_inc_range(region.getOps())) {
    if (isControlFlow(&op))
      for (Region &inner : op.getRegions())
        hasFailed |= failed(translateAll(inner));
    else
      hasFailed |= needsTranslation(&op) && failed(translate(&op));
  }
  return failure(hasFailed);
}

WalkResult checkRanks(Block *block) {
  SmallVector<Value> values(block->getArguments());
  for (Operation &op : *block)
    llvm::append_range(values, op.getResults());
  for (Value value : values)
    if (auto type = dyn_cast<RankedTensorType>(value.getType()); type && type.getShape().size() > kMaxRank)
      return emitError(value.getLoc()) << "this tensor has more than " << kMaxRank << " dimensions";
  return WalkResult::advance();
}

bool hasForeignOps(ModuleOp module) {
  return module
      .walk([](Operation *op) { return needsTranslation(op) ? WalkResult::interrupt() : WalkResult::advance(); })
      .wasInterrupted();
}

void addConversions(OpPassManager &passes) {
  passes.addNestedPass<func::FuncOp>(createTosaToSCFPass());
  tosa::addTosaToLinalgPasses(passes, {}, {}, /*validationOptions=*/std::nullopt);
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createTosaToArithPass({.includeApplyRescale = true}));
  functions.addPass(createTosaToTensorPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createForToWhileLoopPass());
  functions.addPass(createLinalgGeneralizeNamedOpsPass());
}

} // namespace

void registerLinalgInput(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, linalg::LinalgDialect, scf::SCFDialect, tensor::TensorDialect,
                  tosa::TosaDialect, TTDialect>();
}

LogicalResult importer::lowerToLinalg(ModuleOp module) {
  if (module.walk(checkRanks).wasInterrupted())
    return failure();
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    for (Operation &op : function.getOps())
      if (op.getNumOperands() > 0 && op.getNumResults() > 0 && operatorsOf(op.getLoc()).empty())
        op.setLoc(withOperator(op.getLoc(), op.getName().getStringRef()));
  if (!hasForeignOps(module))
    return success();
  module.getContext()->loadDialect<TTDialect, scf::SCFDialect, tensor::TensorDialect>();
  replaceByComposites(module);
  PassManager passes(module.getContext());
  addConversions(passes);
  if (failed(passes.run(module)))
    return failure();
  // In a loop's body, an extent would be one more thing to pad.
  module.walk([](tensor::DimOp extent) {
    Operation *loops = extent->getParentOp();
    if (isa<linalg::GenericOp>(loops) && llvm::none_of(extent->getOperands(), [&](Value operand) {
          return operand.getParentBlock() == extent->getBlock();
        }))
      extent->moveBefore(loops);
  });
  return success();
}

LogicalResult importer::translateLinalg(ModuleOp module) {
  if (!hasForeignOps(module))
    return success();
  bool hasFailed = false;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    hasFailed |= failed(liftControlFlow(function)) || failed(translateAll(function.getBody()));
    llvm::for_each(function.getBlocks(), eraseUnused);
  }
  return failure(hasFailed);
}

LogicalResult importLinalg(ModuleOp module) {
  return failure(failed(lowerToLinalg(module)) || failed(translateLinalg(module)));
}

} // namespace tilewright
