#include "passes/schedule/Meetings.h"

#include "passes/cost/Price.h"
#include "passes/schedule/Synchronize.h"
#include "tilewright/sched/Hazards.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// A wait for the grid, and the ops up to the next. No wait is added, so it must serve them all.
struct Phase {
  WaitOp wait;
  SmallVector<Operation *> ops;

  int64_t takeCounters(int64_t first) const {
    for (Operation *op : ops)
      first = giveCounters(op, first);
    return first;
  }
};

std::vector<Phase> phasesOf(ProgramOp program) {
  std::vector<Phase> phases(1);
  for (Operation &op : program.getOps()) {
    if (auto wait = dyn_cast<WaitOp>(op); wait && wait.getScope() == Scope::Grid)
      phases.push_back({wait});
    else if (isa<RegionOp, CopyOp, ExchangeOp>(op))
      phases.back().ops.push_back(&op);
  }
  return phases;
}

/// The meeting takes that `counter`, and the phase's channels those after it.
bool narrow(Phase &phase, int64_t counter, const Hazards &hazards, const Chip &chip) {
  Peers peers(chip.workers());
  auto isServed = [&](Operation *op) { return !isa<ExchangeOp>(op) && hazards.addPeersFor(op, peers); };
  if (hazards.exchange() || phase.takeCounters(counter + 1) > chip.multicastCounters ||
      !llvm::all_of(phase.ops, isServed) || meetingCyclesOf(peers, chip.prices) >= chip.prices.barrier)
    return false;
  phase.wait.setScope(Scope::Peers);
  phase.wait.setCounter(counter);
  phase.wait.setPeers(ArrayRef<int32_t>(wordsOf(peers)));
  return true;
}

} // namespace

void narrowWaits(ProgramOp program, const Chip &chip) {
  Hazards hazards(chip);
  int64_t counters = 0;
  Value lastRegion;
  for (Phase &phase : phasesOf(program)) {
    if (WaitOp wait = phase.wait) {
      counters = narrow(phase, counters, hazards, chip) ? counters + 1 : 0;
      // It may now be the first barrier after what earlier ones had served.
      if (lastRegion && !llvm::is_contained(wait.getTokens(), lastRegion))
        wait.getTokensMutable().append(lastRegion);
      hazards.pass(wait);
      hazards.start(wait);
    }
    counters = phase.takeCounters(counters);
    for (Operation *op : phase.ops) {
      hazards.start(op);
      lastRegion = isa<RegionOp>(op) ? op->getResult(0) : lastRegion;
    }
  }
}

} // namespace tilewright::sched
