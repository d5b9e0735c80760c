#pragma once

#include "codegen/vector/Repeat.h"
#include "tilewright/tt/Target.h"

namespace tilewright::vector {

/// Writes the math thread's code.
class Emitter {
public:
  /// New ops go before `op`.
  explicit Emitter(mlir::Operation *op) : builder_(op), location_(op->getLoc()), set_(*tt::chipOf(op).instructionSet) {}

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
  void issueWord(uint32_t word, mlir::Value addend = nullptr);
  void moveCounter(int rows);
  /// Holds a unit's instructions, and those that could change what it sees, until `condition` is met.
  void stall(uint32_t blocked, uint32_t condition);
  uint32_t configure(InstructionSet::Setting setting, uint32_t value) const;
  mlir::Value constant(uint32_t value);
  void nest(const Repeat &repeat, llvm::ArrayRef<Level> levels, llvm::function_ref<void()> trip);

  mlir::OpBuilder builder_;
  mlir::Location location_;
  const InstructionSet &set_;
};

/// The sweeps of a `tensix.product`, which spread its right operand over its scratch slots.
llvm::SmallVector<Sweep, 2> spreadDiagonals(tensix::ProductOp op);
/// What follows them.
void finishProduct(mlir::OpBuilder &builder, tensix::ProductOp op);
void emitProduct(Emitter &emitter, tensix::DiagonalProductOp op);

} // namespace tilewright::vector
