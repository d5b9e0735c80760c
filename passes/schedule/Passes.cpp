#include "passes/schedule/Allocate.h"
#include "passes/schedule/MemoryMap.h"
#include "passes/schedule/Scheduler.h"
#include "passes/schedule/Synchronize.h"
#include "tilewright/passes/Schedule.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Mesh.h"

#include <random>

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_SCHEDULEPASS
#define GEN_PASS_DEF_ALLOCATEPASS
#define GEN_PASS_DEF_SYNCHRONIZEPASS
#include "tilewright/passes/Schedule.h.inc"

namespace {

/// With each price from a third to three times what it was, unless the seed is 0.
Chip mispriced(Chip chip, unsigned seed) {
  if (seed == 0)
    return chip;
  std::mt19937 random(seed);
#define TILEWRIGHT_PRICE(name)                                                                                         \
  chip.prices.name *= std::pow(3, 2.0 * static_cast<double>(random()) / std::mt19937::max() - 1);
#include "tilewright/target/Prices.def"
#undef TILEWRIGHT_PRICE
  return chip;
}

struct SchedulePass : impl::SchedulePassBase<SchedulePass> {
  using Base::Base;

  LogicalResult checkAssumptions(const sched::Schedule &schedule) {
    for (const std::string &assumption : assumptions)
      if (!llvm::is_contained(llvm::make_second_range(schedule.remarks), assumption))
        return emitError(schedule.function().getLoc(), "no rewrite of this function can assume '")
               << assumption << "'; the option explain shows the questions";
    return success();
  }

  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isExternal() && sched::programOf(function))
        continue;
      Chip chip = mispriced(tt::chipOf(function), misprice);
      FailureOr<sched::Schedule> schedule = sched::Scheduler(function, chip, assumptions).run(plan);
      if (failed(schedule) || failed(checkAssumptions(*schedule)))
        return signalPassFailure();
      function.getBody().takeBody(schedule->function().getBody());
      function->copyProperties(schedule->function()->getPropertiesStorage());
      getOperation()->setAttrs(schedule->module.get()->getAttrDictionary());
      for (const auto &[location, text] : explains ? schedule->remarks : decltype(schedule->remarks)())
        emitRemark(location, text);
    }
  }
};

struct AllocatePass : impl::AllocatePassBase<AllocatePass> {
  using Base::Base;

  void runOnOperation() override {
    for (sched::ProgramOp program : getOperation().getOps<sched::ProgramOp>()) {
      SmallVector<Value> homeless = sched::allocate(program, prefetchBytes);
      for (Value buffer : homeless)
        emitError(buffer.getLoc(), "L1 has no space for this buffer");
      if (!homeless.empty() || failed(sched::checkFitsDevice(program)))
        return signalPassFailure();
    }
  }
};

struct SynchronizePass : impl::SynchronizePassBase<SynchronizePass> {
  void runOnOperation() override { llvm::for_each(getOperation().getOps<sched::ProgramOp>(), sched::synchronize); }
};

} // namespace
} // namespace tilewright
