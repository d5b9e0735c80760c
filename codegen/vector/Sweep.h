#pragma once

#include "tilewright/tensix/VectorOps.h"

namespace tilewright::vector {

using tensix::kSlotRows;
using tensix::LaneOpcode;

inline constexpr uint32_t kOneBits = 0x3F800000;

/// The four vectors that hold the same rows of a tile, and the eight that hold the same columns.
inline constexpr int kAcross[] = {0, 2, 16, 18};
inline constexpr int kDown[] = {0, 4, 8, 12, 32, 36, 40, 44};

/// One loop of a nest over Dst.
struct Level {
  int trips;
  int step;

  int rows() const { return (step & 12) + (step & 32) / 2; }
  int columns() const { return (step & 2) / 2 + (step & 16); }
};
using Levels = llvm::SmallVector<Level, 4>;

Levels readLevels(llvm::ArrayRef<int32_t> trips, llvm::ArrayRef<int32_t> steps);
std::pair<llvm::SmallVector<int32_t>, llvm::SmallVector<int32_t>> splitLevels(const Levels &levels);

mlir::IntegerAttr optionalAttribute(mlir::Builder &builder, std::optional<uint32_t> value);

/// A `tensix.lanes`, with numbers for values.
struct Node {
  LaneOpcode opcode;
  llvm::SmallVector<int32_t, 3> immediates;
  llvm::SmallVector<int, 4> inputs;
  llvm::SmallVector<int, 4> outputs;
  mlir::Value scalar;
};

/// A `tensix.sweep` outside the IR, where it is cheap to build, measure and throw away.
struct Sweep {
  Levels levels;
  std::optional<uint32_t> scratch;
  std::vector<Node> nodes;
  int values = 0;

  bool has(LaneOpcode opcode) const {
    return llvm::any_of(nodes, [&](const Node &node) { return node.opcode == opcode; });
  }

  static Sweep read(tensix::SweepOp op);
  void write(mlir::OpBuilder &builder, mlir::Location location) const;
};

/// The last op before this one in its block that is not scalar arithmetic, or null.
mlir::Operation *previousEffect(mlir::Operation *op);

/// Instruction selection for a `tensix.map` or `tensix.reduce`. On failure, `unsupported` is the scalar op to blame.
std::optional<llvm::SmallVector<Sweep, 2>> selectSweeps(mlir::Operation *op, mlir::Operation *&unsupported);

/// Moves each store up to its value, which frees a register sooner.
void hoistStores(Sweep &sweep);

/// The same work with two trips of the innermost loop interleaved, so that each fills the other's stalls.
std::optional<Sweep> interleaveTrips(const Sweep &sweep);

} // namespace tilewright::vector
