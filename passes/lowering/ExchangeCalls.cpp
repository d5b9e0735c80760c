#include "passes/lowering/ExchangeCalls.h"

#include "passes/lowering/KernelBuilder.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Mesh.h"

using namespace mlir;

namespace tilewright::sched {

void emitExchange(OpBuilder &builder, ExchangeOp exchange, Value from, Value to) {
  Location location = exchange.getLoc();
  auto number = [&](int64_t value) -> Value { return arith::ConstantIntOp::create(builder, location, value, 32); };
  for (auto [rank, target] : llvm::enumerate(exchange.getTargets().value_or(ArrayRef<int64_t>())))
    tensix::RouteOp::create(builder, location, number(static_cast<int64_t>(rank)), number(target));

  // A scatter's source is runs of tiles that belong to each rank in turn. Any other source is one block.
  Value input = exchange.getFrom();
  unsigned rank = shapeIn(input).size();
  Shape tiles = inTiles(shapeIn(input), {rank - 2, rank - 1});
  int64_t parts = exchange.getRoute() == Route::Scatter ? meshOf(exchange).size(axesOf(exchange.getAlong())) : 1;
  int64_t stride = llvm::product_of(ArrayRef(tiles).drop_front(parts > 1 ? exchange.getDimension() : 0));
  Value block = number(llvm::product_of(tiles) / parts), run = number(stride / parts);
  tensix::ExchangeOp::create(builder, location, static_cast<tensix::Pattern>(exchange.getRoute()),
                             static_cast<tensix::Group>(exchange.getAlong()), formatIn(input), block, spaceOf(input),
                             from, run, number(stride), run, spaceOf(exchange.getTo()), to, block, block, block);
}

} // namespace tilewright::sched
