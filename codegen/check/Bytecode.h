#pragma once

// The program as the check runs it: only what steers addresses and waits, in a form that is quick to interpret.

#include "codegen/check/Uses.h"
#include "tilewright/tensix/CheckOps.h"

#include <deque>

namespace tilewright::check {

/// Constants have negative numbers, and never change.
using Register = int32_t;

/// Each address has an origin beside it: what it was reached from. It is none, a FIFO, or one of Bytecode::buffers.
using Origin = uint32_t;
inline constexpr Origin kNoOrigin = 0, kFirstFifoOrigin = 1, kFirstBufferOrigin = kFirstFifoOrigin + kMostFifos;

/// A `tensix.buffer`, or else the launch argument `argument`.
struct Buffer {
  tensix::BufferOp declaration;
  /// For DRAM. Together with `address`, known once the declaration has run.
  uint32_t argument = 0;
  uint32_t address = 0;
  bool isPlaced = false;
  tensix::Role role = tensix::Role::State;
  tensix::Space space = tensix::Space::Dram;
  uint32_t tiles = 0, tileBytes = 0;

  std::string name() const;
};

enum class Code : uint8_t {
  // result = left OP right. These come first, and also exist for Ranges.
  Move,
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  Minimum,
  Maximum,
  MinimumUnsigned,
  MaximumUnsigned,
  DivideSigned,
  RemainderSigned,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  ShiftRightSigned,
  Equal,
  Unequal,
  Less,
  LessOrEqual,
  LessUnsigned,
  LessOrEqualUnsigned,
  /// result = right if left.
  MoveIf,
  /// result += step, and back by `distance` while it is less than left; `right` is the step.
  Loop,
  /// By `distance` if left is zero.
  JumpUnless,
  Jump,
  Call,
  Return,
  /// Range `result` is register `left` exactly; or anything from 0 to below it; or Ranges left and right under the code
  /// `distance`.
  Lift,
  Below,
  OnRanges,
  /// Origins are only followed through sums. Gives up if `left` is one.
  RequirePlain,
  /// The rest concern the site number `distance`.
  GiveUp,
  Declare,
  Access,
  Prefetch,
  Reserve,
  Push,
  Front,
  Pop,
  Send,
  Receive,
  Forward,
  Acquire,
  Commit,
  Release,
  /// These stop the worker, since all must be looked at together.
  Begin,
  End,
  Barrier,
  Meet,
  AwaitPrefetch,
  EndPreparation,
  Exchange,
  AwaitExchange,
  /// A `tensix.decide` between kernels. The code from a Fork to its Join may be left out; or else it is two sides, of
  /// which the second starts with Otherwise.
  Decide,
  Fork,
  Otherwise,
  Join,
  /// Each starts a round of a loop whose rounds are alike.
  FirstRound,
  NextRound,
  Finish,
};

struct Instruction {
  Code code = Code::Finish;
  Register result = 0, left = 0, right = 0;
  int32_t distance = 0;
};

struct Fifo {
  uint32_t number = 0, address = 0, pageBytes = 0, pages = 0;
  tensix::Thread producer = tensix::Thread::Reader, consumer = tensix::Thread::Unpack;
  uint32_t stride = 0;
  std::optional<uint32_t> noc;
  bool isForwarded = false;

  uint32_t end() const { return address + pages * stride; }
  bool operator==(const Fifo &) const = default;
};

/// An operation other than arithmetic.
struct Site {
  /// Where `registers` holds the parts of an access.
  enum Part : uint8_t { kAddress, kCount, kBase, kTile, kOffset, kParts };

  mlir::Operation *op = nullptr;
  /// An access's parts; else the operands. They are Ranges if `isVague`.
  llvm::SmallVector<Register, kParts> registers;
  bool isVague = false;
  /// The origins of the two addresses.
  Register firstOrigin = 0, secondOrigin = 0;

  std::optional<LocalUse> local;
  std::optional<RemoteUse> remote;
  uint32_t tileBytes = 0, elementBytes = 0;
  std::optional<SlotUse> slots;
  /// Whether the slots are those of the committed section.
  bool packs = false;
  Fifo fifo;

  /// For a begin: the distance to its end, and the values that the kernel takes from before it with their origins.
  int32_t length = 0;
  llvm::SmallVector<std::pair<Register, Register>, 0> inputs;
};

struct Bytecode {
  std::vector<Instruction> code;
  /// Where @main starts.
  size_t entry = 0;
  /// In the order of registers -1, -2, ...
  std::vector<uint32_t> constants;
  /// Register 0 is the worker's number.
  size_t registers = 1, ranges = 0;
  std::deque<Site> sites;
  /// Indexed by Origin; the first few are unused.
  std::vector<Buffer> buffers{kFirstBufferOrigin};
};

llvm::FailureOr<Bytecode> compileBytecode(mlir::ModuleOp module);

} // namespace tilewright::check
