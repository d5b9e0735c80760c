#include "passes/schedule/CodeReserve.h"

#include "tilewright/tt/TileAccess.h"

#include <set>

using namespace mlir;

namespace tilewright::sched {
namespace {

int64_t bytesOfScalarOp(Operation *op) {
  if (isa<math::SinOp, math::CosOp, math::TanOp, math::PowFOp, arith::RemFOp, arith::DivSIOp, arith::DivUIOp,
          arith::RemSIOp, arith::RemUIOp>(op))
    return 1500;
  return isa<math::MathDialect>(op->getDialect()) && !isa<math::FmaOp, math::AbsFOp>(op) ? 400 : 30;
}

using Likeness = std::vector<const void *>;

/// Regions that agree in this mostly share one kernel, since the addresses of buffers are its arguments.
Likeness likenessOf(RegionOp region) {
  Likeness likeness;
  region.getBody()->walk([&](Operation *op) {
    likeness.insert(likeness.end(), {op->getName().getAsOpaquePointer(), op->getAttrDictionary().getAsOpaquePointer()});
    for (Type type : op->getOperandTypes())
      likeness.push_back(type.getAsOpaquePointer());
  });
  return likeness;
}

int64_t bytesOfKernel(GenericOp generic) {
  constexpr int64_t kFrameBytes = 600, kOperandBytes = 300, kGatheredBytes = 1200, kContractionBytes = 4000,
                    kPatchesBytes = 1500;
  int64_t bytes = kFrameBytes + (generic.getTiling() == Tiling::Contract ? kContractionBytes : 0) +
                  (generic.getPatches() ? kPatchesBytes : 0);
  generic.walk([&](Operation *op) { bytes += bytesOfScalarOp(op); });
  for (OpOperand &operand : generic->getOpOperands())
    bytes += tileAccessOf(operand).kind >= ReadKind::Runs ? kGatheredBytes : kOperandBytes;
  return bytes;
}

} // namespace

int64_t codeReserveFor(ProgramOp program) {
  constexpr int64_t kLibraryBytes = 16 << 10, kCallBytes = 80, kPageBytes = 16 << 10;
  int64_t bytes = kLibraryBytes;
  std::set<Likeness> kernels;
  for (RegionOp region : program.getOps<RegionOp>()) {
    bool isNew = kernels.insert(likenessOf(region)).second;
    for (ComputeOp member : region.getOps<ComputeOp>())
      bytes += kCallBytes + (isNew ? bytesOfKernel(member.getGeneric()) : 0);
  }
  // Too little takes a second compilation, and too much costs some speed.
  const Chip &chip = chipOf(program);
  int64_t excess = std::max<int64_t>(bytes * 9 / 8 - chip.codeLimit, 0);
  return std::min<int64_t>(llvm::alignTo(excess, kPageBytes), chip.largestCodeReserve);
}

} // namespace tilewright::sched
