#pragma once

// Keeping the workers busy while the routers exchange.

#include "passes/mesh/Divisions.h"

namespace tilewright::tt {

inline int64_t cyclesOf(ExchangeOp exchange, const Machine &machine, int64_t chunks = 1) {
  llvm::ArrayRef<int64_t> block = shapeOf(exchange).drop_front(exchange.getRoute() == Route::Permute ? 0 : 1);
  return machine.exchangeCycles(exchange.getRoute(), axesOf(exchange.getAlong()),
                                bytesOf(block, formatOf(exchange)) / chunks);
}

/// Where that pays, cuts `exchange` into two chunks, together with the generics that make and read its tensor. The
/// first then travels while the second is made, and is read while that travels. It leaves the originals unused.
void pipeline(ExchangeOp exchange, const Machine &machine);

} // namespace tilewright::tt
