#include "passes/schedule/Synchronize.h"

#include "tilewright/sched/Hazards.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// A wait for the grid is a barrier, so there are as few as can be: each as late as it can, and serving all that it
/// can.
class Synchronizer {
public:
  explicit Synchronizer(const Chip &chip) : chip_(chip), hazards_(chip) {}

  void add(Operation *op) {
    int64_t end = numberCounters(op, /*isFirst=*/false);
    while (addWaitFor(op))
      end = numberCounters(op, /*isFirst=*/last_->getNextNode() == op);
    counters_ = end;
    awaitCopies(op);
    hazards_.start(op);
  }

private:
  int64_t numberCounters(Operation *op, bool isFirst) {
    if (isFirst || giveCounters(op, counters_) > chip_.multicastCounters)
      counters_ = 0;
    return giveCounters(op, counters_);
  }

  /// Returns whether it had to wait for something.
  bool addWaitFor(Operation *op) {
    SmallVector<Hazards::Conflict> conflicts = hazards_.conflictsOf(op);
    if (conflicts.empty())
      return false;
    auto isAfterLast = [&](const Hazards::Conflict &conflict) {
      return !last_ || last_->isBeforeInBlock(conflict.earlier);
    };
    if (llvm::any_of(conflicts, isAfterLast)) {
      OpBuilder builder(op);
      last_ = WaitOp::create(builder, op->getLoc(), ValueRange(), Scope::Grid);
      if (ExchangeOp exchange = hazards_.exchange())
        conflicts.push_back({exchange});
    }
    for (const Hazards::Conflict &conflict : conflicts)
      if (Value token = conflict.earlier->getResult(0); !llvm::is_contained(last_.getTokens(), token))
        last_.getTokensMutable().append(token);
    hazards_.pass(last_);
    return true;
  }

  void awaitCopies(Operation *op) {
    SmallVector<Value> tokens;
    for (const Use &use : usesOf(op))
      if (auto copy = arriving_.find(use.buffer); copy != arriving_.end()) {
        tokens.push_back(copy->second);
        arriving_.erase(copy);
      }
    if (OpBuilder builder(op); !tokens.empty())
      WaitOp::create(builder, op->getLoc(), tokens, Scope::Itself);
    if (auto copy = dyn_cast<CopyOp>(op); copy && !copy.getResident())
      arriving_[copy.getTo()] = copy;
  }

  const Chip &chip_;
  Hazards hazards_;
  WaitOp last_;
  int64_t counters_ = 0;
  DenseMap<Value, Value> arriving_;
};

} // namespace

int64_t giveCounters(Operation *op, int64_t first) {
  for (ChannelOp channel : channelsOf(op))
    if (channel.isShared())
      channel.setFirstCounter(std::exchange(first, first + channel.getPages()));
  return first;
}

void synchronize(ProgramOp program) {
  for (WaitOp wait : llvm::make_early_inc_range(program.getOps<WaitOp>()))
    wait.erase();
  Synchronizer synchronizer(chipOf(program));
  for (Operation &op : llvm::make_early_inc_range(program.getOps()))
    if (isa<RegionOp, CopyOp, ExchangeOp>(op))
      synchronizer.add(&op);
  program.setSynchronized(true);
}

} // namespace tilewright::sched
