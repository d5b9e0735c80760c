#include "passes/mesh/Overlap.h"

#include "tilewright/passes/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
#define GEN_PASS_DEF_OVERLAPEXCHANGES
#include "tilewright/passes/Mesh.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether `op` takes time. All others only describe what such ops read.
bool isStep(Operation *op) { return isa<GenericOp, ExchangeOp>(op); }

/// Whether all steps whose results `op` reads come before `point`.
bool isReadyAt(Operation *op, Operation *point) {
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    return !source || source->isBeforeInBlock(point) || (!isStep(source) && isReadyAt(source, point));
  });
}

/// Brings generics that need no barrier after `exchange` before the first step that does, until they last as long.
void fillWait(ExchangeOp exchange, const Machine &machine) {
  // Looking further would make the pass quadratic, and keep results for long.
  constexpr int kFarthest = 64;
  int64_t idle = cyclesOf(exchange, machine);
  Operation *waiting = nullptr;
  int seen = 0;
  for (Operation &op :
       llvm::make_early_inc_range(llvm::make_range(++exchange->getIterator(), exchange->getBlock()->end()))) {
    if (!isStep(&op))
      continue;
    if (idle <= 0 || ++seen > kFarthest)
      return;
    auto generic = dyn_cast<GenericOp>(op);
    if (!generic || !isReadyAt(generic, exchange)) {
      waiting = waiting ? waiting : &op;
      continue;
    }
    idle -= workCyclesOf(generic, machine);
    if (waiting)
      hoist(generic, waiting);
  }
}

struct OverlapExchangesPass : impl::OverlapExchangesBase<OverlapExchangesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock() || function.getOps<ExchangeOp>().empty())
      return;
    Machine machine = Machine::of(function);
    for (ExchangeOp exchange : llvm::to_vector(function.getOps<ExchangeOp>()))
      pipeline(exchange, machine);
    eraseUnused(function.front());
    for (ExchangeOp exchange : llvm::to_vector(function.getOps<ExchangeOp>()))
      fillWait(exchange, machine);
  }
};

} // namespace
} // namespace tilewright::tt
