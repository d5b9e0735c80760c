#include "passes/cost/Traffic.h"

#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// So many tiles of a worker are under way at once, and so often is that looked at.
constexpr int64_t kTogether = 3, kMoments = 2;
/// Scatters what is in order.
constexpr int64_t kOddStride = 11;

/// Counts tiles on the links between workers. NoC 0 runs one way round each row and then one way round each column,
/// and NoC 1 the other way in the other order.
class Links {
public:
  explicit Links(const Chip &chip) : width_(chip.workerColumns), workers_(chip.workers()), loads_(4 * workers_) {}

  void carry(int64_t from, int64_t to, bool onNoc1) {
    int64_t *across = &loads_[onNoc1 ? 2 * workers_ : 0], *down = across + workers_;
    int64_t x = from % width_, row = from - x, lastX = to % width_, lastRow = to - lastX;
    if (!onNoc1) {
      for (; x != lastX; x = x + 1 == width_ ? 0 : x + 1)
        ++across[row + x];
      for (; row != lastRow; row = row + width_ == workers_ ? 0 : row + width_)
        ++down[row + x];
      return;
    }
    for (; row != lastRow; row = (row == 0 ? workers_ : row) - width_)
      ++down[row + x];
    for (; x != lastX; x = (x == 0 ? width_ : x) - 1)
      ++across[row + x];
  }

  /// From DRAM, a tile comes down its reader's column.
  void bring(int64_t to) { ++loads_[workers_ + to % width_]; }

  int64_t busiest() const { return *llvm::max_element(loads_); }

private:
  int64_t width_, workers_;
  SmallVector<int64_t, 512> loads_;
};

/// A tile of the work, and a step of its reduction.
struct Turn {
  Triple tile;
  int64_t step;
};

/// Which tiles of one operand each worker reads, and when.
class Reads {
public:
  Reads(const Step &step, const Routes &routes, unsigned number, const Chip &chip)
      : step_(step), work_(*step.work), operand_(work_.operands[number]), chip_(chip), tiles_(work_.tiles),
        staggersColumns_(staggersColumns(step, routes)), staggersSteps_(staggersSteps(step)),
        isByBank_(numberingOf(step, routes, chip) == Numbering::BankAffinity) {
    share_ = step.sharding ? step.sharding->shareOf(tiles_) : Triple{1, 1, 1};
    if (std::optional<unsigned> axis = work_.reducedAxis)
      steps_ = std::exchange(share_[*axis], 1) * (step.sharding ? 1 : tiles_[*axis]);
    if (!work_.reducedAxis)
      steps_ = divideUp(work_.steps, work_.splits);
    if (number >= work_.inputs || routes.operands[number].isSteady)
      steps_ = 1;
    if (std::optional<unsigned> axis = operand_.alignment.contractedAxis) {
      share_[*axis] = 1;
      steps_ = work_.contraction->shape.depth;
    }
    const Channel *channel = routes.operands[number].cargo ? routes.find(*routes.operands[number].cargo) : nullptr;
    if (channel && channel->sharing)
      llvm::append_range(readers,
                         Sharers(*channel->sharing, *step.sharding, number == 0, chip.workerColumns).readers());
    else
      llvm::append_range(readers, llvm::seq(step.sharding ? step.sharding->lastWorker() + 1 : chip.workers()));
    if (work_.reducedAxis && !step.sharding)
      tiles_[*work_.reducedAxis] = 1;
    turns = steps_ * (step.sharding ? volumeOf(share_) : divideUp(volumeOf(tiles_) * work_.splits, chip.workers()));
  }

  /// The source's tile, if the worker reads one in that turn.
  std::optional<Triple> tileAt(int64_t worker, int64_t turn) const {
    std::optional<Turn> found = step_.sharding ? shardedTurn(worker, turn) : interleavedTurn(worker, turn);
    if (!found)
      return std::nullopt;
    Triple tile =
        operand_.alignment.isParallel() || !operand_.coordinates[0] ? followed(*found) : evaluated(*found, turn);
    for (unsigned axis : kAxes)
      tile[axis] = std::clamp<int64_t>(tile[axis], 0, operand_.tiles()[axis] - 1);
    return tile;
  }

  SmallVector<int64_t, 128> readers;
  int64_t turns;

private:
  int64_t staggerOf(int64_t worker) const { return worker + worker / chip_.workerColumns; }

  std::optional<Turn> shardedTurn(int64_t worker, int64_t turn) const {
    std::optional<Triple> parts = step_.sharding->partsOf(worker);
    if (!parts)
      return std::nullopt;
    Turn found{.step = (turn + (staggersSteps_ ? staggerOf(worker) : 0)) % steps_};
    turn /= steps_;
    for (unsigned axis : llvm::reverse(kAxes)) {
      int64_t own = (turn + (axis == kColumns && staggersColumns_ ? staggerOf(worker) : 0)) % share_[axis];
      found.tile[axis] = (*parts)[axis] * step_.sharding->block[axis] + own;
      turn /= share_[axis];
      if (found.tile[axis] >= tiles_[axis])
        return std::nullopt;
    }
    if (work_.reducedAxis)
      found.step += std::exchange(found.tile[*work_.reducedAxis], 0);
    return found;
  }

  std::optional<Turn> interleavedTurn(int64_t worker, int64_t turn) const {
    // Numbers by bank have nothing to do with where tiles lie in L1.
    worker = isByBank_ ? worker * kOddStride % chip_.workers() : worker;
    int64_t number = worker + turn / steps_ * chip_.workers(), part = number / volumeOf(tiles_);
    if (part >= work_.splits)
      return std::nullopt;
    return Turn{{number / tiles_[kColumns] / tiles_[kRows] % tiles_[kBatches],
                 number / tiles_[kColumns] % tiles_[kRows], number % tiles_[kColumns]},
                part * steps_ + turn % steps_};
  }

  Triple followed(Turn turn) const {
    if (std::optional<unsigned> axis = work_.reducedAxis ? work_.reducedAxis : operand_.alignment.contractedAxis)
      turn.tile[*axis] = turn.step;
    else
      turn.tile[kBatches] += turn.step * tiles_[kBatches];
    return turn.tile;
  }

  Triple evaluated(Turn turn, int64_t salt) const {
    ArrayRef<int64_t> domain = operand_.domain;
    size_t rows = work_.batchRank, inTile = domain.size() - 3;
    Shape point(domain.size(), 0);
    auto spread = [&](int64_t position, size_t from, size_t to) {
      for (size_t dimension = to; dimension-- > from; position /= domain[dimension])
        point[dimension] = position % domain[dimension];
    };
    spread(turn.tile[kBatches], 0, rows);
    spread(turn.step, rows + 2, inTile);
    std::tie(point[rows], point[rows + 1]) = std::pair(turn.tile[kRows], turn.tile[kColumns]);
    // The rows of a tile may come from several places.
    point[inTile] = salt * kOddStride % domain[inTile];
    auto [batch, row, column] = operand_.coordinates;
    return {evaluate(batch, point), evaluate(row, point), evaluate(column, point)};
  }

  const Step &step_;
  const Workload &work_;
  const Operand &operand_;
  const Chip &chip_;
  Triple tiles_, share_;
  int64_t steps_ = 1;
  bool staggersColumns_, staggersSteps_, isByBank_;
};

Traffic::Sample sampleOf(const Reads &reads) {
  Traffic::Sample sample;
  for (int64_t moment = 0; moment < (reads.turns > kTogether ? kMoments : 1); ++moment) {
    int64_t first = std::max<int64_t>(reads.turns - kTogether, 0) * (2 * moment + 1) / (2 * kMoments + 1);
    for (int64_t turn = first; turn < std::min(first + kTogether, reads.turns); ++turn, ++sample.turns) {
      for (int64_t reader : reads.readers) {
        if (std::optional<Triple> tile = reads.tileAt(reader, turn)) {
          Traffic::Read &read = sample.reads.emplace_back(
              Traffic::Read{.reader = static_cast<uint16_t>(reader), .moment = static_cast<uint16_t>(moment)});
          llvm::copy(*tile, read.tile.begin());
        }
      }
    }
  }
  sample.reads.shrink_to_fit();
  return sample;
}

std::pair<double, double> loadsOf(const Traffic::Sample &sample, const layout::Layout &source, const Supply &supply,
                                  const Chip &chip) {
  layout::Map homes = source.homes();
  bool isInL1 = supply.placement.isInL1() && !supply.isKept;
  int64_t linkLoad = 0, holderLoad = 0;
  for (ArrayRef<Traffic::Read> rest = sample.reads; !rest.empty();) {
    Links links(chip);
    SmallVector<int64_t, 128> leaving(source.units);
    for (uint16_t moment = rest.front().moment; !rest.empty() && rest.front().moment == moment;) {
      auto [tile, reader, _] = rest.consume_front();
      int64_t holder = homes({int64_t{tile[kBatches]}, int64_t{tile[kRows]}, int64_t{tile[kColumns]}})[0] +
                       source.replicaFor(int64_t{reader});
      ++leaving[holder];
      if (isInL1)
        links.carry(holder, reader, supply.takesBothNocs && holder > reader);
      else
        links.bring(reader);
    }
    linkLoad += links.busiest();
    holderLoad += *llvm::max_element(leaving);
  }
  auto turns = static_cast<double>(sample.turns);
  return {static_cast<double>(linkLoad) / turns, std::max(static_cast<double>(holderLoad) / turns, 1.0)};
}

} // namespace

void Traffic::sample(Step &step, const Routes &routes) {
  for (auto [number, operand, supply, read] : llvm::enumerate(step.work->operands, step.operands, routes.operands)) {
    // Bank affinity spreads weights evenly.
    if (!operand.isStored() || operand.isGathered || (read.isInPlace && !supply.isKept) ||
        (number == 1 && step.blocking.hasAffinity))
      continue;
    const Channel *channel = read.cargo ? routes.find(*read.cargo) : nullptr;
    SharedRoute route = channel ? channel->sharing.value_or(SharedRoute()) : SharedRoute();
    unsigned bits = 0;
    for (bool bit : {read.isSteady, staggersColumns(step, routes), staggersSteps(step), route.noc == 0,
                     route.senders == Senders::Edge, route.yields, route.forwards,
                     numberingOf(step, routes, chip_) == Numbering::BankAffinity})
      bits = 2 * bits + (bit ? 1 : 0);
    Placement source = supply.isKept ? Placement() : supply.placement;
    Sample &sample = samples_[{&operand, step.sharding, bits}];
    if (sample.turns == 0)
      sample = sampleOf(Reads(step, routes, number, chip_));
    auto [entry, isNew] = sample.loads.try_emplace({source, supply.takesBothNocs});
    if (isNew)
      entry->second = loadsOf(sample, source.layoutOf(operand.tiles(), chip_), supply, chip_);
    std::tie(supply.linkLoad, supply.holderLoad) = entry->second;
  }
}

} // namespace tilewright::sched
