#pragma once

// What the ops of a program touch, and which of them must therefore wait for which.

#include "tilewright/sched/Multicasts.h"
#include "tilewright/target/Peers.h"

#include <map>

namespace tilewright::sched {

/// A buffer that an op reads or writes.
struct Use {
  mlir::Value buffer;
  bool writes;
  /// Whether each worker keeps to its own share.
  bool isOwn;
  /// The `sched.read` or `sched.write` whose buffer it is, if any.
  mlir::Operation *access = nullptr;
};

/// Of a region, a copy or an exchange, in order.
llvm::SmallVector<Use> usesOf(mlir::Operation *op);

llvm::SmallVector<ChannelOp> channelsOf(mlir::Operation *op);

/// The first and the last op of a program that need a buffer, by their positions.
struct LiveRange {
  size_t first, last;
};

/// Of the temporaries that `ops` use. Resident weights and journals live throughout.
llvm::MapVector<mlir::Value, LiveRange> liveRangesOf(llvm::ArrayRef<mlir::Operation *> ops);

/// Follows a program, and keeps what other workers may still be doing.
class Hazards {
public:
  enum class Kind { Data, Memory, Counters, Routers };
  struct Conflict {
    mlir::Operation *earlier;
    Kind kind;
  };

  explicit Hazards(const Chip &chip) : chip_(chip) {}

  /// What some worker has yet to end before `op` starts. Buffers without an address overlap no other.
  llvm::SmallVector<Conflict> conflictsOf(mlir::Operation *op) const;
  /// Adds whom each worker must wait for before `op` starts. False if only a wait for the grid will do.
  bool addPeersFor(mlir::Operation *op, Peers &peers) const;
  void start(mlir::Operation *op);
  void pass(WaitOp wait);
  /// Null if none is under way.
  ExchangeOp exchange() const { return exchange_; }

private:
  /// A range of L1, of scratch memory, of bindings or of counters.
  struct Claim {
    enum class Resource { L1, Scratch, Bindings, Counters, Unallocated };
    mlir::Operation *op;
    mlir::Value buffer;
    Resource resource;
    int64_t begin, end;
    bool writes, isOwn;
    mlir::Operation *access = nullptr;
    /// How many ops have started before it.
    size_t position = 0;
  };
  static llvm::SmallVector<Claim> claimsOf(mlir::Operation *op);
  /// With the earlier ones that each claim of `op` collides with.
  void forEachCollision(mlir::Operation *op, llvm::function_ref<void(const Claim &, const Claim &earlier)> visit) const;
  llvm::SmallVector<Conflict> meetingMulticastsOf(mlir::Operation *op) const;
  /// Whom each worker has yet to wait for, or nothing if that takes the grid.
  std::optional<Peers> peersBetween(const Claim &later, const Claim &earlier) const;
  std::optional<Peers> reachOf(const Claim &claim) const;
  void meet(const Peers &peers);

  const Chip &chip_;
  /// Two claims of a worker's own never conflict, and are most of all.
  std::vector<Claim> own_, shared_;
  std::map<Multicast, mlir::Operation *> multicasts_;
  ExchangeOp exchange_;
  size_t started_ = 0;
  /// By worker and peer: how many ops meetings have told the one that the other has ended. Empty until there is one.
  std::vector<std::vector<size_t>> ended_;
  mutable llvm::DenseMap<mlir::Operation *, std::optional<Peers>> reaches_;
};

} // namespace tilewright::sched
