#pragma once

#include "codegen/vector/Instruction.h"
#include "codegen/vector/Sweep.h"

namespace tilewright::vector {

/// For so many cycles after a store, its part of Dst cannot be read.
inline constexpr int kStoreLatency = 4;
/// The Dst counter runs through one of the two scratch slots, which leaves the other's vectors and one more.
inline constexpr int kMaxSpills = kSlotRows / 2 + 1;

/// A `tensix.repeat` outside the IR.
struct Repeat {
  Levels levels;
  std::optional<uint32_t> row, column;
  Instructions setup, body;

  static Repeat read(tensix::RepeatOp op);
  void write(mlir::OpBuilder &builder, mlir::Location location) const;
};

struct Allocation {
  Repeat repeat;
  /// Without scratch slots, a repeat that spills is good only for measuring.
  int spills = 0;
  int cycles = 0;
};

/// The best of several allocations. There is none if one instruction needs more registers than positions leave free.
std::optional<Allocation> allocateRegisters(Sweep sweep);

/// The same instructions in an order with few stalls, and an SFPNOP in each that is left. Any vector instruction may
/// follow them, but for a load of what the last ones store.
Instructions schedule(const Instructions &instructions);

} // namespace tilewright::vector
