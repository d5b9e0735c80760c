#pragma once

// Who last wrote and read each byte of L1 and DRAM, from kernel to kernel.

#include "codegen/check/Findings.h"

#include "llvm/ADT/BitVector.h"

#include <map>

namespace tilewright::check {

/// Sorts a kernel's touches, writes first, and joins those that can be.
void mergeTouches(std::vector<Touch> &touches);

class Memory {
public:
  Memory(const std::vector<Buffer> &buffers, const Chip &chip)
      : buffers_(buffers), chip_(chip), lives_(buffers.size()),
        ended_(chip.workers(), std::vector<uint32_t>(chip.workers())) {}

  /// Takes the merged footprint of the next region, which messages call `name`.
  Verdict apply(const Footprint &footprint, std::string name);
  void passBarrier();
  Verdict passMeeting(const Site &site);
  void land(Origin origin) { lives_[origin].isArriving = false; }
  void endPreparation();
  /// A kernel that was not followed may have written anything in this buffer.
  void forget(Origin origin) { lives_[origin].isUnknown = true; }
  /// What follows a fork may be left out, or may be one of two sides. After the join, only that holds which does either
  /// way.
  void fork();
  void takeOtherSide();
  void join();
  /// The temporaries that a loop was the first to write start afresh in each round.
  void startRound(mlir::Operation *loop, bool isFirst);
  /// Whether every result has been written.
  Verdict finish() const;

private:
  /// Regions count from 1.
  struct Visit {
    uint32_t region = 0;
    Actor actor = 0;
    bool writes = false;
    WorkerSet several;

    bool operator==(const Visit &) const = default;
  };
  struct Piece {
    uint32_t end = 0;
    Origin owner = kNoOrigin;
    Visit write;
    /// The reads since then, and the write of a branch's other side, as far as no barrier has followed them.
    llvm::SmallVector<Visit, 1> others;
  };
  /// By their first address; without gaps.
  using Pieces = std::map<uint32_t, Piece>;

  struct Life {
    uint32_t firstWrite = 0;
    bool isUnknown = false;
    /// A prefetch may still be writing it; it must outlast the launch.
    bool isArriving = false, isResident = false;
    /// The region that has started that prefetch.
    uint32_t prefetch = 0;
    /// A bit for each tile.
    llvm::BitVector written;
    /// A bit for each worker in whose L1 a known address has been written.
    llvm::BitVector holders;
  };

  using Places = std::map<std::pair<uint32_t, uint32_t>, Pieces>;
  using Counters = llvm::DenseMap<std::pair<uint32_t, uint32_t>, uint32_t>;
  /// The state on the way that is not being followed.
  struct Side {
    std::vector<Life> lives;
    Places places;
    uint32_t lastBeforeBarrier;
    Counters counters;
    std::vector<std::vector<uint32_t>> ended;
  };

  void joinPiece(Piece &piece, const Piece &other, uint32_t othersBarrier);
  uint32_t region() const { return static_cast<uint32_t>(names_.size()); }
  uint32_t placesOf(const Buffer &buffer) const { return placesIn(buffer.space, chip_); }
  std::string nameOf(Origin origin) const;
  Verdict applyAnywhere(const Touch &touch);
  Verdict applyAt(const Touch &touch);
  Verdict checkPiece(const Touch &touch, const Piece &piece) const;
  Verdict followTiles(const Touch &touch);
  Verdict countHolder(const Touch &touch);
  bool races(const Visit &earlier, const Touch &touch) const;
  /// Gives the region that has taken it already, if any has.
  std::optional<uint32_t> takeCounter(uint32_t worker, uint32_t counter);
  Verdict claim(const Claim &claim);

  const std::vector<Buffer> &buffers_;
  const Chip &chip_;
  std::vector<Life> lives_;
  /// By launch argument plus one, or 0 for L1; and by channel or worker.
  Places places_;
  std::vector<std::string> names_;
  /// The regions up to this one lie before the last barrier.
  uint32_t lastBeforeBarrier_ = 0;
  /// By worker and peer: the last region that meetings have told the one that the other has ended.
  std::vector<std::vector<uint32_t>> ended_;
  /// The region that has taken each counter of each sender since then.
  Counters counters_;
  std::vector<Side> sides_;
  /// The last region before each loop.
  llvm::DenseMap<mlir::Operation *, uint32_t> beforeLoops_;
};

} // namespace tilewright::check
