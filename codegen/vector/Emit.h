#pragma once

#include "codegen/vector/Repeat.h"

namespace tilewright::vector {

/// Writes the math thread's code.
class Emitter {
public:
  /// New ops go before `op`.
  explicit Emitter(mlir::Operation *op) : builder_(op), location_(op->getLoc()) {}

  /// These stand around each run of vector code.
  void enter();
  void leave();
  /// Loads a repeat's constants, and sets its address mode.
  void setUp(const Repeat &repeat);
  void recordStart(const Repeat &repeat);
  /// Follows `setUp`, and `recordStart` if `isRecorded`.
  void repeat(const Repeat &repeat, bool isRecorded);

  void issue(Instruction instruction);
  void issue(llvm::ArrayRef<Instruction> instructions);
  /// Adds a run-time value to the instruction's last field.
  void issuePlus(Instruction instruction, mlir::Value addend);
  void record(llvm::ArrayRef<Instruction> instructions, bool execute);
  void replay(size_t count);
  void setAdvance(Advance advance, int rows);
  void setAdvance(Advance advance, mlir::Value rows);
  void resetCounter();
  void loop(int trips, llvm::function_ref<void(mlir::Value index)> body);

  /// Some bits of an index, and what a unit of them is worth.
  struct Digit {
    mlir::Value index;
    int shift, width, weight;
  };
  mlir::Value sumOf(llvm::ArrayRef<Digit> digits);

private:
  mlir::Value constant(uint32_t value);
  void nest(const Repeat &repeat, llvm::ArrayRef<Level> levels, llvm::function_ref<void()> trip);

  mlir::OpBuilder builder_;
  mlir::Location location_;
};

/// The sweeps of a `tensix.product`, which spread its right operand over its scratch slots.
llvm::SmallVector<Sweep, 2> spreadDiagonals(tensix::ProductOp op);
/// What follows them.
void finishProduct(mlir::OpBuilder &builder, tensix::ProductOp op);
void emitProduct(Emitter &emitter, tensix::DiagonalProductOp op);

} // namespace tilewright::vector
