#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/Epilogue.h"
#include "passes/mapping/RowChains.h"
#include "passes/mapping/Sharing.h"
#include "passes/mapping/WeightRoom.h"
#include "passes/mapping/Work.h"

#include <numeric>

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

constexpr int64_t kPackCycles = 55, kUnpackBytesPerCycle = 62;
/// What a call of the matrix unit, a page and a multicast cost whatever their size.
constexpr int64_t kCallCycles = 60, kPageCycles = 80, kMulticastCycles = 500;
/// Adding a tile's offset and taking it off; squaring a tile; turning the squares into norms; and those norms' way
/// through the packer and back.
constexpr int64_t kOffsetCycles = 60, kSquareCycles = 40, kNormCycles = 330, kRoundTripCycles = 250;
/// Under writes from all workers.
constexpr int64_t kWrittenBytesPerCycle = 170;

struct Factor {
  explicit Factor(OpOperand &operand)
      : alignment(operand), tileCycles(cyclesOf(alignment.read) / (alignment.read.kind < ReadKind::Runs ? 2 : 1)),
        inDram(!isComputed(alignment.read.access.source)),
        bytesPerCycle(inDram ? kChipBytesPerCycle : servedBytesPerCycleOf(alignment)) {}

  Alignment alignment;
  /// For a reader to start the reads of one tile.
  int64_t tileCycles;
  bool inDram;
  int64_t bytesPerCycle;
};

/// What bringing one page of a factor to all workers takes of each resource.
struct Load {
  int64_t issuing = 0, sending = 0, receiving = 0, chip = 0, latency = 0;
};

/// The next smaller panel that cuts `total` strips evenly, by about an eighth at least; 0 after 1.
int64_t fewerStrips(int64_t total, int64_t strips) {
  int64_t most = strips - 1 - strips / 8;
  return most < 1 ? 0 : divideCeilSigned(total, divideCeilSigned(total, most));
}

class BlockingSearch {
public:
  BlockingSearch(GenericOp contraction, const WeightRoom &room)
      : shape_(contraction), best_(shape_), room_(room), onMatrixUnit_(usesMatrixUnit(contraction)),
        epilogue_(contraction), restCycles_(epilogue_.restCycles()), workers_(workersOf(contraction)),
        contraction_(contraction), left_(contraction->getOpOperand(0)), right_(contraction->getOpOperand(1)),
        followers_(contraction), scores_(scoresOf(contraction)) {
    // Prefetches take their share of DRAM.
    if (room.hasPrefetches() && right_.inDram)
      right_.bytesPerCycle = right_.bytesPerCycle * 5 / 8;
    // The tiles of a source's row share the work of finding their runs, if they share a page.
    if (constexpr int64_t kLargestUnit = 8; left_.alignment.read.kind == ReadKind::Runs && !shape_.halo) {
      int64_t columns = tilesIn(shapeOf(left_.alignment.read.access.source))[kColumns];
      depthUnit_ = columns <= kLargestUnit ? columns : std::gcd(columns, kLargestUnit);
    }
    for (OpOperand &input : contraction->getOpOperands().drop_front(2))
      if (isComputed(Access::of(input.get()).source))
        others_.emplace_back(input);
    for (Value result : contraction.getResults())
      if (llvm::any_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>))
        writingCycles_ +=
            tileCountOf(shapeOf(result)) * tileBytesOf(tilesOf(result).getFormat()) / kWrittenBytesPerCycle;
  }

  PricedPlan run() {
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
    return {best_, bestCycles_};
  }

private:
  void tryDeal(const Deal &deal) {
    if (llvm::product_of(deal.each) * shape_.depth * productCycles(epilogue_.widestStrip()) >= bestCycles_)
      return;
    leftIsLocal_ = left_.alignment.isLocalUnder(deal);
    // A local left factor needs no barrier, and its rows may come straight from the kernel before.
    bool waits = !leftIsLocal_ && !left_.inDram;
    otherCycles_ = 0;
    resultBytes_ = bytesOfResults(contraction_, deal);
    // The result can mostly take the place of a residual.
    if (llvm::any_of(others_, [&](const Alignment &other) { return other.sourceDeal == deal; }))
      resultBytes_ = 0;
    for (const Alignment &other : others_)
      if (!other.isLocalUnder(deal))
        otherCycles_ += llvm::product_of(shape_.tiles()) * tileBytesOf(tilesOf(other.read.access.source).getFormat()) /
                        servedBytesPerCycleOf(other);
    int64_t around = followers_.cyclesAfter(deal) + (otherCycles_ > 0 ? kLatencyCycles : 0) +
                     (waits ? kBarrierCycles + kKernelCycles : 0);
    BlockPlan plan(shape_);
    plan.deal = deal;
    tryBlockings(plan, around);
    for (auto [factor, isHeld] : {std::pair(&left_, &plan.isLeftHeld), std::pair(&right_, &plan.isRightHeld)}) {
      if (std::optional<int64_t> holding = room_.cyclesToHold(factor->alignment, deal)) {
        *isHeld = true;
        tryBlockings(plan, around + *holding);
        *isHeld = false;
      }
    }
  }

  /// Several rows at once share a halo, or a right factor that streams past. Batches may be links of a chain, which
  /// takes one row at a time.
  void tryBlockings(BlockPlan plan, int64_t aroundCycles) {
    int64_t rows = plan.deal.each[kRows];
    bool sharesPages = shape_.halo || (!plan.isRightHeld && shape_.batches == 1);
    int64_t highest = sharesPages ? std::min(rows, epilogue_.widestStrip()) : 1;
    for (plan.height = 1; plan.height <= highest; ++plan.height) {
      if (divideCeilSigned(rows, plan.bandsEach()) != plan.height)
        continue;
      // Ever fewer patches, down to one.
      for (int64_t patches = plan.bandsEach(); patches >= 1; patches = shape_.halo ? patches / 2 : 0) {
        plan.bands = divideCeilSigned(plan.bandsEach(), patches);
        tryStrips(plan, aroundCycles);
      }
    }
  }

  void tryStrips(BlockPlan plan, int64_t aroundCycles) {
    constexpr int64_t kLongestPage = 64 << 10, kShortestPage = 6 << 10;
    int64_t columns = plan.deal.each[kColumns], widest = std::min(epilogue_.widestStrip() / plan.height, columns);
    for (plan.width = widest; plan.width >= (widest > 3 ? 2 : 1); --plan.width) {
      // The fewest panels that fit, and a few more, which start sooner.
      int64_t strips = divideCeilSigned(columns, plan.width);
      plan.strips = strips;
      for (int64_t fitting = 0; plan.strips >= 1 && fitting < 3; plan.strips = fewerStrips(strips, plan.strips)) {
        bool fits = false;
        for (int64_t chunks = 1, tried = 0; chunks <= shape_.depth; chunks += 1 + chunks / 3) {
          plan.depth =
              std::min<int64_t>(llvm::alignTo(divideCeilSigned(shape_.depth, chunks), depthUnit_), shape_.depth);
          if (shape_.halo && !isNewDepth(plan, tried))
            continue;
          int64_t pageBytes = std::max(plan.left().pageBytes, plan.right().pageBytes);
          if (pageBytes > kLongestPage * (shape_.halo ? 2 : 1) && plan.depth > depthUnit_)
            continue;
          plan.streams = false;
          fits |= consider(plan, aroundCycles);
          if (plan.keepsRight() && !plan.isRightHeld) {
            plan.streams = true;
            consider(plan, aroundCycles);
          }
          if (pageBytes <= kShortestPage || plan.depth <= depthUnit_)
            break;
        }
        fitting += fits ? 1 : 0;
      }
    }
  }

  /// Brings the depth down to one that a patch can serve.
  bool isNewDepth(BlockPlan &plan, int64_t &tried) const {
    plan.depth = shape_.halo->depthUpTo(plan.depth);
    return std::exchange(tried, plan.depth) != plan.depth;
  }

  /// Returns whether the plan fits beside the tensors.
  bool consider(const BlockPlan &plan, int64_t aroundCycles) {
    if (!plan.fitsIn(room_.mostFifoBytes()))
      return false;
    if (int64_t cycles = cyclesOfPlan(plan) + aroundCycles + cyclesToStoreScores(plan) +
                         room_.cyclesToSpend(resultBytes_, plan.fifoBytes());
        cycles < bestCycles_)
      std::tie(best_, bestCycles_) = std::pair(plan, cycles);
    return plan.fifoBytes() <= room_.fifoLimit();
  }

  /// Outside a chain, scores that outgrow L1 cross DRAM again and again.
  int64_t cyclesToStoreScores(const BlockPlan &plan) const {
    constexpr int64_t kCrossings = 6;
    if (!scores_ || (suitsChain(plan, scores_) && (leftIsLocal_ || scores_.getDefiningOp() == contraction_)))
      return 0;
    int64_t bytes = tileCountOf(shapeOf(scores_)) * tileBytesOf(tilesOf(scores_).getFormat());
    return 3 * bytes / workers_ > room_.fifoLimit() ? kCrossings * bytes / kChipBytesPerCycle : kStageCycles;
  }

  /// In a strip of `width`. With two banks for each factor, the unpacker's latency shows, and so does each left tile.
  int64_t productCycles(int64_t width) const {
    constexpr int64_t kPhaseCycles = 16, kLeastRightCycles = 23, kLeftCycles = 40;
    if (!onMatrixUnit_)
      return kVectorProductCycles;
    return std::max(kPhaseCycles * shape_.passes + 2,
                    std::max(shape_.rightTileBytes / kUnpackBytesPerCycle, kLeastRightCycles) +
                        (shape_.halo ? shape_.halo->unpackingCycles() : kLeftCycles) / width);
  }

  int64_t stripCycles(const BlockPlan &plan, int64_t width) const {
    int64_t adding = width * kPackCycles * std::ssize(epilogue_.addends) * 2 / 3;
    int64_t offsets = onMatrixUnit_ ? plan.segments() * (2 * kCallCycles + width * kOffsetCycles) : 0;
    int64_t joining = (plan.segments() - 1) * width * (kNormCycles + 2 * kPackCycles);
    int64_t multiplying = kCallCycles + adding + offsets + joining + shape_.depth * width * productCycles(width) +
                          plan.chunks() * (kCallCycles + (shape_.halo ? shape_.halo->aimingCycles() : 0));
    int64_t rest = width * restCycles_, packing = width * kPackCycles + kCallCycles;
    if (!overlapsPacking(plan))
      return multiplying + rest + packing;
    return epilogue_.runsBesideMatrix() && plan.segments() == 1 ? std::max(multiplying, rest + packing)
                                                                : std::max(multiplying + rest, packing);
  }

  bool overlapsPacking(const BlockPlan &plan) const {
    return plan.slots() + std::max<int64_t>(epilogue_.slots, plan.segments() > 1 ? 1 : 0) <= kDstSlots / 2;
  }

  /// Of a row of left tiles or a column of right ones.
  int64_t measuringCycles(const BlockPlan &plan, const Halo *halo) const {
    return shape_.depth * std::max(kSquareCycles, halo ? halo->unpackingCycles() : 0) +
           plan.chunks() * (kCallCycles + (halo ? halo->aimingCycles() : 0)) + plan.segments() * kNormCycles;
  }

  /// All that a worker spends on norms. While it waits for them, the strip before is finished with nothing beside it.
  int64_t measuringCycles(const BlockPlan &plan) const {
    if (!onMatrixUnit_)
      return 0;
    int64_t panels = plan.batchesEach() * plan.panelsEach();
    int64_t waiting = plan.segments() * kRoundTripCycles +
                      (epilogue_.runsBesideMatrix() && overlapsPacking(plan) ? plan.slots() * restCycles_ : 0);
    int64_t cycles = panels * (plan.deal.each[kRows] * measuringCycles(plan, shape_.halo.get()) +
                               divideCeilSigned(plan.bandsEach(), plan.bands) * waiting);
    int64_t turns = plan.keepsRightNorms() ? plan.panelsFetched() : panels * plan.bandsEach();
    if (shape_.measuresRight)
      cycles +=
          turns * plan.strips * (plan.width * measuringCycles(plan, nullptr) + plan.segments() * kRoundTripCycles);
    return cycles;
  }

  static Load loadOf(const Factor &factor, const Paging &paging, int64_t tileBytes, int64_t chipBytes, int64_t group,
                     bool isHalfRate) {
    if (paging.turns == 0)
      return {};
    int64_t moving = paging.pageBytes / kLinkBytesPerCycle;
    // The path to a block of workers has some six hops more to reserve than that to a line.
    constexpr int64_t kBlockCycles = 100;
    bool isBlock = group > kGridWidth + 1;
    int64_t reserving = kMulticastCycles + (isBlock ? kBlockCycles : 0);
    int64_t eighths = isHalfRate ? 17 : isBlock && factor.inDram ? 11 : 9;
    return {paging.pageBytes / tileBytes * factor.tileCycles + kPageCycles,
            paging.multicasts ? reserving + moving * eighths / 8 : moving, moving,
            chipBytes / paging.turns / factor.bytesPerCycle, kLatencyCycles * (paging.multicasts ? 2 : 1)};
  }

  int64_t cyclesOfPlan(const BlockPlan &plan) const {
    Paging lefts = leftIsLocal_ ? Paging() : plan.left(), rights = plan.right();
    int64_t columns = plan.deal.each[kColumns], panels = plan.batchesEach() * plan.panelsEach();
    int64_t strip = stripCycles(plan, plan.width), tail = columns % plan.width;
    int64_t compute = plan.batchesEach() * plan.deal.each[kRows] *
                          (columns / plan.width * strip + (tail ? stripCycles(plan, tail) : 0)) +
                      measuringCycles(plan);

    int64_t leftBytes = shape_.batches * shape_.rows * shape_.depth * shape_.leftTileBytes;
    int64_t rightBytes = plan.rightBatches() * shape_.columns * shape_.depth * shape_.rightTileBytes;
    if (shape_.halo)
      leftBytes = leftBytes * lefts.pageBytes / (plan.bands * plan.height * plan.depth * shape_.leftTileBytes);
    // Windows over rows that are dealt in order find most of them at home.
    bool staysNear = left_.alignment.read.kind == ReadKind::Runs && plan.deal.parts[kColumns] == 1 &&
                     !(shape_.halo && plan.deal.parts[kBatches] > 1);
    Load left = loadOf(left_, lefts, shape_.leftTileBytes,
                       leftBytes * plan.leftReads() / (staysNear ? (shape_.halo ? 2 : 4) : 1),
                       plan.deal.parts[kColumns], Sharing(plan, 0, left_.alignment.sourceDeal, false).isDiagonal);
    // A sender's short reads of L1 wait for their answers.
    if (shape_.halo)
      left.issuing = plan.patch().cycles() * (lefts.multicasts && !left_.inDram ? 3 : 2) / 2 + kPageCycles;
    Load right = loadOf(right_, rights, shape_.rightTileBytes, rightBytes * plan.rightReads(), plan.deal.parts[kRows],
                        Sharing(plan, 1, right_.alignment.sourceDeal, false).isDiagonal);
    auto feeding = [&](int64_t leftPages, int64_t rightPages, int64_t otherTraffic = 0) {
      int64_t leftIssuing = leftPages * left.issuing, rightIssuing = rightPages * right.issuing;
      return std::max(
          {lefts.multicasts && rights.multicasts ? std::max(leftIssuing, rightIssuing) : leftIssuing + rightIssuing,
           leftPages * left.sending, rightPages * right.sending,
           leftPages * left.receiving + rightPages * right.receiving,
           leftPages * left.chip + rightPages * right.chip + otherTraffic});
    };

    // An input that would cross DRAM twice is copied into L1 first, and so are weights that are not multicast.
    auto staging = [](const Factor &factor, const Paging &paging, int64_t reads, int64_t bytes) {
      return factor.inDram && paging.turns > 0 && reads > 1 ? kStageCycles + bytes / kChipBytesPerCycle : 0;
    };
    bool isReadAgain = rights.multicasts && right_.alignment.read.access.source.getDefiningOp<WeightsOp>();
    int64_t starting = staging(left_, lefts, plan.leftReads(), leftBytes) +
                       (isReadAgain ? 0 : staging(right_, rights, plan.rightReads(), rightBytes)) +
                       std::max(left.latency, right.latency) + feeding(1, 1);
    // A panel's first band goes no faster than the panel arrives.
    strip *= plan.height;
    int64_t band = plan.strips * strip, chunks = plan.chunks();
    int64_t stall = std::max<int64_t>(0, feeding(chunks - 1, plan.strips * chunks - 1) + strip / chunks - band);
    // The last results are written after all else, and the first no sooner than they exist.
    int64_t strips = panels * plan.bandsEach() * plan.strips, lastWriting = writingCycles_ / strips;
    int64_t finishing = plan.slots() * (restCycles_ + kPackCycles);
    int64_t fed = feeding(lefts.turns - 1, rights.turns - 1, otherCycles_ + writingCycles_ - lastWriting);
    // No product starts before a whole segment has been measured, and the reader asks for weights only after that.
    int64_t rest = onMatrixUnit_ ? plan.chunksPerSegment() - 1 : 0;
    int64_t lead = std::max<int64_t>(0, feeding(rest, shape_.measuresRight ? rest : 0) -
                                            rest * plan.depth * plan.height * kSquareCycles);
    int64_t leads = shape_.measuresRight || plan.isRightHeld ? 1
                    : plan.keepsRight()                      ? plan.panelsFetched()
                                                             : lefts.turns / (rest + 1);
    int64_t computed =
        compute + std::max(stall * plan.panelsFetched(), lead * leads) + (overlapsPacking(plan) ? finishing : 0);
    return starting + lastWriting + fed / 8 + compute / 16 + std::min(compute, kStageCycles) / 2 +
           std::max({computed, fed + plan.depth * plan.slots() * productCycles(plan.width) + finishing,
                     strip + writingCycles_ - lastWriting});
  }

  ContractionShape shape_;
  BlockPlan best_;
  int64_t bestCycles_ = INT64_MAX;
  const WeightRoom &room_;
  bool onMatrixUnit_;
  EpiloguePlan epilogue_;
  int64_t restCycles_, workers_, writingCycles_ = 0, depthUnit_ = 1;
  GenericOp contraction_;
  Factor left_, right_;
  /// The epilogue's inputs that some worker has computed.
  std::vector<Alignment> others_;
  Followers followers_;
  Value scores_;
  /// Of the deal that is being tried.
  bool leftIsLocal_ = false;
  int64_t otherCycles_ = 0, resultBytes_ = 0;
};

} // namespace

PricedPlan chooseBlocking(GenericOp contraction, const WeightRoom &room) {
  return BlockingSearch(contraction, room).run();
}

} // namespace tilewright::tt
