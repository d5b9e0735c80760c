#include "passes/schedule/CodeReserve.h"

#include "tilewright/tt/TileAccess.h"

#include <set>

using namespace mlir;

namespace tilewright::tt {
namespace {

int64_t bytesOfScalarOp(Operation *op) {
  if (isa<math::SinOp, math::CosOp, math::TanOp, math::PowFOp, arith::RemFOp, arith::DivSIOp, arith::DivUIOp,
          arith::RemSIOp, arith::RemUIOp>(op))
    return 1500;
  return isa<math::MathDialect>(op->getDialect()) && !isa<math::FmaOp, math::AbsFOp>(op) ? 400 : 30;
}

/// Generics that agree in this mostly share one kernel.
std::vector<const void *> likenessOf(GenericOp generic) {
  std::vector<const void *> likeness{generic.getDomainAttr().getAsOpaquePointer()};
  generic.walk([&](Operation *op) { likeness.push_back(op->getName().getAsOpaquePointer()); });
  for (Value operand : generic->getOperands()) {
    Access access = Access::of(operand);
    likeness.insert(likeness.end(), {access.map.getAsOpaquePointer(), access.source.getType().getAsOpaquePointer()});
  }
  return likeness;
}

int64_t bytesOfKernel(GenericOp generic) {
  constexpr int64_t kFrameBytes = 600, kOperandBytes = 300, kGatheredBytes = 1200, kContractionBytes = 1800;
  int64_t bytes = kFrameBytes + (generic.getTiling() == Tiling::Contract ? kContractionBytes : 0);
  generic.walk([&](Operation *op) { bytes += bytesOfScalarOp(op); });
  for (OpOperand &operand : generic->getOpOperands())
    bytes += tileAccessOf(operand).kind >= ReadKind::Runs ? kGatheredBytes : kOperandBytes;
  return bytes;
}

} // namespace

void reserveCode(func::FuncOp function) {
  constexpr int64_t kLibraryBytes = 12 << 10, kCallBytes = 200, kPageBytes = 4 << 10;
  int64_t bytes = kLibraryBytes;
  std::set<std::vector<const void *>> kernels;
  for (GenericOp generic : function.getOps<GenericOp>())
    bytes += kCallBytes + (kernels.insert(likenessOf(generic)).second ? bytesOfKernel(generic) : 0);
  // Too little takes a second compilation, and too much costs some speed.
  const Chip &chip = chipOf(function);
  Operation *module = function->getParentOp();
  if (int64_t excess = bytes * 7 / 4 - chip.codeLimit; excess > 0 && !module->hasAttr(kCodeReserveAttribute))
    module->setAttr(kCodeReserveAttribute, Builder(module).getI64IntegerAttr(std::min<int64_t>(
                                               llvm::alignTo(excess, kPageBytes), chip.largestCodeReserve)));
}

} // namespace tilewright::tt
