// A sender's kernel ends only once its multicasts are acknowledged. So if every send stands within a kernel, and every
// barrier and every end of a launch outside, none outlasts a barrier, and none meets those of the dispatcher, which
// come between launches (binary/Launch.h). Between two barriers, any that may take place are taken to be under way
// together.

#include "codegen/check/Multicasts.h"

#include "tilewright/target/Multicast.h"
#include "tilewright/tt/Target.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>
#include <set>

using namespace mlir;

namespace tilewright::check {
namespace {

using llvm::formatv;
using Multicasts = std::set<Multicast>;

/// The values that follow from a worker's number and constants alone.
class Evaluator {
public:
  Evaluator(uint32_t worker, func::CallOp call) : worker_(worker), call_(call) {}

  std::optional<uint32_t> numberOf(Value value) {
    auto number = dyn_cast_if_present<IntegerAttr>(evaluate(value));
    return number ? std::optional<uint32_t>(number.getValue().getZExtValue()) : std::nullopt;
  }

  bool mayReach(Operation *op) {
    if (!op || isa<func::FuncOp>(op))
      return !op || !call_ || op == call_->getParentOfType<func::FuncOp>() || mayReach(call_);
    if (!mayReach(op->getParentOp()))
      return false;
    auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
    mlir::Region *taken = branch ? takenBy(branch) : nullptr;
    return !taken || taken == op->getParentRegion();
  }

  /// Whether anything has depended on the call.
  bool usesArguments = false;

private:
  mlir::Region *takenBy(scf::IfOp branch) {
    std::optional<uint32_t> condition = numberOf(branch.getCondition());
    return !condition ? nullptr : *condition != 0 ? &branch.getThenRegion() : &branch.getElseRegion();
  }

  Attribute evaluate(Value value) {
    if (auto known = values_.find(value); known != values_.end())
      return known->second;
    Attribute result = compute(value);
    return values_[value] = result;
  }

  Attribute compute(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
      if (!function || !call_ || function.getName() != call_.getCallee())
        return {};
      usesArguments = true;
      return evaluate(call_.getOperand(argument.getArgNumber()));
    }
    Operation *op = value.getDefiningOp();
    unsigned number = cast<OpResult>(value).getResultNumber();
    if (isa<tensix::WorkerOp>(op))
      return IntegerAttr::get(value.getType(), worker_);
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      mlir::Region *taken = takenBy(branch);
      return taken ? evaluate(taken->front().getTerminator()->getOperand(number)) : Attribute();
    }
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) { return evaluate(operand); });
    SmallVector<OpFoldResult> results;
    if (op->getNumRegions() != 0 || llvm::is_contained(operands, nullptr) || failed(op->fold(operands, results)) ||
        results.empty())
      return {};
    auto same = dyn_cast<Value>(results[number]);
    return same ? evaluate(same) : cast<Attribute>(results[number]);
  }

  uint32_t worker_;
  func::CallOp call_;
  DenseMap<Value, Attribute> values_;
};

class MulticastChecker {
public:
  MulticastChecker(ModuleOp module, uint32_t workers) : symbols_(module), workers_(workers) {}

  void check(Operation *&call) {
    Multicasts underWay;
    if (auto main = symbols_.lookup<func::FuncOp>("main"))
      follow(main.getBody(), underWay);
    call = call_;
  }

  Verdict breach;

private:
  void follow(mlir::Region &region, Multicasts &underWay) {
    for (Operation &op : region.getOps()) {
      if (breach)
        return;
      checkPlace(&op);
      if (isa<tensix::BarrierOp>(op))
        underWay.clear();
      else if (isa<tensix::BeginOp, tensix::EndOp>(op))
        passKernelBoundary(&op);
      else if (auto send = dyn_cast<tensix::SendOp>(op))
        add(send, underWay);
      else if (auto forward = dyn_cast<tensix::ForwardOp>(op))
        useNoc0(forward, forward.getFifo());
      else if (auto call = dyn_cast<func::CallOp>(op))
        followCall(call, underWay);
      else if (op.getNumRegions() != 0 && matters(&op))
        followRegions(op, underWay);
    }
  }

  void checkPlace(Operation *op) {
    if (isInKernel_ && isa<tensix::BarrierOp, tensix::BeginOp>(op))
      fail(op, kSeveralWorkers, "stands within a kernel");
    else if (isInKernel_ && isa<tensix::EndPreparationOp>(op))
      fail(op, kSeveralWorkers, "stands within a kernel, whose multicasts could meet the dispatcher's");
    else if (!isInKernel_ && isa<tensix::SendOp>(op))
      fail(op, kSeveralWorkers, "stands outside a kernel, so its multicast could meet the dispatcher's");
  }

  /// The bytecode has paired them within each block.
  void passKernelBoundary(Operation *op) {
    isInKernel_ = isa<tensix::BeginOp>(op);
    streams_.clear();
    onNoc0_ = nullptr;
  }

  /// The writer forwards on NoC 0 through the slot of the reader's multicasts, and could come between their packets.
  void useNoc0(Operation *op, Value fifo) {
    if (fifo.getDefiningOp<tensix::FifoOp>().getNoc() != 0)
      return;
    if (Operation *earlier = std::exchange(onNoc0_, op); earlier && earlier->getName() != op->getName())
      fail(op, kSeveralWorkers, "could hang NoC 0, on which this kernel both forwards and multicasts");
  }

  void followCall(func::CallOp call, Multicasts &underWay) {
    // tensix-split-threads refuses calls from within a kernel's function.
    auto kernel = symbols_.lookup<func::FuncOp>(call.getCallee());
    if (!kernel || call_ || !matters(kernel))
      return;
    call_ = call;
    follow(kernel.getBody(), underWay);
    call_ = breach ? call : nullptr;
  }

  /// Any of them may be left out. A second round shows what a loop's end leaves for its start.
  void followRegions(Operation &op, Multicasts &underWay) {
    int rounds = isa<scf::IfOp>(op) || !hasBarrier(&op) ? 1 : 2;
    Multicasts afterwards = underWay;
    for (int round = 0; round < rounds; ++round) {
      for (mlir::Region &region : op.getRegions()) {
        Multicasts within = isa<scf::IfOp>(op) && hasBarrier(&op) ? underWay : afterwards;
        follow(region, within);
        afterwards.merge(within);
      }
    }
    underWay = std::move(afterwards);
  }

  template <typename... Ops>
  static bool holds(Operation *op) {
    auto find = [](Operation *each) { return isa<Ops...>(each) ? WalkResult::interrupt() : WalkResult::advance(); };
    return op->walk(find).wasInterrupted();
  }

  static bool hasBarrier(Operation *op) { return holds<tensix::BarrierOp, func::CallOp>(op); }

  bool matters(Operation *op) {
    auto [known, isNew] = matters_.try_emplace(op);
    if (isNew)
      known->second = hasBarrier(op) || holds<tensix::SendOp, tensix::ForwardOp, tensix::EndPreparationOp>(op);
    return known->second;
  }

  void fail(Operation *op, int64_t worker, std::string text) {
    if (!breach)
      breach = {op, static_cast<Actor>(worker), std::move(text)};
  }

  const std::vector<Multicast> &multicastsOf(tensix::SendOp send, uint32_t noc) {
    if (auto known = ofAnyCall_.find(send); known != ofAnyCall_.end())
      return known->second;
    bool usesArguments = call_ && call_->getParentOp() != call_->getParentOfType<func::FuncOp>();
    latest_.clear();
    for (uint32_t worker = 0; worker < workers_; ++worker) {
      Evaluator evaluator(worker, call_);
      if (evaluator.mayReach(send)) {
        std::optional<uint32_t> first = evaluator.numberOf(send.getFirst()), last = evaluator.numberOf(send.getLast());
        if (first && last)
          latest_.push_back({noc, worker, *first, *last});
        else
          fail(send, worker, "needs a group that follows from the worker's number alone");
      }
      usesArguments |= evaluator.usesArguments;
    }
    return usesArguments ? latest_ : ofAnyCall_[send] = latest_;
  }

  void add(tensix::SendOp send, Multicasts &underWay) {
    auto fifo = send.getFifo().getDefiningOp<tensix::FifoOp>();
    uint32_t noc = fifo.getNoc().value_or(0);
    useNoc0(send, fifo);
    for (const Multicast &multicast : multicastsOf(send, noc)) {
      // The reader follows one stream, and the writer one for each FIFO.
      std::pair stream(fifo.getNumber(), multicast);
      auto earlier =
          streams_.try_emplace({multicast.sender, noc == 0 ? kMostFifos : stream.first}, stream).first->second;
      if (earlier.first != stream.first)
        fail(send, multicast.sender,
             formatv("sends FIFO {0} on NoC 0, which FIFO {1} has taken in this kernel", stream.first, earlier.first));
      if (earlier != stream)
        fail(send, multicast.sender, formatv("changes the group of FIFO {0}", stream.first));
      if (!underWay.insert(multicast).second)
        continue;
      for (const Multicast &other : underWay)
        if (multicast.canMeet(other, tt::chipOf(send)))
          fail(send, multicast.sender,
               formatv("could hang NoC {0}: its multicast to workers {1} to {2} can meet that of worker {3} to workers "
                       "{4} to {5}",
                       noc, multicast.first, multicast.last, other.sender, other.first, other.last));
    }
  }

  SymbolTable symbols_;
  uint32_t workers_;
  func::CallOp call_;
  bool isInKernel_ = false;
  /// The current kernel's last send or forward on NoC 0.
  Operation *onNoc0_ = nullptr;
  /// In the current kernel: by sender and stream, the FIFO and its group.
  std::map<std::pair<uint32_t, uint32_t>, std::pair<uint32_t, Multicast>> streams_;
  std::map<Operation *, std::vector<Multicast>> ofAnyCall_;
  std::vector<Multicast> latest_;
  DenseMap<Operation *, bool> matters_;
};

} // namespace

Verdict checkMulticasts(ModuleOp module, uint32_t workers, Operation *&call) {
  MulticastChecker checker(module, workers);
  checker.check(call);
  return checker.breach;
}

} // namespace tilewright::check
