#ifndef TILEWRIGHT_PASSES_SCHEDULE_TD
#define TILEWRIGHT_PASSES_SCHEDULE_TD

include "mlir/Pass/PassBase.td"

def SchedulePass : Pass<"tt-schedule", "::mlir::ModuleOp"> {
  let summary = "Decides how each generic is tiled, who computes it, where it lies and who waits for it";
  let description = [{
    Needs fused primitives on `f32`, `i32` and `i1`, or legal layouts. Prices candidates and [searches](scheduler.md) for
    the fastest program. Guarantees a `sched.program` that is allocated and synchronized, with its predicted cycles. A
    module with much code gets a `tt.code_reserve`. Fails with a map of memory if the model does not fit the device.
  }];
  let options = [Option<"plan", "plan", "unsigned", "0", "how many places behind the best predicted plan to take one">,
                 Option<"misprice", "misprice", "unsigned", "0", "a seed for wrong prices, under which other plans win">,
                 Option<"explains", "explain", "bool", "false", "remarks on what was chosen for each node, and what came second">,
                 ListOption<"assumptions", "assume", "std::string", "answers that rewrites take untried, as 'patches: yes'">];
  let dependentDialects = ["::tilewright::sched::SchedDialect", "::tilewright::tensix::TensixDialect"];
}

def AllocatePass : Pass<"sched-allocate", "::mlir::func::FuncOp"> {
  let summary = "Gives each temporary buffer its address; a part of `tt-schedule`";
  let description = [{
    Buffers fill L1 from the top, the largest first. A result may take the place of an operand that it reads tile for
    tile. Each `sched.copy` moves as early as its space is free. Run `sched-synchronize` afterwards.
  }];
  let options = [Option<"prefetchBytes", "prefetch-bytes", "int64_t", "0", "the part of each L1 that copies fill in turn">];
}

def SynchronizePass : Pass<"sched-synchronize", "::mlir::func::FuncOp"> {
  let summary = "Gives a program the waits that it needs; a part of `tt-schedule`";
  let description = [{
    A worker waits for the grid before it reads what another may still be writing, overwrites what another may still be
    using, or multicasts where another may still be doing so. It waits for itself before it reads the target of a copy.
  }];
}

#endif
