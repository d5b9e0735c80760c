#include "passes/mapping/Traffic.h"

#include "passes/mapping/Costs.h"
#include "tilewright/tt/Index.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Counts tiles on the links of NoC 0, which runs one way round each row and then one way round each column.
class LinkLoads {
public:
  explicit LinkLoads(int64_t workers) : workers_(workers), leaving_(workers), across_(workers), down_(workers) {}

  void carry(int64_t from, int64_t to) {
    ++leaving_[from];
    int64_t rowStart = from - from % kGridWidth;
    for (; from % kGridWidth != to % kGridWidth; from = rowStart + (from + 1) % kGridWidth)
      ++across_[from];
    for (; from != to; from = (from + kGridWidth) % workers_)
      ++down_[from];
  }

  /// A packet that waits for a link holds those behind it, so a shared link falls short of its rate.
  int64_t busiest() const {
    return std::max(*llvm::max_element(leaving_),
                    std::max(*llvm::max_element(across_), *llvm::max_element(down_)) * 3 / 2);
  }

private:
  int64_t workers_;
  SmallVector<int64_t> leaving_, across_, down_;
};

/// The tile of the work that a worker takes in its `turn`, if it has one.
std::optional<Triple> tileTaken(Triple tiles, const Deal &deal, int64_t worker, int64_t turn) {
  Triple tile, share = deal.shareOf(tiles);
  for (unsigned axis : llvm::reverse(kAxes)) {
    int64_t part = deal.parts[axis] == 1 ? 0 : worker / deal.steps[axis] % deal.parts[axis];
    tile[axis] = part * deal.each[axis] + turn % share[axis];
    turn /= share[axis];
  }
  bool exists =
      worker <= deal.lastWorker() && llvm::all_of(kAxes, [&](unsigned axis) { return tile[axis] < tiles[axis]; });
  return exists ? std::optional(tile) : std::nullopt;
}

} // namespace

int64_t cyclesOnLinks(const Alignment &operand, const std::optional<Deal> &deal) {
  // So many tiles of a worker are under way at once.
  constexpr int64_t kTogether = 3, kMoments = 2;
  auto generic = cast<GenericOp>(operand.reader);
  const Access &access = operand.read.access;
  AffineExpr holder = homeOf(access.source, operand.read.place, access).worker;
  ArrayRef<int64_t> domain = ArrayRef(access.shape).drop_back(3);
  SmallVector<int64_t> strides = computeStrides(domain);
  size_t parallelRank = generic.getParallelShape().size();
  Triple tiles = tilesIn(generic.getParallelShape());
  int64_t workers = workersOf(generic), steps = llvm::product_of(domain.drop_front(parallelRank));
  int64_t turns = steps * (deal ? llvm::product_of(deal->shareOf(tiles))
                                : llvm::divideCeilSigned(llvm::product_of(tiles), workers));

  int64_t load = 0, sampled = 0;
  for (int64_t moment = 0; moment < kMoments; ++moment) {
    LinkLoads links(workers);
    int64_t first = turns * (2 * moment + 1) / (2 * kMoments + 1);
    for (int64_t turn = first; turn < std::min(first + kTogether, turns); ++turn, ++sampled) {
      for (int64_t worker = 0; worker < workers; ++worker) {
        int64_t number = worker + turn / steps * workers;
        if (deal) {
          std::optional<Triple> tile = tileTaken(tiles, *deal, worker, turn / steps);
          number = tile ? ((*tile)[kBatches] * tiles[kRows] + (*tile)[kRows]) * tiles[kColumns] + (*tile)[kColumns]
                        : INT64_MAX;
        }
        if (number >= llvm::product_of(tiles))
          continue;
        Shape point(mlir::delinearize(number * steps + turn % steps, strides));
        point.append({turn % access.shape[operand.read.rowDimension()], 0, 0});
        links.carry(llvm::mod(evaluate(holder, point), workers), worker);
      }
    }
    load += links.busiest();
  }
  return turns * load * operand.bytesPerTile / (sampled * kLinkBytesPerCycle);
}

} // namespace tilewright::tt
