#pragma once

// The parts that all kernels share: operands on their way into Dst, arithmetic there, and results on their way out.

#include "passes/lowering/TileReader.h"

namespace tilewright::tt {

/// A slot of Dst, and the type of its elements. Booleans are held as 0.0 and 1.0.
struct Slot {
  int32_t number;
  mlir::Type type;
};
using Slots = llvm::SmallVector<Slot, kDstSlots>;

Slots slotsFrom(int64_t first, mlir::TypeRange types);

/// Runs `body` at each position of a tile.
void emitMap(KernelBuilder &kernel, const Slots &inputs, llvm::ArrayRef<int32_t> outputs, bool coarse,
             ScalarBuilder body);
void emitFold(KernelBuilder &kernel, tensix::Axis axis, const Slots &slots, mlir::Region &combiner);

/// Operands that are needed together. Their tiles share a page of one FIFO.
class OperandGroup {
public:
  OperandGroup(KernelBuilder &kernel, llvm::MutableArrayRef<mlir::OpOperand> operands, int64_t fifoBudget);

  void read(llvm::ArrayRef<Word> tile);
  /// Loads the oldest page into the slots from `first` on.
  void load(int64_t first);
  /// Runs `body` on the values of `leading`, followed by those of the operands as last loaded.
  void map(llvm::ArrayRef<Word> tile, const Slots &leading, llvm::ArrayRef<int32_t> outputs, bool coarse,
           ScalarBuilder body);

private:
  KernelBuilder &kernel_;
  std::vector<TileReader> readers_;
  mlir::Value fifo_;
  Slots loaded_;
};

/// The generic's results, from Dst to where they live.
class ResultGroup {
public:
  /// `producer` is the pack thread, or the reader if tiles bypass Dst.
  ResultGroup(KernelBuilder &kernel, tensix::Thread producer, int64_t fifoBudget);

  mlir::Value fifo() const { return fifo_; }
  /// Whether all are floats that get rounded to bf16.
  bool areCoarse() const;

  void pack(llvm::ArrayRef<int32_t> slots);
  /// Writes the oldest page to tile number `tile` of each result.
  void write(Word tile);
  /// The same for one row or column of the tiles, all of whose rows or columns must be alike.
  void writeRow(Word tile, Word row);
  void writeColumn(Word tile, Word column, Word rows);

private:
  using Piece = llvm::function_ref<void(Word element, int64_t elements)>;
  void writePieces(Word tile, llvm::function_ref<void(Piece)> forEachPiece);

  KernelBuilder &kernel_;
  mlir::ValueRange results_;
  mlir::Value fifo_;
};

} // namespace tilewright::tt
