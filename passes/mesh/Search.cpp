// A beam search through the steps in order. Partial plans that leave the live tensors in the same partitions have the
// same future, so only the fastest of them goes on. The beam is ordered by the cycles so far, plus what those
// partitions will probably cost later steps.

#include "passes/mesh/Divisions.h"
#include "tilewright/tensor/Channels.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// How the results of a step lie: twice the number of a Splits, plus one once all chips have gathered them whole.
using Lie = uint32_t;

struct Partial {
  /// For each live step.
  SmallVector<Lie, 8> lies;
  double cycles = 0;
  /// The partial plan that this extends, and by which choice.
  uint32_t parent = 0, choice = 0;
};

int64_t bytesOf(const Read &read) {
  if (read.source.getDefiningOp<IotaOp>())
    return 0;
  return tt::bytesOf(pieceShapeOf(shapeOf(read.source), read.wanted), formatOf(read.source));
}

int64_t resultBytesOf(Operation *op, const Choice &choice) {
  return llvm::sum_of(llvm::map_range(
      op->getResults(), [&](Value result) { return isa<ShardOp>(op) ? 0 : bytesOf({result, choice.results}); }));
}

class BeamSearch {
public:
  BeamSearch(ArrayRef<Step> steps, const Machine &machine) : steps_(steps), machine_(machine) {
    numberOf({});
    for (auto [number, step] : llvm::enumerate(steps))
      for (const Read &read : step.choices.front().reads)
        if (!isGiven(read.source))
          lastReader_[read.source.getDefiningOp()] = number;
    for (const Step &step : steps)
      for (const Choice &choice : step.choices)
        regrets_[step.op].try_emplace(numberOf(choice.results));
  }

  /// Each byte that a chip holds counts as `cyclesPerByte`.
  Plan run(double cyclesPerByte) {
    live_.clear();
    cyclesPerByte_ = cyclesPerByte;
    foresee();
    std::vector<Partial> beam(1);
    std::vector<std::vector<std::pair<uint32_t, uint32_t>>> history;
    for (size_t number = 0; number < steps_.size(); ++number) {
      beam = narrow(extend(beam, number), number);
      auto &links = history.emplace_back();
      for (const Partial &partial : beam)
        links.emplace_back(partial.parent, partial.choice);
    }
    Plan plan(steps_.size());
    for (size_t number = steps_.size(), best = 0; number-- > 0; best = history[number][best].first)
      plan[number] = &steps_[number].choices[history[number][best].second];
    return plan;
  }

private:
  uint32_t numberOf(const Splits &partition) {
    auto number = static_cast<size_t>(llvm::find(partitions_, partition) - partitions_.begin());
    if (number == partitions_.size())
      partitions_.push_back(partition);
    return number;
  }

  /// The cycles that it takes to read a tensor in partition number `wanted`. It may leave the tensor gathered.
  int64_t read(Value tensor, Lie &lie, uint32_t wanted) {
    if (lie / 2 == wanted)
      return 0;
    uint32_t from = lie % 2 != 0 ? 0 : lie / 2;
    auto [entry, isNew] = moves_.try_emplace({tensor.getType(), static_cast<uint32_t>(formatOf(tensor)), from, wanted});
    if (isNew) {
      Move move(machine_, tensor, partitions_[from], partitions_[wanted]);
      entry->second = {move.cycles(), from != 0 && move.passesWhole()};
    }
    lie |= static_cast<Lie>(entry->second.second && tensor.getDefiningOp()->getNumResults() == 1);
    return entry->second.first;
  }

  double cyclesOf(const Step &step, const Choice &choice) const {
    int64_t bytes = resultBytesOf(step.op, choice);
    for (const Read &each : choice.reads)
      bytes += bytesOf(each);
    return static_cast<double>(choice.cycles) + cyclesPerByte_ * static_cast<double>(bytes);
  }

  /// The most that any step from `first` on loses if the results of `op` lie so. A sum would count paths that meet
  /// again twice.
  double regretOf(Operation *op, Lie lie, size_t first) {
    double most = 0;
    for (auto [reader, regret] : regrets_[op][lie / 2])
      most = reader >= first ? std::max(most, regret) : most;
    return lie % 2 != 0 && regrets_[op].contains(0) ? std::min(most, regretOf(op, 0, first)) : most;
  }

  /// Works out the regrets from the last step back, as if each step could have its other operands as it likes.
  void foresee() {
    for (auto &byPartition : llvm::make_second_range(regrets_))
      for (Regrets &regrets : llvm::make_second_range(byPartition))
        regrets.clear();
    for (size_t number = steps_.size(); number-- > 0;) {
      const Step &step = steps_[number];
      auto totals = llvm::map_to_vector(step.choices, [&](const Choice &choice) {
        return cyclesOf(step, choice) + regretOf(step.op, 2 * numberOf(choice.results), 0);
      });
      double best = *llvm::min_element(totals);
      for (auto [position, each] : llvm::enumerate(step.choices.front().reads)) {
        if (isGiven(each.source))
          continue;
        auto wanted = llvm::map_to_vector(
            step.choices, [&](const Choice &choice) { return numberOf(choice.reads[position].wanted); });
        for (auto &[partition, regrets] : regrets_[each.source.getDefiningOp()]) {
          double least = INFINITY;
          for (auto [total, other] : llvm::zip_equal(totals, wanted)) {
            Lie lie = 2 * partition;
            least = total < least ? std::min(least, total + static_cast<double>(read(each.source, lie, other))) : least;
          }
          regrets.emplace_back(number, least - best);
        }
      }
    }
  }

  std::vector<Partial> extend(ArrayRef<Partial> beam, size_t number) {
    const Step &step = steps_[number];
    auto slots = llvm::map_to_vector(step.choices.front().reads, [&](const Read &each) {
      return static_cast<size_t>(llvm::find(live_, each.source.getDefiningOp()) - live_.begin());
    });
    size_t earlier = live_.size();
    live_.push_back(step.op);
    auto survivors = llvm::filter_to_vector(llvm::seq(live_.size()),
                                            [&](size_t slot) { return lastReader_.lookup(live_[slot]) > number; });

    std::vector<Partial> extended;
    DenseMap<uint64_t, size_t> known;
    for (auto [chosen, choice] : llvm::enumerate(step.choices)) {
      double own = cyclesOf(step, choice);
      auto wanted = llvm::map_to_vector(choice.reads, [&](const Read &each) { return numberOf(each.wanted); });
      Lie results = 2 * numberOf(choice.results);
      for (auto [parent, before] : llvm::enumerate(beam)) {
        Partial next{before.lies, before.cycles + own, static_cast<uint32_t>(parent), static_cast<uint32_t>(chosen)};
        for (auto [each, slot, partition] : llvm::zip_equal(choice.reads, slots, wanted))
          if (slot < earlier)
            next.cycles += static_cast<double>(read(each.source, next.lies[slot], partition));
        next.lies.push_back(results);
        // A collision would cost some speed at worst. DenseMap keeps the two largest keys for itself.
        uint64_t hash = 0;
        for (auto [kept, slot] : llvm::enumerate(survivors))
          hash = (hash + (next.lies[kept] = next.lies[slot]) + 1) * 0x9E3779B97F4A7C15;
        next.lies.truncate(survivors.size());
        auto [entry, isNew] = known.try_emplace(hash >> 1, extended.size());
        if (isNew)
          extended.push_back(std::move(next));
        else if (next.cycles < extended[entry->second].cycles)
          extended[entry->second] = std::move(next);
      }
    }
    live_ = llvm::map_to_vector(survivors, [&](size_t slot) { return live_[slot]; });
    return extended;
  }

  /// Keeps the most promising, best first, and the best for each choice of step `number`.
  std::vector<Partial> narrow(std::vector<Partial> all, size_t number) {
    constexpr size_t kWidth = 48;
    std::vector<std::pair<double, size_t>> order;
    for (auto [position, partial] : llvm::enumerate(all)) {
      double cycles = partial.cycles;
      for (auto [op, lie] : llvm::zip_equal(live_, partial.lies))
        cycles += regretOf(op, lie, number + 1);
      order.emplace_back(cycles, position);
    }
    llvm::sort(order);
    std::vector<bool> isTaken(steps_[number].choices.size());
    std::vector<Partial> beam;
    for (size_t position : llvm::make_second_range(order)) {
      if (beam.size() >= kWidth && isTaken[all[position].choice])
        continue;
      isTaken[all[position].choice] = true;
      beam.push_back(std::move(all[position]));
    }
    return beam;
  }

  /// For each step that reads a tensor, its number and what it loses against the tensor's best partition.
  using Regrets = SmallVector<std::pair<size_t, double>, 2>;

  ArrayRef<Step> steps_;
  const Machine &machine_;
  double cyclesPerByte_ = 0;
  DenseMap<Operation *, size_t> lastReader_;
  /// By the step that defines a tensor, and the number of a partition that it may have.
  DenseMap<Operation *, DenseMap<uint32_t, Regrets>> regrets_;
  SmallVector<Operation *> live_;
  std::vector<Splits> partitions_;
  /// The cycles of a move, and whether it gathers the tensor whole.
  DenseMap<std::tuple<Type, uint32_t, uint32_t, uint32_t>, std::pair<int64_t, bool>> moves_;
};

} // namespace

int64_t dramBytesOf(ArrayRef<Step> steps, const Plan &plan) {
  // Readers that want a constant in different partitions each get their own.
  DenseMap<Value, SmallVector<Splits, 1>> stored;
  int64_t resident = 0, largestStep = 0;
  for (auto [step, choice] : llvm::zip_equal(steps, plan)) {
    int64_t passing = 0;
    for (const Read &read : choice->reads) {
      auto pin = read.source.getDefiningOp<ShardOp>();
      SmallVector<Splits, 1> &forms = stored[pin ? pin.getInput() : read.source];
      if (llvm::is_contained(forms, read.wanted))
        continue;
      if (isGiven(read.source))
        forms.push_back(read.wanted);
      (isGiven(read.source) ? resident : passing) += bytesOf(read);
    }
    bool isReturned = llvm::any_of(step.op->getUsers(), llvm::IsaPred<func::ReturnOp>);
    (isReturned ? resident : passing) += resultBytesOf(step.op, *choice);
    largestStep = std::max(largestStep, passing);
  }
  return resident + largestStep;
}

Plan search(ArrayRef<Step> steps, const Machine &machine) {
  // The estimate leaves out the padding of some layouts, and tensors that wait for a later step.
  int64_t usableBytes = machine.dramBytes / 10 * 9;
  BeamSearch beam(steps, machine);
  Plan plan;
  for (double cyclesPerByte : {0.0, 1.0 / 256, 1.0 / 16, 1.0, 256.0}) {
    plan = beam.run(cyclesPerByte);
    if (dramBytesOf(steps, plan) <= usableBytes)
      break;
  }
  return plan;
}

} // namespace tilewright::tt
