#include "tilewright/passes/Registration.h"

#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/codegen/Vector.h"
#include "tilewright/passes/Control.h"
#include "tilewright/passes/Front.h"
#include "tilewright/passes/Lowering.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/passes/Precision.h"
#include "tilewright/passes/Rewrite.h"
#include "tilewright/passes/Schedule.h"
#include "tilewright/passes/State.h"
#include "tilewright/passes/Tiling.h"
#include "tilewright/sched/Ops.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/Passes.h"

void tilewright::registerTilewright(mlir::DialectRegistry &registry) {
  registry.insert<mlir::func::FuncDialect, tt::TTDialect, sched::SchedDialect, tensix::TensixDialect>();
  registry.insert<mlir::arith::ArithDialect, mlir::math::MathDialect, mlir::scf::SCFDialect>();
  mlir::registerTransformsPasses();
  registerControlPasses();
  registerFrontPasses();
  registerRewritePasses();
  registerTilingPasses();
  registerSchedulePasses();
  registerLoweringPasses();
  registerMeshPasses();
  registerPrecisionPasses();
  registerStatePasses();
  registerVectorPasses();
  registerCheckPasses();
  registerProgramPasses();
  registerPipelines();
}
