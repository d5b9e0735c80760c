#include "passes/schedule/Positions.h"

#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Primitives.h"

using namespace mlir;

namespace tilewright::sched {

size_t markPositions(func::FuncOp function) {
  size_t count = 0;
  for (Operation &op : function.getOps())
    if (isa<tt::GenericOp, tt::ViewOp, tt::ExchangeOp>(op))
      op.setLoc(OpaqueLoc::get(count++, TypeID::get<size_t>(), op.getLoc()));
  return count;
}

std::optional<size_t> positionIn(Location location) {
  auto mark = location->findInstanceOf<OpaqueLoc>();
  return mark ? std::optional(mark.getUnderlyingLocation()) : std::nullopt;
}

Location withoutPosition(Location location) {
  if (auto mark = dyn_cast<OpaqueLoc>(location))
    return mark.getFallbackLocation();
  if (auto fused = dyn_cast<FusedLoc>(location); fused && positionIn(fused))
    return FusedLoc::get(location.getContext(), llvm::map_to_vector(fused.getLocations(), withoutPosition));
  return location;
}

void unmarkPositions(func::FuncOp function) {
  function.walk([](Operation *op) { op->setLoc(withoutPosition(op->getLoc())); });
  function.walk([](Block *block) {
    for (BlockArgument argument : block->getArguments())
      argument.setLoc(withoutPosition(argument.getLoc()));
  });
}

} // namespace tilewright::sched
