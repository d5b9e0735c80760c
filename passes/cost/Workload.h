#pragma once

// What a tiled generic asks of the device, whatever its plan. Nothing here refers to an op or a value.

#include "passes/cost/UnitPrices.h"
#include "passes/cost/VectorMeter.h"
#include "tilewright/sched/Alignment.h"
#include "tilewright/sched/LoopNest.h"
#include "tilewright/sched/Reductions.h"

#include <map>

namespace tilewright::sched {

struct Operand {
  /// Whole tiles at the work's own coordinates.
  static Operand alike(Triple tiles, int64_t tileBytes) { return {Alignment::alike(tiles), {}, tileBytes, tileBytes}; }

  bool isStored() const { return assembly.kind != ReadKind::Position; }
  const Triple &tiles() const { return alignment.sourceTiles; }

  Alignment alignment;
  Assembly assembly;
  /// Of a tile of the source, and what is moved for each tile of the view.
  int64_t tileBytes = 0, movedBytes = 0;
  /// Whether the tile changes along each axis of the work, and with the steps of a reduction.
  std::array<bool, 3> variesAlong{true, true, true};
  bool variesWithSteps = true;
  bool isGathered = false, isWeights = false;
  /// Whether a copy of the weights can take their norms along, as one more row of tiles.
  bool canHoldNorms = false;
  /// Whether the matrix unit adds it to a contraction's sums.
  bool isAddend = false;
  /// The source tile's batch, row and column, over a `domain` that is a TileAccess's. Null if that is not known.
  std::array<mlir::AffineExpr, 3> coordinates{};
  Shape domain;
};

struct Workload {
  enum class Kind { Copy, Map, Reduce, Contract };

  /// Whether each tile's reduction is cut among workers, which then write its parts side by side.
  bool writesParts() const { return splits > 1 && reducedAxis; }

  Kind kind = Kind::Copy;
  /// A reduced axis counts the reduction's steps.
  Triple tiles{}, resultTiles{};
  std::optional<unsigned> reducedAxis;
  /// Of a reduction across tiles alone.
  int64_t steps = 1;
  int64_t splits = 1, accumulators = 0, sortedColumns = 0;
  bool combinesColumns = false, isTopK = false, isSorted = false;
  /// Whether the result is the same for any order of the steps.
  bool isOrderFree = true;
  /// How many rows of each tile are computed, and how many dimensions count batches.
  uint32_t rows = kTileSide, batchRank = 0;

  /// The first `inputs` are the body's, and the rest the epilogue's.
  llvm::SmallVector<Operand, 4> operands;
  size_t inputs = 0;
  llvm::SmallVector<int64_t, 2> resultTileBytes;
  /// If the first input of other work than a contraction comes in patches.
  std::optional<Halo> halo;

  /// As the vector unit's code generator counts them: for each step; to reduce a tile's rows or columns; to combine
  /// two sets of accumulators; and for each result.
  int64_t stepCycles = 0, reductionCycles = 0, combinerCycles = 0, epilogueCycles = 0;
  /// What the matrix unit does in place of the vector unit's steps, but for those on a padded tile.
  MatrixSteps matrixSteps = MatrixSteps::None;
  /// The share of the steps that are on such a tile.
  double paddedSteps = 0;
  /// Whether the vector unit needs Dst's last slots for itself.
  bool spills = false;

  struct Contraction {
    ContractionShape shape;
    int64_t largestSubblock, epilogueSlots;
    bool onMatrixUnit, runsBesideMatrix, hasWideIntegers;
  };
  std::optional<Contraction> contraction;
};

/// What the ops around a generic say of it. These are as for a `sched.compute`.
struct Circumstances {
  uint32_t rows;
  bool isNarrow, isSafe;
};

/// Makes workloads, and keeps one for all generics that are alike, as those of a model's layers are.
class Workloads {
public:
  explicit Workloads(mlir::Operation *within) : meter_(within) {}

  const Workload &of(GenericOp generic, Circumstances circumstances);
  const Workload &ofCopy(Triple tiles, int64_t tileBytes);
  /// The two that take the place of a reduction that is cut into `splits` parts.
  const std::array<Workload, 2> &ofSplit(const Workload &reduction, int64_t splits);

private:
  VectorMeter meter_;
  std::map<std::vector<intptr_t>, Workload> generics_;
  std::map<std::pair<Triple, int64_t>, Workload> copies_;
  std::map<std::pair<const Workload *, int64_t>, std::array<Workload, 2>> splits_;
};

/// Appends everything about `access` but its source.
void appendSignature(std::vector<intptr_t> &signature, const Access &access);

} // namespace tilewright::sched
