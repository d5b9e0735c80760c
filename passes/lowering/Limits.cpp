#include "passes/lowering/Limits.h"

#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/Formats.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr double kLanes = 32, kTileVolume = kTileSide * kTileSide * kTileSide;

/// One for each operation, however hard, and one for a product together with its sum.
double leastInstructionsOf(mlir::Region &scalars) {
  return static_cast<double>(llvm::count_if(scalars.getOps(), [](Operation &op) {
    bool joinsSum = isa<arith::MulFOp>(op) && op.hasOneUse() && isa<arith::AddFOp, arith::SubFOp>(*op.user_begin());
    return !joinsSum && !isa<YieldOp, arith::ConstantOp, arith::BitcastOp>(op);
  }));
}

double volumeOf(ArrayRef<int64_t> shape) { return llvm::product_of(shape, 1.0); }

double bytesOf(Value tensor, double elements) {
  return std::min(elements, volumeOf(shapeOf(tensor))) *
         static_cast<double>(tileBytes(tileFormatOf(tilesOf(tensor).getFormat()))) / (kTileSide * kTileSide);
}

/// Inputs, weights and outputs pass once, without padding. Of a table, only what is looked up counts.
double dramBytesOf(func::FuncOp model) {
  llvm::MapVector<Value, double> touched;
  model.walk([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      if (!isa<RankedTensorType>(operand.getType()) || isa<WeightsOp, UpdateOp>(op) ||
          (isa<PrefetchOp>(op) && cast<PrefetchOp>(op).getResident()) ||
          (isa<func::ReturnOp>(op) && operand.getDefiningOp<UpdateOp>()) ||
          (isa<ViewOp>(op) && operand == op->getOperand(0)))
        continue;
      Value source = Access::of(operand).source;
      if (tilesOf(source) &&
          (isa<func::ReturnOp>(op) || isa<BlockArgument>(source) || isa<WeightsOp, UpdateOp>(source.getDefiningOp())))
        touched[source] += volumeOf(shapeOf(operand));
    }
  });
  double bytes = 0;
  for (auto [tensor, elements] : touched)
    bytes += bytesOf(tensor, elements);
  return bytes;
}

/// All that an exchange gives a chip comes from others, but for its own block.
double ethernetBytesOf(func::FuncOp model) {
  double bytes = 0;
  for (ExchangeOp exchange : model.getOps<ExchangeOp>()) {
    double chips = meshOf(exchange).size(axesOf(exchange.getAlong()));
    double share = exchange.getRoute() == Route::Permute ? 1 : (chips - 1) / chips;
    bytes += bytesOf(exchange, share * volumeOf(shapeOf(exchange)));
  }
  return bytes;
}

} // namespace

Attribute describeLimits(func::FuncOp model) {
  double products = 0, instructions = 0;
  for (GenericOp generic : model.getOps<GenericOp>()) {
    double points = volumeOf(generic.getDomain());
    if (generic.getTiling() == Tiling::Contract && usesMatrixUnit(generic))
      products += points / kTileVolume * static_cast<double>(ContractionShape(generic).phases) / 2;
    else if (generic.isSumOfProducts())
      instructions += points;
    else
      instructions += points * (leastInstructionsOf(generic.getBody()) + leastInstructionsOf(generic.getCombiner()));
    instructions += volumeOf(generic.getParallelShape()) * leastInstructionsOf(generic.getEpilogue());
  }
  auto workers = static_cast<double>(workersOf(model));
  SmallVector<int64_t> limits;
  for (double limit : {products * kMatrixProductCycles / workers, instructions / kLanes / workers, dramBytesOf(model),
                       ethernetBytesOf(model)})
    limits.push_back(static_cast<int64_t>(std::min(std::ceil(limit), 0x1p62)));
  return DenseI64ArrayAttr::get(model.getContext(), limits);
}

Limits readLimits(Attribute described) {
  ArrayRef<int64_t> limits = cast<DenseI64ArrayAttr>(described);
  return {limits[0], limits[1], limits[2], limits[3]};
}

} // namespace tilewright::tt
