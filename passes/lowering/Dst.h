#pragma once

// The parts that all kernels share: operands on their way into Dst, arithmetic there, and results on their way out.

#include "passes/lowering/PatchReader.h"
#include "passes/lowering/TileReader.h"
#include "tilewright/tensix/Slots.h"

namespace tilewright::sched {

using tensix::firstSlots;
using tensix::Slots;
using tensix::slotsFrom;

/// Runs `body` at each position of a tile. The result is null if that would change nothing.
tensix::MapOp emitMap(KernelBuilder &kernel, const Slots &inputs, llvm::ArrayRef<int32_t> outputs, ScalarBuilder body);
tensix::ReduceOp emitReduce(KernelBuilder &kernel, tensix::Axis axis, const Slots &slots, mlir::Region &combiner);

/// Operands that are needed together. Those that are not in this worker's L1 already share a page of a FIFO.
class OperandGroup {
public:
  /// Those that change come in a channel of `cargo`. A steady one gets a slot past the first `results`.
  OperandGroup(KernelBuilder &kernel, llvm::MutableArrayRef<mlir::OpOperand> operands, int64_t firstSlot, Cargo cargo,
               int64_t results = 0);

  enum Pace { Changing, Steady };
  void read(llvm::ArrayRef<Word> tile, Pace pace = Changing);
  void load(llvm::ArrayRef<Word> tile, Pace pace = Changing, int32_t slotShift = 0, Word isLastUse = 1);
  /// Has `use` take the only operand's tile where it lies in L1, in place of loading it.
  void take(llvm::ArrayRef<Word> tile, llvm::function_ref<void(Word address)> use);
  /// Has the matrix unit add all operands up in the first slot, in place of loading them. The steady ones stay in
  /// their page until their last use.
  void add(llvm::ArrayRef<Word> tile, Word isLastUse);
  /// Follows the last step of a reduction.
  void finishSteps();
  /// Runs `body` on the values of `leading`, followed by those of the operands as last loaded. `reduces` is as for
  /// `tensix.map`.
  void map(llvm::ArrayRef<Word> tile, const Slots &leading, llvm::ArrayRef<int32_t> outputs, ScalarBuilder body,
           std::optional<tensix::Axis> reduces = {}, int32_t slotShift = 0);

private:
  struct Operand {
    TileReader reader;
    Pace pace;
    std::optional<PatchReader> patches;
    int32_t slot = 0;

    int64_t pageBytes() const { return patches ? patches->patch().bytes : reader.bytes(); }
    bool takesPageAt(Pace now) const { return pace == now && reader.isStored() && !reader.isInPlace(); }
    bool isKeptAt(Pace now) const { return pace == now && reader.isKept(); }
  };

  /// Whether the first operand is a patch that is read like a steady one, but loaded from at each step.
  bool keepsPatch() const;
  void load(Operand &operand, llvm::ArrayRef<Word> tile, Word address, int32_t slotShift);
  void map(llvm::ArrayRef<Word> tile, const Slots &leading, llvm::ArrayRef<int32_t> outputs, ScalarBuilder body,
           std::optional<tensix::Axis> reduces, int32_t slotShift, bool clearsColumns);

  KernelBuilder &kernel_;
  std::vector<Operand> operands_;
  std::array<mlir::Value, 2> fifos_;
};

/// A tile of the results: its number, and its place among the worker's own tiles if it stays there.
struct ResultTile {
  Word number, slot;
};

struct Owners {
  Word first;
  int64_t count = 1, step = 1;
};

/// The generic's results, from Dst to where they live.
class ResultGroup {
public:
  /// `producer` is the pack thread, or the reader if tiles bypass Dst.
  ResultGroup(KernelBuilder &kernel, tensix::Thread producer);

  /// Has `produce` put a tile of each result at an address.
  void fill(ResultTile tile, llvm::function_ref<void(size_t result, Word address)> produce);
  void pack(ResultTile tile, llvm::ArrayRef<int32_t> slots, bool rectifies = false);
  /// Sends the oldest tiles that do not stay here to tile number `tile` of their results.
  void write(Word tile);
  /// The same for `count` tiles from `first` on. Each worker starts with another, or all would wait for one DRAM
  /// channel.
  void writeRow(Word first, Word count);
  /// The same for the first `elements` of their first faces, which go to `places`. Where a result is sharded,
  /// each of `owners` gets them.
  void writePieces(ResultTile tile, const Owners &owners, llvm::ArrayRef<Word> places, int64_t elements);

private:
  /// Null unless some result is pushed.
  mlir::Value pushedBuffer();

  KernelBuilder &kernel_;
  llvm::SmallVector<WriteOp, 2> results_;
  mlir::Value fifo_;
};

} // namespace tilewright::sched
