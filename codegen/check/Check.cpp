// Takes all workers through the launch, kernel by kernel.

#include "tilewright/codegen/Check.h"

#include "codegen/check/Memory.h"
#include "codegen/check/Multicasts.h"
#include "codegen/check/Worker.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Mesh.h"

namespace tilewright {
#define GEN_PASS_DEF_CHECKPROGRAM
#include "tilewright/codegen/Check.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::check {
namespace {

/// The steps that the check may take. They keep it a small part of the time that the rest of the compiler spends on
/// each operation, on each call of a kernel, and on each tile of weights.
constexpr int64_t kLeastSteps = 2'000'000, kStepsPerOp = 10'000, kStepsPerCall = 50'000, kStepsPerWeightTile = 200;

int64_t stepsFor(ModuleOp module, const Bytecode &program) {
  int64_t steps = kLeastSteps;
  module.walk([&](Operation *op) { steps += isa<func::CallOp>(op) ? kStepsPerCall : kStepsPerOp; });
  for (const Buffer &buffer : program.buffers)
    if (buffer.role == tensix::Role::Constant)
      steps += buffer.tiles * kStepsPerWeightTile;
  return steps;
}

class Checker {
public:
  Checker(ModuleOp module, Bytecode program, bool explains)
      : module_(module), explains_(explains),
        launch_{std::move(program), tt::chipOf(module), static_cast<uint32_t>(tt::workersOf(module)),
                static_cast<uint32_t>(tt::dataEndOf(module))},
        traces_(launch_.workers), memory_(launch_.program.buffers, launch_.chip) {
    launch_.steps = stepsFor(module, launch_.program);
    workers_.reserve(launch_.workers);
    for (uint32_t number = 0; number < launch_.workers; ++number)
      workers_.emplace_back(launch_, number, traces_[number]);
  }

  LogicalResult check() {
    while (!launch_.breach && advance()) {
    }
    if (!launch_.breach)
      launch_.breach = checkMulticasts(module_, launch_.workers, call_);
    if (launch_.breach)
      return report(*launch_.breach);
    for (Operation *op : launch_.unproved)
      leaveUnproved(op, "its address depends on data");
    return success();
  }

private:
  /// A kernel's run, which stands for all others with the same inputs but for where their buffers lie.
  struct Run {
    std::vector<Origin> buffers;
    /// Nothing if it could not be followed.
    std::optional<Footprint> footprint;
    /// How many tiles of each buffer it uses.
    SmallVector<uint32_t> tilesUsed;
  };

  /// Says whether there is more to check.
  bool advance() {
    SmallVector<Worker *> starting;
    call_ = nullptr;
    for (Worker &worker : workers_) {
      Code code = worker.run();
      if (code == Code::GiveUp) {
        call_ = worker.call();
        if (!launch_.breach)
          leaveUnproved(module_, reasonOf(worker));
        return false;
      }
      if (code == Code::Begin)
        starting.push_back(&worker);
    }
    // Even workers that do nothing must not go round for ever.
    launch_.steps -= launch_.workers;
    if (!starting.empty()) {
      checkKernel(starting);
      return true;
    }
    return meet();
  }

  /// All workers are between kernels, and must be about to do the same.
  bool meet() {
    Worker &first = workers_.front();
    for (auto [number, worker] : llvm::enumerate(workers_))
      if (worker.code() != first.code() || (first.code() == Code::Meet && worker.site() != first.site())) {
        bool isDone = worker.code() == Code::Finish;
        return fail(isDone ? 0 : number,
                    llvm::formatv("would hang: worker {0} does not come here", isDone ? number : 0));
      }
    if (first.code() == Code::Finish) {
      launch_.breach = memory_.finish();
      return exchange_ ? fail(0, "comes before the last exchange is awaited") : false;
    }
    if (first.code() >= Code::Decide)
      return steer(first.code());
    if (first.code() == Code::Barrier)
      memory_.passBarrier();
    else if (first.code() == Code::Meet)
      launch_.breach = memory_.passMeeting(*first.site());
    else if (first.code() == Code::AwaitPrefetch)
      memory_.land(first[first.site()->firstOrigin]);
    else if (first.code() == Code::EndPreparation)
      memory_.endPreparation();
    else if (exchange_.has_value() != (first.code() == Code::AwaitExchange))
      return fail(0, exchange_ ? "comes before the last exchange is awaited" : "would hang: no exchange is under way");
    if (first.code() == Code::AwaitExchange)
      exchange_.reset();
    if (first.code() == Code::Exchange && !startExchange(first))
      return false;
    // It runs on, whatever barriers the workers pass.
    if (exchange_ && !launch_.breach)
      launch_.breach = memory_.apply(*exchange_, "the chips");
    for (Worker &worker : workers_)
      worker.pass();
    return true;
  }

  /// Takes each way that a decision may go, and goes on with what holds after either.
  bool steer(Code code) {
    if (exchange_)
      return fail(0, "comes before the last exchange is awaited");
    if (code == Code::Decide) {
      launch_.footprint = {};
      if (!llvm::all_of(workers_, std::mem_fn(&Worker::readFlag)))
        return false;
      mergeTouches(launch_.footprint.touches);
      launch_.breach = memory_.apply(launch_.footprint, tt::placeNameOf(workers_[0].site()->op->getLoc()));
    } else if (code == Code::FirstRound || code == Code::NextRound) {
      memory_.startRound(workers_[0].site()->op, code == Code::FirstRound);
    } else if (code == Code::Fork) {
      memory_.fork();
    } else {
      code == Code::Join ? memory_.join() : memory_.takeOtherSide();
    }
    llvm::for_each(workers_, std::mem_fn(&Worker::pass));
    return true;
  }

  bool fail(size_t worker, std::string text) {
    launch_.breach = {workers_[worker].site()->op, static_cast<Actor>(worker), std::move(text)};
    return false;
  }

  bool startExchange(Worker &worker) {
    const Site &site = *worker.site();
    auto op = cast<tensix::ExchangeOp>(site.op);
    uint32_t chips = tt::meshOf(module_).size(static_cast<MeshAxes>(op.getGroup())), tiles = worker[site.registers[0]];
    if (chips < 2)
      return fail(0, "needs a group of at least two chips");
    auto touchBlocks = [&](RemoteUse use, Register origin, ArrayRef<Register> layout, bool onePerChip) {
      uint32_t base = worker[layout[0]], run = worker[layout[1]], stride = worker[layout[2]], step = worker[layout[3]];
      if (run == 0)
        return fail(0, "has runs of no tiles");
      for (uint32_t block = 0; block < (onePerChip ? chips : 1); ++block)
        for (uint32_t tile = 0; tile < tiles; ++tile)
          if (!worker.exchangeTile(use, worker[origin], base, block * step + tile / run * stride + tile % run))
            return false;
      return true;
    };
    launch_.footprint = {};
    ArrayRef<Register> layouts = ArrayRef(site.registers).drop_front();
    if (!touchBlocks({op.getFromSpace(), op.getFormat()}, site.firstOrigin, layouts.take_front(layouts.size() / 2),
                     op.getPattern() == tensix::Pattern::Scatter) ||
        !touchBlocks({.space = op.getToSpace(), .format = op.getFormat(), .writes = true}, site.secondOrigin,
                     layouts.take_back(layouts.size() / 2), op.getPattern() != tensix::Pattern::Permute))
      return false;
    mergeTouches(launch_.footprint.touches);
    exchange_ = std::move(launch_.footprint);
    return true;
  }

  /// Everything that the run of a kernel depends on. Also lists the buffers that it is given.
  std::vector<uint64_t> keyOf(ArrayRef<Worker *> starting, std::vector<Origin> &buffers) {
    std::vector<uint64_t> key;
    for (const Worker *worker : starting) {
      key.push_back(reinterpret_cast<uintptr_t>(worker->site()));
      key.push_back(worker->site()->isVague ? runs_.size() : (*worker)[0]);
      for (auto [value, origin] : worker->site()->inputs) {
        Origin given = (*worker)[origin];
        auto index = static_cast<uint64_t>(llvm::find(buffers, given) - buffers.begin());
        const Buffer &buffer = launch_.program.buffers[given];
        if (index == buffers.size()) {
          buffers.push_back(given);
          key.insert(key.end(), {buffer.tiles, buffer.tileBytes, static_cast<uint64_t>(buffer.space),
                                 buffer.role == tensix::Role::Constant, given < kFirstBufferOrigin ? given : ~0U});
        }
        key.push_back(index << 32 | ((*worker)[value] - buffer.address));
      }
    }
    return key;
  }

  void checkKernel(ArrayRef<Worker *> starting) {
    call_ = starting.front()->call();
    Operation *begin = starting.front()->site()->op;
    std::vector<Origin> buffers;
    std::vector<uint64_t> key = keyOf(starting, buffers);
    bool isSelfContained = llvm::none_of(starting, [](Worker *worker) { return worker->site()->isVague; });
    auto [entry, isNew] = runs_.try_emplace(std::move(key));
    Run &run = entry->second;
    if (isNew) {
      run.footprint = follow(starting);
      run.tilesUsed = llvm::map_to_vector(buffers, [&](Origin origin) { return launch_.used.take(origin); });
    }
    for (Worker *worker : starting)
      worker->skipKernel();
    if (!run.footprint) {
      for (Origin origin = 0; origin < launch_.program.buffers.size(); ++origin)
        if (!isSelfContained || llvm::is_contained(buffers, origin))
          memory_.forget(origin);
      return;
    }
    for (Touch &touch : run.footprint->touches)
      if (auto given = llvm::find(run.buffers, touch.origin); given != run.buffers.end())
        touch.origin = buffers[given - run.buffers.begin()];
    run.buffers = std::move(buffers);
    launch_.breach = memory_.apply(*run.footprint, tt::placeNameOf((call_ ? call_ : begin)->getLoc()));
    if (!launch_.breach && call_ && llvm::hasSingleElement(begin->getParentRegion()->getOps<tensix::BeginOp>()))
      launch_.breach = checkNeeds(run);
  }

  Verdict checkNeeds(const Run &run) const {
    auto needs = call_->getAttrOfType<DenseI64ArrayAttr>(tensix::kNeedsAttribute);
    if (!needs || needs.size() != call_->getNumOperands())
      return std::nullopt;
    for (auto [argument, needed] : llvm::zip_equal(call_->getOperands(), needs.asArrayRef())) {
      auto declaration = argument.getDefiningOp<tensix::BufferOp>();
      int64_t used = 0;
      for (auto [origin, tiles] : llvm::zip_equal(run.buffers, run.tilesUsed))
        if (Operation *other = launch_.program.buffers[origin].declaration;
            declaration && other && other->getAttrDictionary() == declaration->getAttrDictionary())
          used = tiles;
      if (declaration && used < needed)
        return Breach{call_, kSeveralWorkers,
                      llvm::formatv("needs {0} tiles of {1}, but uses only {2}", needed, declaration.getLabel(), used)};
    }
    return std::nullopt;
  }

  std::optional<Footprint> follow(ArrayRef<Worker *> starting) {
    // One long kernel must not take the steps of all the others, so the first workers show whether to go on.
    constexpr int64_t kSampled = 8;
    launch_.footprint = {};
    for (Trace &trace : traces_) {
      llvm::for_each(trace.events, [](auto &events) { events.clear(); });
      for (std::vector<SharedPage> &pages : llvm::concat<std::vector<SharedPage>>(trace.shared, trace.forwarded))
        pages.clear();
    }
    auto begins = llvm::map_to_vector(starting, [](Worker *worker) { return worker->site()->op; });
    int64_t available = launch_.steps, spent = 0;
    for (auto [index, worker] : llvm::enumerate(starting)) {
      int64_t allowed = available * std::min<int64_t>(kSampled + index, starting.size()) / std::ssize(starting);
      launch_.steps = allowed - spent;
      worker->pass();
      bool hasEnded = worker->run() == Code::End;
      spent = allowed - launch_.steps;
      launch_.steps = std::max(available - spent, kLeastSteps / kSampled / kSampled);
      if (!hasEnded) {
        for (Operation *begin : begins)
          if (!launch_.breach)
            leaveUnproved(begin, reasonOf(*worker));
        return std::nullopt;
      }
    }
    launch_.breach = checkWaits(traces_, launch_.chip, launch_.footprint.claims);
    if (launch_.breach)
      return std::nullopt;
    mergeTouches(launch_.footprint.touches);
    return std::move(launch_.footprint);
  }

  static std::string reasonOf(const Worker &worker) {
    if (!worker.site())
      return "it takes too long to follow";
    return llvm::formatv("the check cannot follow {0}", worker.site()->op->getName());
  }

  void leaveUnproved(Operation *op, const std::string &reason) {
    if (explains_ && !op->hasAttr(tensix::kUnprovedAttribute))
      emitRemark(op->getLoc()) << "left to run-time checks, since " << reason;
    op->setAttr(tensix::kUnprovedAttribute, UnitAttr::get(op->getContext()));
  }

  /// Calls share their kernel, so only the call knows the model's node.
  LogicalResult report(const Breach &breach) {
    bool isNamed = call_ && call_->getLoc()->findInstanceOf<NameLoc>();
    InFlightDiagnostic error = emitError((isNamed ? call_ : breach.op)->getLoc());
    if (breach.worker >= 0) {
      const Chip &chip = launch_.chip;
      error << "on worker " << breach.worker << " at (" << chip.firstWorkerX + breach.worker % chip.workerColumns << ","
            << chip.firstWorkerY + breach.worker / chip.workerColumns << "), ";
    }
    error << breach.op->getName().getStringRef() << " " << breach.text;
    if (call_)
      error.attachNote(call_->getLoc()) << "in @" << cast<func::CallOp>(call_).getCallee() << ", called for "
                                        << tt::placeNameOf(call_->getLoc());
    return error;
  }

  ModuleOp module_;
  bool explains_;
  Launch launch_;
  std::vector<Trace> traces_;
  std::vector<Worker> workers_;
  Memory memory_;
  std::map<std::vector<uint64_t>, Run> runs_;
  std::optional<Footprint> exchange_;
  /// The call that is being checked.
  Operation *call_ = nullptr;
};

struct CheckProgramPass : impl::CheckProgramBase<CheckProgramPass> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation()->hasAttr(tensix::kUncheckedAttribute))
      return;
    FailureOr<Bytecode> program = compileBytecode(getOperation());
    if (failed(program) || failed(Checker(getOperation(), std::move(*program), explain).check()))
      return signalPassFailure();
    getOperation()->setAttr(tensix::kCheckedAttribute, UnitAttr::get(&getContext()));
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace tilewright::check
