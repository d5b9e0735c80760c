#include "passes/lowering/Limits.h"

#include "tilewright/sched/Ops.h"
#include "tilewright/tt/Mesh.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

constexpr double kLanes = 32, kPhaseCycles = 16, kTileVolume = kTileSide * kTileSide * kTileSide;

/// One for each operation, however hard, and one for a product together with its sum.
double leastInstructionsOf(mlir::Region &scalars) {
  return static_cast<double>(llvm::count_if(scalars.getOps(), [](Operation &op) {
    bool joinsSum = isa<arith::MulFOp>(op) && op.hasOneUse() && isa<arith::AddFOp, arith::SubFOp>(*op.user_begin());
    return !joinsSum && !isa<YieldOp, arith::ConstantOp, arith::BitcastOp>(op);
  }));
}

double elementsIn(ArrayRef<int64_t> shape) { return llvm::product_of(shape, 1.0); }

double unpaddedBytesOf(Value buffer, double elements) {
  return std::min(elements, elementsIn(shapeIn(buffer))) * static_cast<double>(tileBytesOf(formatIn(buffer))) /
         kTileElements;
}

/// Inputs, weights and outputs pass once, without padding. Of a table, only what is looked up counts.
double dramBytesOf(ProgramOp program) {
  llvm::MapVector<Value, double> touched;
  auto touch = [&](Value buffer, ArrayRef<int64_t> shape) {
    if (declarationOf(buffer).getRole() != Role::Temporary)
      touched[buffer] += elementsIn(shape);
  };
  program.walk([&](Operation *op) {
    if (auto region = op->getParentOfType<RegionOp>(); region && region.getFallback())
      return;
    if (auto read = dyn_cast<ReadOp>(op)) {
      auto view = dyn_cast<ViewOp>(*read->user_begin());
      touch(read.getFrom() ? read.getFrom() : read.getBuffer(), view ? shapeOf(view) : shapeOf(read));
    } else if (auto copy = dyn_cast<CopyOp>(op); copy ? !copy.getResident() : isa<WriteOp, ExchangeOp>(op)) {
      for (Value buffer : op->getOperands())
        if (isa<BufferType>(buffer.getType()))
          touch(buffer, shapeIn(buffer));
    }
  });
  double bytes = 0;
  for (auto [buffer, elements] : touched)
    bytes += unpaddedBytesOf(buffer, elements);
  return bytes;
}

/// All that an exchange gives a chip comes from others, but for its own block.
double ethernetBytesOf(ProgramOp program) {
  double bytes = 0;
  for (ExchangeOp exchange : program.getOps<ExchangeOp>()) {
    double chips = meshOf(exchange).size(axesOf(exchange.getAlong()));
    double share = exchange.getRoute() == Route::Permute ? 1 : (chips - 1) / chips;
    bytes += unpaddedBytesOf(exchange.getTo(), share * elementsIn(shapeIn(exchange.getTo())));
  }
  return bytes;
}

} // namespace

Attribute describeLimits(ProgramOp model) {
  double products = 0, instructions = 0;
  model.walk([&](GenericOp generic) {
    if (generic->getParentOfType<RegionOp>().getFallback())
      return;
    double points = elementsIn(generic.getDomain());
    if (usesMatrixUnit(generic))
      products += points / kTileVolume * llvm::to_underlying(generic.getFidelity());
    else if (generic.isSumOfProducts())
      instructions += points;
    else
      instructions += points * (leastInstructionsOf(generic.getBody()) + leastInstructionsOf(generic.getCombiner()));
    instructions += elementsIn(generic.getParallelShape()) * leastInstructionsOf(generic.getEpilogue());
  });
  auto workers = static_cast<double>(workersOf(model));
  SmallVector<int64_t> limits;
  for (double limit :
       {products * kPhaseCycles / workers, instructions / kLanes / workers, dramBytesOf(model), ethernetBytesOf(model)})
    limits.push_back(static_cast<int64_t>(std::min(std::ceil(limit), 0x1p62)));
  return DenseI64ArrayAttr::get(model.getContext(), limits);
}

Limits readLimits(Attribute described) {
  ArrayRef<int64_t> limits = cast<DenseI64ArrayAttr>(described);
  return {limits[0], limits[1], limits[2], limits[3]};
}

} // namespace tilewright::sched
