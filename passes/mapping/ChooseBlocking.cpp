#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/Work.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

struct Factor {
  explicit Factor(OpOperand &operand)
      : alignment(operand), tileCycles(cyclesOf(alignment.read.kind) / (alignment.read.kind < ReadKind::Runs ? 2 : 1)),
        inDram(!isComputed(alignment.read.access.source)) {}

  Alignment alignment;
  /// For a reader to start the reads of one tile.
  int64_t tileCycles;
  bool inDram;
};

class BlockingSearch {
public:
  explicit BlockingSearch(GenericOp contraction)
      : shape_(contraction), best_(shape_), onMatrixUnit_(usesMatrixUnit(contraction)),
        epilogueSlots_(epilogueSlotsOf(contraction)), widest_(widestStripOf(contraction)),
        workers_(workersOf(contraction)), left_(contraction->getOpOperand(0)), right_(contraction->getOpOperand(1)),
        followers_(contraction) {
    epilogueCycles_ = cyclesOf(contraction.getEpilogue()) +
                      kTileMoveCycles * static_cast<int64_t>(contraction.getEpilogueInputs().size()) +
                      (contraction.getEpilogue().empty() ? 0 : kTileMoveCycles);
    for (Value result : contraction.getResults())
      if (llvm::any_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>))
        writingCycles_ += tileCountOf(shapeOf(result)) * tileBytesOf(tilesOf(result).getFormat()) / kChipBytesPerCycle;
  }

  BlockPlan run() {
    Triple tiles = shape_.tiles();
    if (const std::optional<Deal> &source = left_.alignment.sourceDeal; source && source->parts[kColumns] == 1)
      tryDeal(Deal::cutting(tiles, source->parts, source->steps));
    for (auto [inner, outer] : {std::pair(kColumns, kRows), std::pair(kRows, kColumns)}) {
      // Empty parts may complete a rectangle.
      for (int64_t parts = 1; parts <= std::min<int64_t>(llvm::alignTo(tiles[inner], kGridWidth), workers_); ++parts) {
        llvm::SmallSetVector<int64_t, 3> strides;
        for (int64_t alignment : {int64_t{1}, kGridWidth / 2, kGridWidth})
          strides.insert(static_cast<int64_t>(llvm::alignTo(parts, alignment)));
        for (int64_t stride : strides) {
          for (int64_t others = 1; others <= std::min(tiles[outer], workers_ / stride); ++others) {
            Triple counts{std::min(tiles[kBatches], workers_ / (stride * others))}, steps{stride * others};
            std::tie(counts[inner], counts[outer], steps[inner], steps[outer]) = std::tuple(parts, others, 1, stride);
            tryDeal(Deal::cutting(tiles, counts, steps));
          }
        }
      }
    }
    return best_;
  }

private:
  void tryDeal(const Deal &deal) {
    BlockPlan plan(shape_);
    plan.deal = deal;
    leftIsLocal_ = left_.alignment.isLocalUnder(deal);
    aroundCycles_ = followers_.cyclesAfter(deal) + (leftIsLocal_ || left_.inDram ? 0 : kBarrierCycles);
    int64_t columns = deal.each[kColumns];
    for (plan.width = 1; plan.width <= std::min(widest_, columns); ++plan.width) {
      // The fewest panels that fit, and a few more, which start sooner and overlap better.
      int64_t strips = divideCeilSigned(columns, plan.width), tried = 0;
      plan.depth = shape_.depth;
      for (int64_t panels = 1; panels <= strips && tried < 3; panels += 1 + panels / 8) {
        plan.strips = divideCeilSigned(strips, panels);
        tried += consider(plan);
      }
      plan.strips = 1;
      constexpr int64_t kDeepestChunk = 16;
      for (plan.depth = std::min(kDeepestChunk, shape_.depth - 1), tried = 0; plan.depth > 0 && tried < 3; --plan.depth)
        tried += shape_.depth % plan.depth == 0 && consider(plan);
    }
  }

  bool consider(const BlockPlan &plan) {
    if (plan.fifoBytes() > kMaxFifoBytes)
      return false;
    if (int64_t cycles = cyclesOfPlan(plan) + aroundCycles_; cycles < bestCycles_)
      std::tie(best_, bestCycles_) = std::pair(plan, cycles);
    return true;
  }

  /// What bringing one page of a factor to all workers takes of each resource.
  struct Load {
    int64_t issuing = 0, sending = 0, receiving = 0, chip = 0;
  };

  Load pageLoad(const Factor &factor, int64_t pageBytes, int64_t tileBytes, int64_t chipBytes, bool multicasts) const {
    constexpr int64_t kPageCycles = 80;
    // A few senders get far less out of a busy NoC than all workers do.
    int64_t moving = pageBytes / kLinkBytesPerCycle;
    return {pageBytes / tileBytes * factor.tileCycles + kPageCycles,
            multicasts ? moving * (factor.inDram ? 4 : 3) / 2 : 0, moving, chipBytes / kChipBytesPerCycle};
  }

  int64_t cyclesOfPlan(const BlockPlan &plan) const {
    constexpr int64_t kUnpackBytesPerCycle = 62, kCallCycles = 100;
    int64_t perStep = std::max(kMatrixProductCycles * plan.width,
                               (shape_.leftTileBytes + plan.width * shape_.rightTileBytes) / kUnpackBytesPerCycle);
    bool overlapsPacking = plan.width + epilogueSlots_ <= kDstSlots / 2;
    int64_t chunks = shape_.depth / plan.depth, rows = plan.leftTurns() / chunks;
    int64_t finishing = plan.width * (epilogueCycles_ + (overlapsPacking ? 0 : kTileMoveCycles)) + kCallCycles;
    int64_t chunk = plan.depth * (onMatrixUnit_ ? perStep : kVectorProductCycles) + kCallCycles;
    int64_t compute = rows * plan.strips * (chunks * chunk + finishing), last = plan.strips * (chunk + finishing);

    int64_t leftBytes = shape_.batches * shape_.rows * shape_.depth * shape_.leftTileBytes;
    int64_t rightBytes = shape_.batches * shape_.columns * shape_.depth * shape_.rightTileBytes;
    // Windows over rows that are dealt in order find most of them at home.
    bool staysNear = left_.alignment.read.kind == ReadKind::Runs && plan.deal.parts[kColumns] == 1;
    Load left = leftIsLocal_ ? Load()
                             : pageLoad(left_, plan.leftPageBytes(), shape_.leftTileBytes,
                                        leftBytes * plan.leftReads() / plan.leftTurns() / (staysNear ? 4 : 1),
                                        plan.multicastsLeft());
    Load right = pageLoad(right_, plan.rightPageBytes(), shape_.rightTileBytes,
                          rightBytes * plan.rightReads() / plan.rightTurns(), plan.multicastsRight());
    auto feeding = [&](int64_t lefts, int64_t rights, int64_t writing) {
      int64_t leftIssuing = lefts * left.issuing, rightIssuing = rights * right.issuing;
      bool sendersDiffer = plan.multicastsLeft() && plan.multicastsRight();
      return std::max({sendersDiffer ? std::max(leftIssuing, rightIssuing) : leftIssuing + rightIssuing,
                       lefts * left.sending + rights * right.receiving, lefts * left.receiving + rights * right.sending,
                       lefts * left.chip + rights * right.chip + writing});
    };

    // A factor that would cross DRAM twice is copied into L1 first.
    int64_t staging = (left_.inDram && plan.leftReads() > 1 ? kStageCycles + leftBytes / kChipBytesPerCycle : 0) +
                      (right_.inDram && plan.rightReads() > 1 ? kStageCycles + rightBytes / kChipBytesPerCycle : 0);
    // Arithmetic starts when the first pages are in, and with a single page it waits for every panel.
    int64_t waiting = feeding(1, plan.rightPages() == 1 ? plan.rightTurns() : 1, 0);
    int64_t lastWriting = writingCycles_ / rows;
    int64_t fed = feeding(plan.leftTurns(), plan.rightTurns(), writingCycles_ - lastWriting);
    return staging + std::max(waiting + compute, fed + last) + lastWriting + fed / 8;
  }

  ContractionShape shape_;
  BlockPlan best_;
  int64_t bestCycles_ = INT64_MAX;
  bool onMatrixUnit_;
  int64_t epilogueSlots_, widest_, workers_, epilogueCycles_, writingCycles_ = 0;
  Factor left_, right_;
  Followers followers_;
  /// Of the deal that is being tried.
  bool leftIsLocal_ = false;
  int64_t aroundCycles_ = 0;
};

} // namespace

BlockPlan chooseBlocking(GenericOp contraction) { return BlockingSearch(contraction).run(); }

} // namespace tilewright::tt
