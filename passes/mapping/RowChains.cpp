#include "passes/mapping/RowChains.h"

#include "passes/mapping/Blocking.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int64_t kLargestChainBytes = 640 << 10;
constexpr size_t kLongestChain = 8;
/// Shorter rows would spend more on waiting for the packer than a kernel of their own costs.
constexpr int64_t kShortestRow = 4;

bool isStage(Operation &op) { return isa<GenericOp, ExchangeOp, UpdateOp>(op); }
Operation *producerOf(Value operand) { return Access::of(operand).source.getDefiningOp(); }

bool isIndex(Value tensor) {
  return llvm::any_of(tensor.getUses(), [](OpOperand &use) {
    return isa<ViewOp>(use.getOwner()) && (use.getOperandNumber() != 0 || isIndex(use.getOwner()->getResult(0)));
  });
}

std::optional<Deal> dealOfLink(Operation *op) {
  auto generic = dyn_cast<GenericOp>(op);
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
  return std::min<int64_t>(outside, 3) + (link == chain.back() ? 1 : 0);
}

bool canRunAsOne(ArrayRef<Operation *> chain) {
  int64_t fifos = 1, widest = 0, bytes = fifoBytesOf(Links(chain));
  Triple each = dealOfLink(chain[0]).value_or(Deal()).each;
  auto isReadWithin = [&](OpOperand *read) { return llvm::is_contained(chain, read->getOwner()); };
  for (Operation *link : chain) {
    fifos += fifosOf(link, chain);
    for (Value result : link == chain.back() ? ValueRange() : ValueRange(link->getResults())) {
      if (!tilesOf(result).getDeal() || !llvm::all_of(readersOf(result), isReadWithin) || isIndex(result))
        return false;
      int64_t columns = tilesIn(shapeOf(result))[kColumns];
      widest = std::max(widest, columns);
      bytes += columns * tileBytesOf(tilesOf(result).getFormat());
    }
  }
  return fifos <= kFifos && bytes <= kLargestChainBytes && (widest >= kShortestRow || llvm::product_of(each) == 1);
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

} // namespace

void formRowChains(func::FuncOp function) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(llvm::make_filter_range(function.getOps(), isStage)));
  for (Operation *op : ops)
    op->removeAttr(kChainedAttribute);
  for (ArrayRef<Operation *> rest = ops; !rest.empty();) {
    size_t length = 1;
    while (length < std::min(rest.size(), kLongestChain) && continues(rest.take_front(length), rest[length]))
      ++length;
    while (length > 1 && !canRunAsOne(rest.take_front(length)))
      --length;
    for (Operation *link : rest.take_front(length - 1))
      link->setAttr(kChainedAttribute, UnitAttr::get(function.getContext()));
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
