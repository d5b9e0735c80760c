#pragma once

// Lists the candidates for a generic, prices them, and keeps those that could be part of the best program.

#include "passes/cost/Traffic.h"
#include "passes/schedule/Blockings.h"

namespace tilewright::sched {

/// A candidate, with all that the search over a whole program needs to know of it.
struct Offer {
  double cycles() const { return before + load.cycles(); }

  Candidate candidate;
  /// Of its copies, partial results and the barriers between them; and of its last step.
  double before = 0;
  Load load;
  /// A bit for each operand that it reads from other workers before any barrier of its own.
  uint32_t remoteOperands = 0;
  bool hasBarrier = false;
  /// In each worker's L1: the channels as planned, and at most; the weights; and what no later generic reads.
  int64_t channelBytes = 0, mostChannelBytes = 0, heldBytes = 0, temporaryBytes = 0;
  /// And the copies of tensors in DRAM.
  int64_t copiedBytes = 0;
  int64_t mostChannels = 0;
  llvm::SmallVector<Candidate::Copy, 2> copies;
  /// Whether it follows an operand's sharding.
  bool isLikeOperand = false;
};

/// It remembers, so that the layers of a model and the trials of a search share the work.
class Catalog {
public:
  Catalog(mlir::Operation *within, const Chip &chip) : workloads(within), chip(chip), traffic_(chip) {}

  /// The fastest first. They live as long as the catalog.
  llvm::ArrayRef<Offer> offersFor(const Situation &situation);

  Workloads workloads;
  const Chip &chip;

private:
  using Shortlist = std::vector<std::optional<Sharding>>;
  const Shortlist &shortlistFor(const Situation &typical, const Mix &mix);
  const std::vector<PricedBlocking> &blockingsFor(const Situation &situation, const Mix &mix, const Sharding &sharding,
                                                  bool hasAffinity);
  void addOffers(const Situation &situation, const Mix &mix, const std::optional<Sharding> &sharding,
                 std::vector<Offer> &offers, bool hasAffinity = false);
  void addAffineOffers(Situation situation, const Mix &mix, std::vector<Offer> &offers);
  /// Adds to the fastest few of `offers` the same with leads of several lengths.
  void addLeads(const Situation &situation, std::vector<Offer> &offers);
  void addSplits(const Situation &situation, const Candidate &whole, int64_t splits, std::vector<Offer> &offers);
  /// The offers that leave the only result with its workers, but pushing it.
  std::vector<Offer> pushingOffersFor(Situation situation);
  Offer offerOf(const Situation &situation, Candidate candidate);
  void followTraffic(const Situation &situation, Offer &offer);

  Traffic traffic_;
  std::map<Situation, std::vector<Offer>> offers_;
  std::map<std::pair<Situation, Mix>, Shortlist> shortlists_;
  std::map<std::tuple<Situation, Mix, Sharding, bool>, std::vector<PricedBlocking>> blockings_;
};

} // namespace tilewright::sched
