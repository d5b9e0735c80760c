#include "passes/cost/Timeline.h"

#include "passes/cost/Traffic.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/tt/Mesh.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

Step stepOf(ComputeOp compute, bool isMember, Workloads &workloads, Traffic &traffic) {
  GenericOp generic = compute.getGeneric();
  Step step{&workloads.of(generic, {compute.getRows(), compute.getNarrow(), compute.getSafe()}),
            valueOf(compute.getShardingAttr())};
  step.isMember = isMember;
  if (compute.getBlocking())
    step.blocking = Blocking::of(compute);
  for (Value operand : generic->getOperands()) {
    ReadOp read = readOf(operand);
    step.operands.push_back(
        read ? Supply{Placement::of(bufferTypeOf(read.getBuffer())), read.getFrom() != nullptr, read.getBothNocs()}
             : Supply());
  }
  for (Value result : generic.getResults())
    step.results.push_back(Placement::of(bufferTypeOf(bufferOf(result))));
  traffic.sample(step, Routes(step, chipOf(compute)));
  return step;
}

WeightsCopy weightsCopyOf(CopyOp copy) {
  if (ComputeOp led = ledBy(copy))
    return WeightsCopy::ofLead(LoopNest(ContractionShape(led.getGeneric()), led));
  int64_t bytes = tileBytesOf(formatIn(copy.getTo()));
  return WeightsCopy::of(Placement::of(bufferTypeOf(copy.getTo())), tilesIn(shapeIn(copy.getTo())),
                         copy.getFirstRows() ? firstRowBytesOf(bytes) : bytes, chipOf(copy));
}

} // namespace

int64_t blockBytesOf(const Mesh &mesh, Route route, MeshAxes axes, ArrayRef<int64_t> shape, Format format) {
  return tileCountOf(shape) * tileBytesOf(format) / (route == Route::Scatter ? mesh.size(axes) : 1);
}

Timeline::Timeline(ProgramOp program, Workloads &workloads) : mesh_(meshOf(program)) {
  DenseMap<Value, size_t> copies;
  Traffic traffic(chipOf(program));
  for (Operation &op : program.getOps()) {
    if (auto region = dyn_cast<RegionOp>(op)) {
      Work work;
      work.hasFlag = region.getFlag() != nullptr;
      work.isFallback = region.getFallback();
      for (ComputeOp compute : region.getOps<ComputeOp>()) {
        work.beside = compute.getBeside() ? work.members.size() : work.beside;
        work.members.push_back(
            stepOf(compute, !llvm::hasSingleElement(region.getOps<ComputeOp>()), workloads, traffic));
      }
      for (UpdateOp update : region.getOps<UpdateOp>())
        events_.emplace_back(Update{shapeIn(update.getJournal())[0] / kTilesPerJournalEntry});
      if (!work.members.empty())
        events_.emplace_back(std::move(work));
    } else if (auto copy = dyn_cast<CopyOp>(op); copy && !copy.getResident()) {
      events_.emplace_back(weightsCopyOf(copy));
      copies.try_emplace(copy, copies.size() + 1);
    } else if (auto exchange = dyn_cast<ExchangeOp>(op)) {
      MeshAxes axes = axesOf(exchange.getAlong());
      events_.emplace_back(Exchange{
          exchange.getRoute(), axes,
          blockBytesOf(mesh_, exchange.getRoute(), axes, shapeIn(exchange.getFrom()), formatIn(exchange.getFrom()))});
    } else if (auto wait = dyn_cast<WaitOp>(op)) {
      size_t last = 0;
      for (Value token : wait.getTokens())
        last = std::max(last, copies.lookup(token));
      events_.emplace_back(
          Wait{wait.getScope(), last, wait.getPeers() ? *peersIn(*wait.getPeers(), workersOf(wait)) : Peers()});
    }
  }
}

Prediction Timeline::price(const Chip &chip) const {
  const Prices &prices = chip.prices;
  Prediction prediction;
  double now = 0, lastEnd = 0, exchangeEnd = 0;
  // The copies run in order. These count their cycles from the first on: to the end of each, and to where they are.
  std::vector<double> copyEnds{0};
  double copied = 0;
  auto pass = [&](double cycles, double idle) {
    double progress = std::min(idle, copyEnds.back() - copied);
    copied += progress;
    now += cycles + progress * prices.copyInterference;
  };
  auto endRegion = [&] { prediction.regions.push_back(now - std::exchange(lastEnd, now)); };

  auto visitor = llvm::makeVisitor(
      [&](const Work &work) {
        if (work.hasFlag)
          pass(prices.l1Latency, 0);
        if (work.isFallback)
          return endRegion();
        Load load = sched::price(work.members.front(), chip);
        for (auto [number, member] : llvm::drop_begin(llvm::enumerate(work.members))) {
          Load later = sched::price(member, chip);
          load = number == work.beside ? load.beside(later, member, prices) : load.then(later);
        }
        pass(load.cycles(), load.idle());
        endRegion();
      },
      [&](const Update &update) {
        now += static_cast<double>(divideUp(update.tiles, chip.workers())) * prices.update;
        endRegion();
      },
      [&](const WeightsCopy &copy) {
        copyEnds.push_back(copyEnds.back() + copy.cycles(prices));
        now += prices.copyCall;
      },
      [&](const Exchange &exchange) {
        now = std::max(now, exchangeEnd);
        exchangeEnd = now + transferCyclesOf(mesh_, exchange.route, exchange.axes, exchange.bytes, prices);
      },
      [&](const Wait &wait) {
        double waiting = wait.scope == Scope::Grid    ? prices.barrier + std::max(exchangeEnd - now, 0.0)
                         : wait.scope == Scope::Peers ? meetingCyclesOf(wait.peers, prices)
                                                      : std::max(copyEnds[wait.copies] - copied, 0.0);
        now += waiting;
        copied = std::min(copied + waiting, copyEnds.back());
      });
  for (const auto &event : events_)
    std::visit(visitor, event);
  prediction.cycles = prices.launch + std::max(now, exchangeEnd);
  return prediction;
}

Prediction predictCycles(ProgramOp program, Workloads &workloads) {
  Prediction prediction = Timeline(program, workloads).price(chipOf(program));
  auto whole = [](double cycles) { return static_cast<uint64_t>(std::min(cycles, 0x1p62)); };
  program.setPredictedCycles(whole(prediction.cycles));
  for (auto [region, cycles] : llvm::zip_equal(program.getOps<RegionOp>(), prediction.regions))
    region.setPredictedCycles(whole(cycles));
  return prediction;
}

} // namespace tilewright::sched
