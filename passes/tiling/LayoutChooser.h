#pragma once

#include "passes/tiling/Geometry.h"
#include "passes/tiling/ReadProbe.h"

#include <map>

namespace tilewright::tt {

/// Where the elements of a tensor of the original program are found.
struct Arrangement {
  Shape shape;
  Format format;
  mlir::AffineMap toPhysical;
  /// Null while the arrangement is only being considered.
  mlir::Value tensor;

  /// That of a transposed copy, which is not yet made.
  Arrangement turned() const;
};

/// How an operand gets to a generic.
struct Delivery {
  enum class Means {
    /// Through a view of its source.
    Direct,
    /// From the vector unit's own lane positions.
    Position,
    /// As weights of its own, packed in just the form that the generic wants.
    Packed,
    /// Through a copy in that form.
    Copied,
  };
  Means means = Means::Direct;
  int64_t cost = 0;
  /// For a source that has no arrangement yet.
  const Geometry *sourceLayout = nullptr;
  /// The source is transposed first, since rows can be gathered by runs and columns cannot.
  bool turnsSource = false;
  /// Some tiles are put together element by element.
  bool isPiecemeal = false;
  /// The view takes assembling, and either a direct read or a copy can do that.
  bool canGoEitherWay = false;
};

/// Weighs geometries against each other, given the arrangements made so far.
class LayoutChooser {
public:
  /// `outputs` are the copies that define the function's results.
  LayoutChooser(llvm::DenseSet<mlir::Operation *> outputs, const Estimates &estimates)
      : outputs_(std::move(outputs)), estimates_(estimates), workers_(estimates.chip.workers()) {}

  /// The geometry that costs least, counting what it does to the generic's readers.
  const Geometry &choose(GenericOp generic) { return *search(generic, nullptr); }
  using Filter = llvm::function_ref<bool(const Geometry &)>;
  /// The best that passes, right after `choose` has weighed the generic. Null if that is far behind.
  const Geometry *runnerUp(GenericOp generic, Filter passes) { return search(generic, passes); }
  /// The layout of an argument or table that no generic has asked anything of.
  const Geometry &plainLayoutOf(mlir::Value tensor) { return layoutsOf(tensor).front(); }

  /// `geometry` is one that `choose` has weighed for the operand's generic.
  Delivery delivery(mlir::OpOperand &operand, const Geometry &geometry, bool looksAhead = true);
  /// For a copy that is there to move columns, which a flat one would leave to its reader.
  void ruleOutFlat(GenericOp copy);
  /// For when `operand` has been given another value.
  void forget(mlir::OpOperand &operand);
  static std::pair<Access, OperandRole> inGeometry(mlir::OpOperand &operand, const Geometry &geometry);

  /// Whether `generic` is an output copy whose source already lies as the host needs it.
  bool isNeedlessCopy(GenericOp generic);

  /// Whether a copy that only keeps its columns would read them nearly as they lie already.
  bool findsColumnsInPlace(GenericOp copy, const Geometry &geometry);

  llvm::DenseMap<mlir::Value, Arrangement> arrangements;

private:
  struct Candidate {
    Geometry geometry;
    /// The cost if every operand comes in whole tiles.
    int64_t floor;
    /// The plainer geometry wins a tie.
    size_t order;
  };

  /// What is known of an operand in a geometry. Operands that differ only in their sources share it, as layers do.
  struct Read {
    ReadProbe direct, copy;
    bool isProductOperand, isFlat;
    /// For a source that needs no arrangement.
    std::optional<Delivery> fixed;
    std::map<std::pair<const void *, Format>, Delivery> byArrangement;
  };
  using Signature = std::vector<intptr_t>;

  const Geometry *search(GenericOp generic, Filter passes);
  Read &readOf(mlir::OpOperand &operand, const Geometry &geometry);
  const Access &accessOf(mlir::OpOperand &operand);
  Delivery deliveryFrom(const Arrangement &arrangement, Read &read);
  Delivery deliveryUnturned(const Arrangement &arrangement, const Read &read, ReadPrice price) const;
  Delivery deliveryFromUnplaced(mlir::OpOperand &operand, Read &read, bool looksAhead);
  /// The time that all workers take over so many tiles, in units that only compare. Idle workers are nearly free, but
  /// not quite, so that less work wins a tie.
  int64_t spread(int64_t tiles, int64_t cycles) const;
  /// The time that tiles take to cross the DRAM interface; and PCIe, which is ten times as slow.
  int64_t crossing(int64_t tiles) const;
  int64_t fromHost(int64_t tiles) const { return 10 * crossing(tiles); }

  void dropHollow(std::vector<Candidate> &candidates) const;
  const std::vector<Candidate> &candidatesOf(GenericOp generic);
  const std::vector<Geometry> &layoutsOf(mlir::Value tensor);
  int64_t longestPath(const Geometry &geometry, int64_t results, int64_t steps, int64_t perStep) const;
  int64_t floorOf(GenericOp generic, const Geometry &geometry) const;
  /// What its operands add to the floor. Counting stops at `limit`.
  int64_t surchargeOf(GenericOp generic, const Geometry &geometry, bool looksAhead, int64_t limit);
  /// What the generics that read `tensors`, but for `except`, would pay above their floors.
  int64_t surchargeOfReaders(mlir::ValueRange tensors, mlir::Operation *except);

  llvm::DenseSet<mlir::Operation *> outputs_;
  const Estimates &estimates_;
  int64_t workers_;
  // Node-based, since callers hold references across insertions.
  std::map<mlir::Operation *, std::vector<Candidate>> candidates_;
  std::map<Shape, std::vector<Geometry>> layouts_;
  std::map<mlir::OpOperand *, Access> accesses_;
  std::map<Signature, Read> reads_;
  llvm::DenseMap<std::pair<mlir::OpOperand *, const Geometry *>, Read *> readsByOperand_;
  /// For the generic being chosen: what each layout of an argument costs its other readers.
  llvm::DenseMap<std::pair<mlir::Value, const Geometry *>, int64_t> argumentSurcharges_;
  /// How many more deliveries that choice may weigh.
  int64_t budget_ = 0;
  int64_t winnersCost_ = 0;
};

} // namespace tilewright::tt
