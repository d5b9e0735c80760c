#include "codegen/program/Threads.h"

#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/MeshOps.h"

using namespace mlir;

namespace tilewright {
namespace {

using namespace tensix;

/// An operation's routines, in the order of `Thread`.
struct Shares {
  StringLiteral op;
  std::array<StringRef, kThreads.size()> routines;
};

constexpr Shares kShares[] = {
    {WorkerOp::getOperationName(), {"workerNumber", "workerNumber", "workerNumber", "workerNumber", "workerNumber"}},
    {WorkerByBankOp::getOperationName(),
     {"workerByBank", "workerByBank", "workerByBank", "workerByBank", "workerByBank"}},
    {ArgumentOp::getOperationName(), {"argument", "argument", "argument", "argument", "argument"}},
    {BeginOp::getOperationName(), {"readerBegin", "followerBegin", "mathBegin", "followerBegin", "followerBegin"}},
    {EndOp::getOperationName(), {"readerEnd", "unpackEnd", "mathEnd", "packEnd", "writerEnd"}},
    {BarrierOp::getOperationName(), {"barrier"}},
    {DecideOp::getOperationName(), {"readerDecide", "unpackDecide", "mathDecide", "packDecide", "writerDecide"}},
    {MeetOp::getOperationName(), {"meetPeers"}},
    {ReserveOp::getOperationName(), {"readerReserve", "", "", "packReserve"}},
    {PushOp::getOperationName(), {"readerPush", "", "", "packPush"}},
    {FrontOp::getOperationName(), {"", "frontPage", "", "", "frontPage"}},
    {PopOp::getOperationName(), {"", "unpackPop", "", "", "writerPop"}},
    {ReadOp::getOperationName(), {"readTile"}},
    {WriteOp::getOperationName(), {"", "", "", "", "writeTile"}},
    {PrefetchOp::getOperationName(), {"prefetch"}},
    {AwaitPrefetchOp::getOperationName(), {"awaitPrefetch"}},
    {IsUnpreparedOp::getOperationName(), {"isUnprepared"}},
    {EndPreparationOp::getOperationName(), {"endPreparation"}},
    {AddOp::getOperationName(), {"", "unpackAdd", "mathAdd"}},
    {AddSumOp::getOperationName(), {"", "unpackAddSum", "mathAddSum"}},
    {MaximaOp::getOperationName(), {"", "unpackMaxima", "mathMaxima"}},
    {SpreadOp::getOperationName(), {"", "unpackSpread", "mathSpread"}},
    {SquaresOp::getOperationName(), {"", "unpackSquares", "mathSquares"}},
    {WindowSquaresOp::getOperationName(), {"", "unpackWindowSquares", "mathWindowSquares"}},
    {OffsetOp::getOperationName(), {"", "unpackOffset", "mathOffset"}},
    {BeforePackOp::getOperationName(), {"", "", "", "enterBeforePack"}},
    {PeekOp::getOperationName(), {"", "", "", "", "peek"}},
    {FetchOp::getOperationName(), {"fetch"}},
    {FillOp::getOperationName(), {"fill"}},
    {ClearPaddingOp::getOperationName(), {"clearPadding"}},
    {CheckIndexOp::getOperationName(), {"checkIndex"}},
    {SendOp::getOperationName(), {"readerSend", "", "", "", "writerSend"}},
    {ReceiveOp::getOperationName(), {"receive"}},
    {ForwardOp::getOperationName(), {"readerForward", "", "", "", "forwardOnNoc1"}},
    {AcquireDstOp::getOperationName(), {"", "", "mathAcquire"}},
    {CommitDstOp::getOperationName(), {"", "nextSection", "mathCommit", "packAcquire"}},
    {ReleaseDstOp::getOperationName(), {"", "", "", "packRelease"}},
    {LoadOp::getOperationName(), {"", "unpackLoad", "mathLoad"}},
    {ClearOp::getOperationName(), {"", "", "mathClear"}},
    {MatmulOp::getOperationName(), {"", "unpackMatmul", "mathMatmul"}},
    {WindowLoadOp::getOperationName(), {"", "unpackWindowLoad", "mathWindowLoad"}},
    {WindowMatmulOp::getOperationName(), {"", "unpackWindowMatmul", "mathMatmul"}},
    {PackOp::getOperationName(), {"", "", "", "packTile"}},
    {ChipOp::getOperationName(),
     {"chipCoordinate", "chipCoordinate", "chipCoordinate", "chipCoordinate", "chipCoordinate"}},
    {RouteOp::getOperationName(), {"route"}},
    {ExchangeOp::getOperationName(), {"exchange"}},
    {AwaitExchangeOp::getOperationName(), {"awaitExchange"}},
    {WaypointOp::getOperationName(), {"waypoint", "waypoint", "waypoint", "waypoint", "waypoint"}},
    {FaultOp::getOperationName(), {"failAtSite", "failAtSite", "failAtSite", "failAtSite", "failAtSite"}},
    {IssueWordOp::getOperationName(), {"", "", "issueWord", "issueWord"}},
};

const Shares *sharesOf(Operation *op) {
  const Shares *found =
      llvm::find_if(kShares, [&](const Shares &row) { return row.op == op->getName().getStringRef(); });
  return found == std::end(kShares) ? nullptr : found;
}

} // namespace

StringRef routineOf(Operation *op, Thread thread) {
  auto fifo = op->getNumOperands() == 0 ? nullptr : op->getOperand(0).getDefiningOp<FifoOp>();
  bool isShared = fifo && fifo.getNoc();
  if (auto front = dyn_cast<FrontOp>(op); front && fifo && fifo.getProducer() == Thread::Pack)
    return front.getAhead() ? "packedPageAhead" : "frontPackedPage";
  if (auto front = dyn_cast<FrontOp>(op); front && front.getAhead())
    return isShared ? "sharedPageAhead" : "pageAhead";
  if (fifo && fifo.getForwarded() && isa<ReserveOp, PushOp>(op))
    return isa<PushOp>(op) ? "pushSealed" : fifo.getNoc() == 0 ? "reserveForwardedOnNoc0" : "reserveForwardedOnNoc1";
  if (isa<ForwardOp>(op) && thread == Thread::Writer && fifo.getNoc() == 0)
    return "forwardOnNoc0";
  if (isShared && isa<FrontOp, ReserveOp>(op))
    return isa<FrontOp>(op) ? "frontSharedPage" : "reserveShared";
  if (isa<SendOp>(op) && fifo.getNoc() == 0)
    return thread == Thread::Reader ? "sendOnNoc0" : "";
  if (auto read = dyn_cast<ReadOp>(op); read && read.getEitherWay() && thread == Thread::Reader)
    return "readEitherWay";
  const Shares *shares = sharesOf(op);
  return shares ? shares->routines[llvm::to_underlying(thread)] : "";
}

bool runsAlone(Block &kernel) {
  return llvm::any_of(kernel.getOps<BeginOp>(), [](BeginOp begin) { return begin.getAlone(); });
}

bool takesPart(Operation *op, Thread thread) {
  if (isa<BeginOp, EndOp>(op) && runsAlone(*op->getBlock()))
    return false;
  if (isa<IssueWordOp>(op))
    return thread == Thread::Math;
  if (isa<FifoOp>(op))
    return true;
  if (auto waypoint = dyn_cast<WaypointOp>(op))
    return waypoint.getThread() == thread;
  if (auto fault = dyn_cast<FaultOp>(op))
    return fault.getThread() == thread;
  if (isa<ReserveOp, PushOp>(op))
    return op->getOperand(0).getDefiningOp<FifoOp>().getProducer() == thread;
  if (isa<FrontOp, PopOp>(op))
    return op->getOperand(0).getDefiningOp<FifoOp>().getConsumer() == thread;
  // The rest of the dialect is the vector unit's.
  return sharesOf(op) ? !routineOf(op, thread).empty() : thread == Thread::Math;
}

bool needsOperands(Operation *op, Thread thread) {
  return thread != Thread::Math || !isa<LoadOp, AddOp, AddSumOp, MaximaOp, SquaresOp, OffsetOp, MatmulOp, WindowLoadOp,
                                        WindowSquaresOp, WindowMatmulOp>(op);
}

std::optional<Thread> threadOf(func::FuncOp function) {
  auto name = function->getAttrOfType<StringAttr>(kThreadAttribute);
  return name ? symbolizeThread(name) : std::nullopt;
}

} // namespace tilewright
