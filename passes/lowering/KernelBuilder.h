#pragma once

// Writes a kernel as if it were C++: integers with operators, loops and branches with lambdas.

#include "tilewright/sched/Ops.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Index.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <variant>

namespace tilewright::sched {

class KernelBuilder;

/// An integer or a condition of a kernel. Arithmetic on known values is done at once.
class Word {
public:
  Word(int64_t known = 0) : known_(known) {} // NOLINT(google-explicit-constructor): literals are words
  Word(KernelBuilder &kernel, mlir::Value value) : kernel_(&kernel), value_(value) {}

  std::optional<int64_t> known() const { return value_ ? std::nullopt : std::optional(known_); }

  friend Word operator+(Word left, Word right);
  friend Word operator-(Word left, Word right);
  friend Word operator*(Word left, Word right);
  /// Unsigned.
  friend Word operator/(Word left, int64_t right);
  friend Word operator%(Word left, int64_t right);
  /// Signed.
  friend Word min(Word left, Word right);
  friend Word operator<(Word left, Word right);
  friend Word operator==(Word left, Word right);
  friend Word operator&(Word left, Word right);

private:
  friend KernelBuilder;
  template <typename Op, typename... Attributes>
  static Word apply(Word left, Word right, Attributes... attributes);

  KernelBuilder *kernel_ = nullptr;
  mlir::Value value_;
  int64_t known_ = 0;
};

using Words = llvm::SmallVector<Word, 8>;

/// The coordinates of a row-major position.
Words delinearize(Word position, llvm::ArrayRef<int64_t> shape);

/// What differs between the calls of one kernel: a buffer's base address, a fault message, or a plain number.
using Parameter = std::variant<mlir::Value, std::string, int64_t>;

struct Kernel {
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  std::vector<Parameter> parameters;
};

class KernelBuilder {
public:
  /// For a region or a copy.
  explicit KernelBuilder(mlir::Operation *work);
  /// Fails, after an error, if a channel is missing, an index does not fit a register or the vector unit lacks an op.
  mlir::FailureOr<Kernel> finish();

  /// Turns to a member of the region. If there are several, it takes only one of the worker's own batches and rows.
  void enter(ComputeOp member, std::optional<std::array<Word, 2>> batchAndRow = {});
  bool isMember() const { return fixed_.has_value(); }
  ComputeOp compute() const { return mlir::cast<ComputeOp>(current_); }
  GenericOp generic() const { return compute().getGeneric(); }
  std::optional<Sharding> sharding() const { return sched::valueOf(compute().getShardingAttr()); }
  uint32_t rows() const { return compute().getRows(); }
  const Chip &chip;

  /// Loops over the worker's own batches or rows, or takes the one at which a region of several members stands.
  void loopAlong(unsigned axis, Word count, llvm::function_ref<void(Word)> body);
  mlir::OpBuilder &builder() { return builder_; }
  mlir::Value valueOf(Word word);
  Word parameter(const Parameter &parameter);
  Word worker() { return word<tensix::WorkerOp>(); }

  /// The place, among `count`, of this worker's `turn`. Neighbours start at different ones.
  Word staggered(Word turn, Word count) { return rotated(turn, worker() + worker() / chip.workerColumns, count); }
  Word rotated(Word turn, Word start, Word count);

  /// Creates an op, taking words for its operands.
  template <typename Op, typename... Arguments>
  Op emit(const Arguments &...arguments) {
    return Op::create(builder_, current_->getLoc(), pass(arguments)...);
  }
  template <typename Op, typename... Arguments>
  Word word(const Arguments &...arguments) {
    return {*this, emit<Op>(builder_.getI32Type(), arguments...)};
  }

  /// For the member's or the region's channel of that `cargo`, whose pages must have just so many bytes.
  mlir::Value addFifo(Cargo cargo, tensix::Thread producer, tensix::Thread consumer, int64_t pageBytes);
  Word front(mlir::Value fifo, Word ahead = 0) {
    return word<tensix::FrontOp>(fifo, ahead.known() == 0 ? nullptr : valueOf(ahead));
  }
  /// Notes that the kernel uses this many slots of Dst.
  void useSlots(int64_t slots) { slots_ = std::max(slots_, slots); }

  /// Several workers may compute the same tile. Whether this is the one that writes it to other places.
  Word isFirstCopy = 1;

  void runAlone() { begin_.setAlone(true); }
  void shareVectorUnit() { begin_.setSharesVector(true); }
  int64_t slotsUsed() const { return slots_; }

  using Block = llvm::function_ref<void()>;
  void loop(Word from, Word to, int64_t step, llvm::function_ref<void(Word)> body);
  void loop(Word count, llvm::function_ref<void(Word)> body) { loop(0, count, 1, body); }
  void within(mlir::Block *block, Block body);
  /// A loop from 0 whose body says how far to advance.
  void stride(Word to, llvm::function_ref<Word(Word)> body);
  void when(Word condition, Block then, Block otherwise = nullptr);
  Word either(Word condition, llvm::function_ref<Word()> then, llvm::function_ref<Word()> otherwise);
  Word choose(Word condition, llvm::function_ref<Word()> then, Word otherwise) {
    return either(condition, then, [&] { return otherwise; });
  }

  /// Runs `body` with this worker's part along each axis, unless it has none.
  void withParts(const Sharding &sharding, llvm::function_ref<void(const std::array<Word, 3> &)> body);

  Word evaluate(mlir::AffineExpr expression, Extents extents, llvm::ArrayRef<Word> dimensions,
                llvm::ArrayRef<Word> symbols = {});

private:
  mlir::Value pass(Word word) { return valueOf(word); }
  template <typename Other>
  const Other &pass(const Other &other) {
    return other;
  }

  /// The region or copy, or the member that is being written.
  mlir::Operation *current_;
  mlir::OpBuilder builder_;
  Kernel kernel_;
  std::optional<std::array<Word, 2>> fixed_;
  tensix::BeginOp begin_;
  llvm::DenseMap<int64_t, mlir::Value> constants_;
  int64_t fifos_ = 0, slots_ = 0;
  /// The first reason why the kernel cannot be.
  std::string problem_;
};

/// A worker's first tile and count of tiles along each axis. The count of an empty part may be negative.
struct Share {
  std::array<Word, 3> first, count;
};
Share shareAt(const Sharding &sharding, Triple tiles, const std::array<Word, 3> &parts);

inline tensix::Space spaceOf(mlir::Value buffer) {
  return bufferTypeOf(buffer).getSpace() == Space::L1 ? tensix::Space::L1 : tensix::Space::Dram;
}

inline bool isSharded(mlir::Value buffer) { return bufferTypeOf(buffer).getSharding() != nullptr; }

/// A tile of a buffer in L1: its worker, and its slot among the tiles there.
struct Home {
  mlir::AffineExpr worker, slot;
};
Home homeOf(mlir::Value buffer, const std::array<mlir::AffineExpr, 3> &tile, Extents extents);

/// The fault message for an index that leaves `[-bound, bound)`.
std::string indexFault(int64_t bound, mlir::Location location);

/// How many of the rows or columns of tile number `tile` matter, along an axis of `extent`.
Word filledAlong(int64_t extent, Word tile);

inline Word elementInTile(Word row, Word column) { return layout::elementInTile(row, column); }

} // namespace tilewright::sched
