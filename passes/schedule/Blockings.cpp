#include "passes/schedule/Blockings.h"

#include "passes/cost/ProductCycles.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tilewright::sched {
namespace {

/// The next smaller panel that cuts `total` subblocks evenly, by about an eighth at least; 0 after 1.
int64_t smallerPanel(int64_t total, int64_t subblocks) {
  int64_t most = subblocks - 1 - subblocks / 8;
  return most < 1 ? 0 : divideUp(total, divideUp(total, most));
}

class Enumerator {
public:
  Enumerator(Candidate candidate, bool isThorough, const Chip &chip)
      : candidate_(std::move(candidate)), step_(candidate_.steps.back()), blocking_(step_.blocking),
        contraction_(*step_.work->contraction), shape_(contraction_.shape), block_(step_.sharding->block), chip_(chip),
        isThorough_(isThorough) {
    // The tiles of a source's row share the work of finding their runs, if they share a page.
    constexpr int64_t kLargestUnit = 8;
    if (const Operand &left = step_.work->operands[0]; left.assembly.kind == ReadKind::Runs && !shape_.halo)
      depthUnit_ = left.tiles()[kColumns] <= kLargestUnit ? left.tiles()[kColumns]
                                                          : std::gcd(left.tiles()[kColumns], kLargestUnit);
    for (unsigned input : {0, 1})
      mayGrow_ |= candidate_.isInPlace(input) && !candidate_.isCarriedBy(input, Way::Carrier::Copy);
    auto canForward = [&](unsigned input) {
      return !candidate_.isInPlace(input) && step_.sharding->parts[input == 0 ? kColumns : kRows] > 1;
    };
    canForward_ = {canForward(0), canForward(1)};
  }

  std::vector<PricedBlocking> run() {
    // A member of a region takes one row at a time.
    int64_t highest = step_.isMember ? 1 : std::min(block_[kRows], contraction_.largestSubblock);
    for (blocking_.height = 1; blocking_.height <= highest; ++blocking_.height) {
      int64_t bands = divideUp(block_[kRows], blocking_.height);
      if (divideUp(block_[kRows], bands) != blocking_.height)
        continue;
      // Ever fewer patches, down to one.
      for (int64_t patches = bands; patches >= 1; patches = shape_.halo && !step_.isMember ? patches / 2 : 0) {
        blocking_.bands = divideUp(bands, patches);
        tryWidths();
      }
    }
    // Only the best forward one operand and not the other.
    if (isThorough_ && canForward_[0] && canForward_[1]) {
      for (const PricedBlocking &best : llvm::to_vector(llvm::make_second_range(bySize_))) {
        blocking_ = best.blocking;
        considerRoutes({true, false});
        considerRoutes({false, true});
      }
    }
    std::vector<PricedBlocking> front;
    for (const PricedBlocking &best : llvm::make_second_range(bySize_))
      if (front.empty() || best.cycles < front.back().cycles)
        front.push_back(best);
    // What sharing costs shows only once traffic is sampled.
    if (isThorough_ && !front.empty() && llvm::is_contained(front.back().blocking.forwards, true) &&
        fastestUnforwarded_ &&
        !llvm::is_contained(llvm::map_range(front, std::mem_fn(&PricedBlocking::blocking)),
                            fastestUnforwarded_->blocking))
      front.insert(front.begin(), *fastestUnforwarded_);
    return front;
  }

private:
  void tryWidths() {
    int64_t widest =
        blocking_.hasAffinity ? 1 : std::min(contraction_.largestSubblock / blocking_.height, block_[kColumns]);
    for (blocking_.width = widest; blocking_.width >= (widest > 3 ? 2 : 1); --blocking_.width)
      if (isThorough_ || blocking_.width == widest || blocking_.slots() == kDstSlots / 2)
        tryPanels();
  }

  /// From one panel for all columns down to the first few that take little L1, which also start sooner.
  void tryPanels() {
    int64_t total = divideUp(block_[kColumns], blocking_.width), small = 0;
    for (blocking_.subblocks = total; blocking_.subblocks >= 1 && small < (isThorough_ ? 3 : 1);
         blocking_.subblocks = step_.isMember ? 0 : smallerPanel(total, blocking_.subblocks))
      small += tryDepths() <= 2 * kChannelBytesStep ? 1 : 0;
    if (step_.isMember || total == 1 || block_[kRows] <= blocking_.height)
      return;
    blocking_.subblocks = 1;
    llvm::SaveAndRestore stays(blocking_.stays, true);
    tryDepths();
  }

  /// Returns the least that the channels take of any panel that stays.
  int64_t tryDepths() {
    constexpr int64_t kLongestPage = 64 << 10, kShortestPage = 6 << 10;
    int64_t least = INT64_MAX, tried = 0;
    for (int64_t chunks = 1; chunks <= shape_.depth; chunks += 1 + (isThorough_ ? chunks / 3 : 2 * chunks)) {
      blocking_.depth = std::min<int64_t>(llvm::alignTo(divideUp(shape_.depth, chunks), depthUnit_), shape_.depth);
      blocking_.depth = shape_.halo ? shape_.halo->depthUpTo(blocking_.depth) : blocking_.depth;
      if (std::exchange(tried, blocking_.depth) == blocking_.depth)
        continue;
      blocking_.streams = false;
      LoopNest nest = step_.loopNest();
      int64_t pageBytes = std::max(nest.left().pageBytes, nest.right().pageBytes);
      if (pageBytes > kLongestPage * (shape_.halo ? 2 : 1) && blocking_.depth > depthUnit_)
        continue;
      least = std::min(least, consider());
      blocking_.streams = true;
      if (nest.keepsRight() && !nest.isRightInPlace && !nest.stays)
        consider();
      if ((pageBytes <= kShortestPage && least != INT64_MAX) || blocking_.depth <= depthUnit_)
        break;
    }
    return least;
  }

  bool canSpill(unsigned input) const {
    return !candidate_.isCarriedBy(input, Way::Carrier::Copy) && !step_.operands[input].placement.isOneRow;
  }

  /// Of the blockings so far whose channels count as no larger. In haste, only the fastest of all matters.
  double fewestCyclesWithin(int64_t bytes) const {
    double fewest = INFINITY;
    for (const auto &[size, best] : bySize_)
      fewest = size <= bytes / kChannelBytesStep || !isThorough_ ? std::min(fewest, best.cycles) : fewest;
    return fewest;
  }

  /// Returns what its channels take, or about that if it loses.
  int64_t consider() {
    LoopNest nest = step_.loopNest();
    if (!nest.isPossible(contraction_.largestSubblock))
      return INT64_MAX;
    // Most lose by their arithmetic alone, to one that is no larger.
    ProductCycles products(step_, nest, chip_.prices);
    double computing = chip_.prices.contractKernel + products.multiplying() + products.measuring();
    nest.isLeftInPlace &= !canSpill(0);
    nest.isRightInPlace &= !canSpill(1);
    int64_t heldBytes = 0;
    for (const Paging &paging : {nest.left(), nest.right()})
      heldBytes += std::min(paging.turns, paging.held) * paging.pageBytes;
    if (heldBytes > chip_.l1Bytes - chip_.dataStart)
      return INT64_MAX;
    if (computing >= fewestCyclesWithin(heldBytes))
      return heldBytes + kChannelBytesStep;
    int64_t least = considerRoutes({false, false});
    return llvm::is_contained(canForward_, true) ? std::min(least, considerRoutes(canForward_)) : least;
  }

  int64_t considerRoutes(std::array<bool, 2> forwards) {
    blocking_.forwards = forwards;
    Routes routes(step_, chip_);
    int64_t bytes = mayGrow_ ? candidate_.mostChannelBytes(chip_).value_or(INT64_MAX) : routes.bytes(chip_);
    if (bytes > chip_.l1Bytes - chip_.dataStart)
      return INT64_MAX;
    PricedBlocking priced{blocking_, price(step_, routes, chip_).cycles()};
    PricedBlocking &best = bySize_.try_emplace(bytes / kChannelBytesStep, priced).first->second;
    best = priced.cycles < best.cycles ? priced : best;
    if (!llvm::is_contained(forwards, true) && (!fastestUnforwarded_ || priced.cycles < fastestUnforwarded_->cycles))
      fastestUnforwarded_ = priced;
    return bytes;
  }

  Candidate candidate_;
  Step &step_;
  Blocking &blocking_;
  const Workload::Contraction &contraction_;
  const ContractionShape &shape_;
  Triple block_;
  const Chip &chip_;
  bool isThorough_, mayGrow_ = false;
  int64_t depthUnit_ = 1;
  std::array<bool, 2> canForward_{};
  std::map<int64_t, PricedBlocking> bySize_;
  std::optional<PricedBlocking> fastestUnforwarded_;
};

} // namespace

std::vector<PricedBlocking> bestBlockingsOf(Candidate candidate, bool isThorough, const Chip &chip) {
  return Enumerator(std::move(candidate), isThorough, chip).run();
}

} // namespace tilewright::sched
