#pragma once

// Which weights lie in L1 when they are needed: for good, or from a prefetch that runs beside earlier stages.

#include "passes/mapping/Deal.h"

#include <set>

namespace tilewright::tt {

/// The function attribute in which tt-shard says how much of each worker's L1 prefetches may fill in turn.
inline constexpr llvm::StringLiteral kPrefetchRoomAttribute = "tt.prefetch_room";

/// What the results of `generic` would add to each worker's L1.
int64_t bytesOfResults(GenericOp generic, const std::optional<Deal> &deal);

/// Shares out what the function's tensors leave of L1, between weights and FIFOs.
class WeightRoom {
public:
  explicit WeightRoom(mlir::Operation *function);

  /// Generics are taken in order, and what follows concerns the current one. Later weights must leave it its room.
  void leave(GenericOp generic);

  /// What the live tensors leave to FIFOs, and what those can have by pushing the tensors out to DRAM.
  int64_t fifoLimit() const;
  int64_t mostFifoBytes() const;
  /// What it costs the program to have `factor` in place for work that is dealt so; nothing if that cannot be.
  std::optional<int64_t> cyclesToHold(const Alignment &factor, const Deal &work) const;
  /// Has the operand read a prefetch, if it can.
  void hold(mlir::OpOperand &operand);

  /// What others lose if its results and FIFOs take so much of each worker's L1, or tensors go to DRAM.
  int64_t cyclesToSpend(int64_t resultBytes, int64_t fifoBytes) const;

  int64_t prefetchBytes() const;
  bool hasPrefetches() const { return wishedPrefetch_ > 0; }

private:
  struct Offer {
    Deal deal;
    int64_t bytes, cycles;
    bool isResident;
  };
  std::optional<Offer> offerFor(const Alignment &operand, const Deal &work) const;
  int64_t evictedBytes(int64_t fifoBytes) const;

  int64_t dataBytes_;
  /// In each worker's L1: what tensors and FIFOs leave throughout, what is resident, the most that one stage
  /// prefetches, and what prefetches would like.
  int64_t free_ = 0, residentBytes_ = 0, largestPrefetch_ = 0, wishedPrefetch_ = 0;
  /// At the current generic.
  int64_t liveBytes_ = 0, prefetchedBytes_ = 0;
  /// The parts of `liveBytes_`, in the order in which tt-plan-memory finds them a place.
  std::multiset<int64_t, std::greater<>> live_;
  /// What each generic is the last to read, and what has been counted for each tensor.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> lastReadBy_;
  llvm::DenseMap<mlir::Value, int64_t> counted_;
  /// In cycles for a resident byte, which other weights could have used.
  double price_ = 0;
};

} // namespace tilewright::tt
