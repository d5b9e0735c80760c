#include "passes/mapping/RowChains.h"

#include "passes/mapping/Barriers.h"
#include "passes/mapping/Blocking.h"
#include "passes/mapping/WeightRoom.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Long rows get more, as their tensors would not fit at all.
int64_t mostBytesOfChain(int64_t rowBytes) { return std::clamp<int64_t>(5 * rowBytes, 640 << 10, 960 << 10); }

constexpr size_t kLongestChain = 8;
/// Shorter rows would spend more on waiting for the packer than a kernel of their own costs.
constexpr int64_t kShortestRow = 4;

/// One row before the exponential, and one after.
int64_t rowBytesOf(Value scores) {
  return 2 * tilesIn(shapeOf(scores))[kColumns] * tileBytesOf(tilesOf(scores).getFormat());
}

bool isStage(Operation &op) { return isa<GenericOp, ExchangeOp, UpdateOp>(op); }
Operation *producerOf(Value operand) { return Access::of(operand).source.getDefiningOp(); }

bool isIndex(Value tensor) {
  return llvm::any_of(tensor.getUses(), [](OpOperand &use) {
    return isa<ViewOp>(use.getOwner()) && (use.getOperandNumber() != 0 || isIndex(use.getOwner()->getResult(0)));
  });
}

std::optional<Deal> dealOfLink(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  std::optional<Deal> deal = generic ? Deal::of(generic.getDealAttr()) : std::nullopt;
  if (!deal || deal->parts[kColumns] != 1 || llvm::is_contained(deal->each, 0) || generic.getSplits() ||
      isPlainCopy(generic) || foldedAxisOf(generic) == kRows)
    return std::nullopt;
  if (generic.getBlocking() &&
      (!usesMatrixUnit(generic) || BlockPlan(generic).panelsEach() != 1 || BlockPlan(generic).height != 1))
    return std::nullopt;
  return deal->whole(kColumns, 1);
}

/// How many FIFOs a link may need, beside the one on which all links wait for the packer.
int64_t fifosOf(Operation *link, ArrayRef<Operation *> chain) {
  int64_t outside = llvm::count_if(link->getOperands(), [&](Value operand) {
    Operation *producer = producerOf(operand);
    return !isa_and_present<PrefetchOp, IotaOp>(producer) && !llvm::is_contained(chain, producer);
  });
  auto generic = dyn_cast<GenericOp>(link);
  // The norms of both factors, and the sums of segments.
  int64_t inner = !generic || !usesMatrixUnit(generic) ? 0 : BlockPlan(generic).segments() > 1 ? 3 : 2;
  return std::min<int64_t>(outside, 3) + inner + (link == chain.back() ? 1 : 0);
}

/// The links of a chain need their FIFOs and prefetches at once, in the L1 that resident weights leave.
class Room {
public:
  explicit Room(func::FuncOp function) : free_(dataBytesOf(function)) {
    int64_t prefetched = 0;
    for (PrefetchOp prefetch : function.getOps<PrefetchOp>()) {
      int64_t bytes = shareOf(prefetch, Memory::L1);
      prefetch.getResident() ? free_ -= bytes : prefetched += bytes;
    }
    if (auto room = function->getAttrOfType<IntegerAttr>(kPrefetchRoomAttribute))
      prefetches_ = std::min(room.getInt(), prefetched);
    for (GenericOp generic : function.getOps<GenericOp>())
      stage_ = std::max(stage_, fifoBytesOf(generic));
  }

  bool take(const Links &chain, int64_t bytes) {
    int64_t prefetched = 0;
    for (OpOperand *operand : operandsOf(chain))
      if (auto prefetch = dyn_cast_if_present<PrefetchOp>(producerOf(operand->get()));
          prefetch && !prefetch.getResident())
        prefetched += shareOf(prefetch, Memory::L1);
    if (std::max(stage_, bytes) + std::max(prefetches_, prefetched) > free_)
      return false;
    stage_ = std::max(stage_, bytes);
    prefetches_ = std::max(prefetches_, prefetched);
    return true;
  }

private:
  /// The last two are the most that any stage takes.
  int64_t free_, stage_ = 0, prefetches_ = 0;
};

bool canRunAsOne(ArrayRef<Operation *> chain, Room &room) {
  int64_t fifos = 1, widest = 0, rowBytes = 0;
  Triple each = dealOfLink(chain[0]).value_or(Deal()).each;
  auto isReadWithin = [&](OpOperand *read) { return llvm::is_contained(chain, read->getOwner()); };
  for (Operation *link : chain) {
    fifos += fifosOf(link, chain);
    for (Value result : link == chain.back() ? ValueRange() : ValueRange(link->getResults())) {
      if (!tilesOf(result).getDeal() || !llvm::all_of(readersOf(result), isReadWithin) || isIndex(result))
        return false;
      int64_t columns = tilesIn(shapeOf(result))[kColumns];
      widest = std::max(widest, columns);
      rowBytes += columns * tileBytesOf(tilesOf(result).getFormat());
    }
  }
  Links links(chain);
  int64_t bytes = rowBytes + fifoBytesOf(links);
  return fifos <= kFifos && bytes <= mostBytesOfChain(rowBytes) &&
         (widest >= kShortestRow || llvm::product_of(each) == 1) && room.take(links, bytes);
}

/// Whether `op` takes something from the chain, and only from its own row.
bool continues(ArrayRef<Operation *> chain, Operation *op) {
  std::optional<Deal> first = dealOfLink(chain[0]), own = dealOfLink(op);
  if (!first || own != first)
    return false;
  Triple rows = workOf(cast<GenericOp>(op)), leaders = workOf(cast<GenericOp>(chain[0]));
  bool takes = false;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!llvm::is_contained(chain, producerOf(operand.get())))
      continue;
    Alignment alignment(operand);
    if (!alignment.isParallel() || !alignment.isLocalUnder(Deal::of(cast<GenericOp>(op).getDealAttr())) ||
        (op->hasAttr("blocking") && operand.getOperandNumber() == 1))
      return false;
    takes = true;
  }
  return takes && rows[kBatches] == leaders[kBatches] && rows[kRows] == leaders[kRows];
}

/// It starts with the first of `ops`, and passes over a few that can run before it.
Links longestChain(ArrayRef<Operation *> ops) {
  constexpr size_t kMostPassed = 4;
  Links chain{ops.front()};
  auto comesFromChain = [&](Value operand) {
    return llvm::any_of(sourcesOf(operand),
                        [&](Value source) { return llvm::is_contained(chain, source.getDefiningOp()); });
  };
  for (size_t passed = 0; Operation *op : ops.drop_front()) {
    if (chain.size() < kLongestChain && continues(chain, op))
      chain.push_back(op);
    else if (!isa<GenericOp>(op) || llvm::any_of(op->getOperands(), comesFromChain) || ++passed > kMostPassed)
      break;
  }
  return chain;
}

} // namespace

void hoist(Operation *op, Operation *before) {
  if (!op || op->isBeforeInBlock(before))
    return;
  for (Value operand : op->getOperands())
    hoist(operand.getDefiningOp(), before);
  op->moveBefore(before);
}

int64_t bytesWantedByChain(Value scores) {
  return std::min(5 * rowBytesOf(scores), mostBytesOfChain(rowBytesOf(scores)));
}

Value scoresOf(GenericOp contraction) {
  if (!usesMatrixUnit(contraction) || isa_and_present<WeightsOp>(producerOf(contraction.getInputs()[1])))
    return nullptr;
  ContractionShape shape(contraction);
  Value result = contraction.getResult(0), left = Access::of(contraction.getInputs()[0]).source;
  auto isFolded = [](OpOperand *read) { return foldedAxisOf(cast<GenericOp>(read->getOwner())) == kColumns; };
  if (shape.columns > 2 * shape.depth && llvm::any_of(readersOf(result), isFolded))
    return result;
  return shape.depth > 2 * shape.columns && dealOfLink(left.getDefiningOp()) ? left : nullptr;
}

bool suitsChain(const BlockPlan &plan, Value scores) {
  int64_t rowBytes = rowBytesOf(scores);
  bool takesScores = plan.shape.depth > plan.shape.columns;
  return plan.deal.parts[kColumns] == 1 && plan.panelsEach() == 1 && plan.height == 1 &&
         2 * (plan.fifoBytes() - (takesScores ? plan.left().bytes() : 0)) + kInputFifoBytes + rowBytes <
             mostBytesOfChain(rowBytes);
}

void formRowChains(func::FuncOp function) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(llvm::make_filter_range(function.getOps(), isStage)));
  for (Operation *op : ops)
    op->removeAttr(kChainedAttribute);
  Room room(function);
  for (ArrayRef<Operation *> rest = ops; !rest.empty();) {
    Links chain = longestChain(rest);
    while (chain.size() > 1 && !canRunAsOne(chain, room))
      chain.pop_back();
    size_t length = llvm::find(rest, chain.back()) - rest.begin() + 1;
    for (Operation *op : rest.take_front(length - 1)) {
      if (llvm::is_contained(chain, op))
        op->setAttr(kChainedAttribute, UnitAttr::get(function.getContext()));
      else
        hoist(op, chain.front());
    }
    rest = rest.drop_front(length);
  }
}

std::vector<Links> stagesOf(func::FuncOp function) {
  std::vector<Links> stages;
  for (Operation &op : llvm::make_filter_range(function.getOps(), isStage))
    (stages.empty() || !stages.back().back()->hasAttr(kChainedAttribute) ? stages.emplace_back() : stages.back())
        .push_back(&op);
  return stages;
}

SmallVector<OpOperand *> operandsOf(const Links &stage) {
  SmallVector<OpOperand *> operands;
  for (Operation *link : stage)
    llvm::append_range(operands, llvm::make_pointer_range(link->getOpOperands()));
  return operands;
}

int64_t fifoBytesOf(const Links &stage) {
  int64_t bytes = stage.size() > 1 ? kSignalFifoBytes : 0;
  for (Operation *link : stage) {
    int64_t own = fifoBytesOf(link);
    if (auto generic = dyn_cast<GenericOp>(link);
        generic && generic.getBlocking() && llvm::is_contained(stage, producerOf(link->getOperand(0))))
      own -= BlockPlan(generic).left().bytes();
    bytes += fifosOf(link, stage) == 0 ? 0 : own;
  }
  return bytes;
}

} // namespace tilewright::tt
