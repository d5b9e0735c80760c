#pragma once

#include "tilewright/sched/Ops.h"
#include "tilewright/target/Peers.h"

namespace tilewright::sched {

/// For each worker, those whose shares of the buffer its `sched.read` or `sched.write` may touch. Nothing if the
/// shardings do not tell.
std::optional<Peers> reachOf(mlir::Operation *access);

} // namespace tilewright::sched
