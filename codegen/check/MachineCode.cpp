// Follows every path through the linked code, with what the last few Tensix instructions have left unfinished.

#include "codegen/device/PrivateRam.h"
#include "codegen/vector/Instruction.h"
#include "tilewright/codegen/Check.h"

#include "llvm/Support/Endian.h"

#include <map>
#include <set>

namespace tilewright {
namespace {

using enum Mnemonic;

/// The only routine of the device library that links NoC requests.
constexpr std::string_view kLinkingRoutine = "multicast";

/// One word of RV32IM code.
struct Word {
  enum Kind : uint8_t {
    Load = 0x03,
    Immediate = 0x13,
    Auipc = 0x17,
    Store = 0x23,
    Arithmetic = 0x33,
    Lui = 0x37,
    Branch = 0x63,
    Jalr = 0x67,
    Jal = 0x6F
  };
  static constexpr uint32_t kReturnAddress = 1, kStackPointer = 2, kWordWidth = 2;

  uint32_t bits;

  uint32_t part(unsigned shift, unsigned width) const { return bits >> shift & ((1U << width) - 1); }
  uint32_t kind() const { return part(0, 7); }
  uint32_t result() const { return part(7, 5); }
  uint32_t function() const { return part(12, 3); }
  uint32_t source() const { return part(15, 5); }
  uint32_t upper() const { return part(12, 20) << 12; }
  int32_t immediate() const { return static_cast<int32_t>(bits) >> 20; }
  int32_t storeOffset() const { return llvm::SignExtend32<12>(part(25, 7) << 5 | part(7, 5)); }
  int32_t branchOffset() const {
    return llvm::SignExtend32<13>(part(31, 1) << 12 | part(7, 1) << 11 | part(25, 6) << 5 | part(8, 4) << 1);
  }
  int32_t jumpOffset() const {
    return llvm::SignExtend32<21>(part(31, 1) << 20 | part(12, 8) << 12 | part(20, 1) << 11 | part(21, 10) << 1);
  }
  bool isAddition() const { return kind() == Immediate && function() == 0; }
};

bool writesDstFromMatrix(Mnemonic mnemonic) {
  return llvm::is_contained({MOVA2D, MOVB2D, MVMUL, ELWMUL, ELWADD, ELWSUB, GMPOOL, GAPOOL}, mnemonic);
}

bool hasLateResult(Mnemonic mnemonic) {
  return llvm::is_contained({SFPMAD, SFPADD, SFPMUL, SFPADDI, SFPMULI, SFPSHFT2}, mnemonic);
}

/// One Tensix instruction. It has no format if the chip's table lacks it.
struct TensixWord {
  uint32_t bits;
  const InstructionFormat *format;

  Mnemonic mnemonic() const { return format ? format->mnemonic : Other; }
  bool isVector() const { return format && format->name.starts_with("SFP"); }
  uint32_t field(std::string_view name) const { return format->read(bits, name); }
  vector::Effects effects(const InstructionSet &set) const {
    return vector::effectsOf(vector::Instruction::decode(set.table, bits));
  }
};

/// What a thread's earlier instructions mean for its next.
struct Pipeline {
  static constexpr uint32_t kMatrixLatency = 3;

  /// The instruction just before, if it matters, and the registers that it has not yet written.
  Mnemonic previous = NOP;
  uint32_t lateResults = 0;
  /// How many instructions must pass before the vector unit may load what the matrix unit wrote.
  uint32_t untilLoadable = 0;
  /// The units that may still be at work, as conditions of STALLWAIT.
  uint32_t busy = 0;

  auto operator<=>(const Pipeline &) const = default;

  const char *hazardOf(TensixWord word, const InstructionSet &set) const {
    Mnemonic mnemonic = word.mnemonic();
    if (lateResults != 0 && word.isVector() && lateResults & word.effects(set).reads)
      return "reads the result of the instruction just before it, which takes two cycles; an SFPNOP is missing";
    if (previous == SFPSWAP && word.isVector() && mnemonic != SFPNOP)
      return "comes straight after SFPSWAP; an SFPNOP is missing";
    if (previous == WRCFG && (mnemonic == UNPACR || mnemonic == PACR))
      return "comes straight after the WRCFG that configures it; a NOP is missing";
    if (mnemonic == SFPLOAD && untilLoadable != 0)
      return "may read Dst before the matrix unit has written it; a STALLWAIT is missing";
    if ((mnemonic == SEMPOST || mnemonic == SEMGET) && busy != 0)
      return "signals another thread while a unit may still be using Dst; a STALLWAIT is missing";
    if (mnemonic == WRCFG && busy & set.untilIdle.packers)
      return "changes the configuration while the packers may still be using it; a STALLWAIT is missing";
    if ((mnemonic == STALLWAIT || mnemonic == SEMWAIT) && !(word.field("block") & set.block.sync))
      return "does not block the next wait, which would replace it";
    return nullptr;
  }

  void take(TensixWord word, const InstructionSet &set) {
    Mnemonic mnemonic = word.mnemonic();
    previous = mnemonic == SFPSWAP || mnemonic == WRCFG ? mnemonic : NOP;
    lateResults = hasLateResult(mnemonic) ? word.effects(set).writes & ~vector::kLaneFlags : 0;
    untilLoadable = writesDstFromMatrix(mnemonic) ? kMatrixLatency : untilLoadable - (untilLoadable != 0);
    busy |= writesDstFromMatrix(mnemonic) ? set.untilIdle.matrix
            : mnemonic == SFPSTORE        ? set.untilIdle.vector
            : mnemonic == PACR            ? set.untilIdle.packers
                                          : 0;
    if (mnemonic == STALLWAIT)
      busy &= ~word.field("condition");
    if (!(busy & set.untilIdle.matrix))
      untilLoadable = 0;
  }
};

/// What a function has recorded for REPLAY: the address of each instruction, or 0 if it is not known.
struct Recording {
  std::array<uint32_t, kReplayedInstructions> slots{};
  uint32_t next = 0, left = 0;
  bool executes = false;

  auto operator<=>(const Recording &) const = default;
};

class CodeChecker {
public:
  CodeChecker(std::span<const std::byte> code, std::span<const MemoryRange> symbols, const InstructionSet &set,
              mlir::Location location)
      : code_(code), symbols_(symbols), set_(set), location_(location) {}

  llvm::LogicalResult check() {
    for (const MemoryRange &function : symbols_)
      for (uint32_t pc = function.address; pc < function.address + function.size; pc += 4)
        checkWord(function, pc);
    for (const MemoryRange &function : symbols_) {
      // A core starts by taking its stack.
      Word first = at(function.address), second = at(function.address + 4);
      if (hasFailed_ || first.kind() != Word::Lui || first.result() != Word::kStackPointer)
        continue;
      uint32_t top = first.upper() + (second.isAddition() ? second.immediate() : 0);
      uint32_t capacity = top - device::kVariablesAddress - device::kVariablesBytes;
      if (uint32_t needed = stackOfCallees(function); needed > capacity)
        fail(function.address, "needs " + llvm::Twine(needed) + " bytes of stack, but has " + llvm::Twine(capacity));
      exitsOf(function.address, {});
    }
    return llvm::failure(hasFailed_);
  }

private:
  struct Path {
    uint32_t pc;
    Pipeline pipeline;
    Recording recording;

    auto operator<=>(const Path &) const = default;
  };

  Word at(uint32_t pc) const { return {pc + 4 <= code_.size() ? llvm::support::endian::read32le(&code_[pc]) : 0}; }

  const MemoryRange *functionAt(uint32_t pc) const {
    auto after = std::ranges::upper_bound(symbols_, pc, {}, &MemoryRange::address);
    return after != symbols_.begin() && pc - after[-1].address < after[-1].size ? &after[-1] : nullptr;
  }

  void fail(uint32_t pc, const llvm::Twine &text) {
    if (!std::exchange(hasFailed_, true))
      mlir::emitError(location_) << "in the machine code of @" << functionAt(pc)->name << " at 0x"
                                 << llvm::utohexstr(pc, /*LowerCase=*/true) << ": " << text;
  }

  /// Of a branch, a jump or a call, unless it is computed.
  std::optional<uint32_t> targetOf(uint32_t pc) const {
    Word word = at(pc), before = at(pc - std::min(pc, 4U));
    if (word.kind() == Word::Branch || word.kind() == Word::Jal)
      return pc + (word.kind() == Word::Jal ? word.jumpOffset() : word.branchOffset());
    if (word.kind() == Word::Jalr && before.kind() == Word::Auipc && before.result() == word.source())
      return pc - 4 + before.upper() + word.immediate();
    return std::nullopt;
  }

  /// Whether this is a call, or the end of a loop that stores nothing and polls more than the go word of a NoC slot.
  bool mayWaitAt(const MemoryRange &function, uint32_t pc) const {
    std::optional<uint32_t> target = targetOf(pc);
    if (!target || functionAt(*target) != &function)
      return target.has_value();
    bool polls = false;
    for (uint32_t within = *target; within < pc; within += 4) {
      if (at(within).kind() == Word::Store)
        return false;
      polls |= at(within).kind() == Word::Load && at(within).immediate() != static_cast<int32_t>(set_.nocGoOffset);
    }
    return polls;
  }

  void checkWord(const MemoryRange &function, uint32_t pc) {
    using enum Word::Kind;
    Word word = at(pc);
    if (set_.isTensixInRiscvStream(word.bits))
      return;
    // A load can overtake an overlapping store that starts at another byte (BabyRISCV/MemoryOrdering.md).
    if ((word.kind() == Load || word.kind() == Store) && word.function() != Word::kWordWidth)
      fail(pc, "loads or stores less than a word");
    if (!llvm::is_contained({Load, Immediate, Auipc, Store, Arithmetic, Lui, Branch, Jalr, Jal}, word.kind()))
      fail(pc, "has an instruction that the cores do not run");
    if (std::optional<uint32_t> target = targetOf(pc); target && !functionAt(*target))
      fail(pc, "jumps out of the code");
    if (function.name == kLinkingRoutine && mayWaitAt(function, pc))
      fail(pc, "could wait while a linked multicast has its path open");
    if (word.kind() == Lui && word.upper() == set_.pushAddress)
      pushRegisters_[function.address] |= 1U << word.result();
  }

  uint32_t stackOfCallees(const MemoryRange &function) {
    uint32_t deepest = 0;
    for (uint32_t pc = function.address; pc < function.address + function.size; pc += 4)
      if (std::optional<uint32_t> target = targetOf(pc); target && functionAt(*target) != &function)
        deepest = std::max(deepest, stackOf(*functionAt(*target)));
    return deepest;
  }

  uint32_t stackOf(const MemoryRange &function) {
    constexpr uint32_t kEndless = 1 << 20;
    if (auto [known, isNew] = stacks_.try_emplace(function.address, kEndless); !isNew)
      return known->second;
    uint32_t bytes = stackOfCallees(function);
    for (uint32_t pc = function.address; pc < function.address + function.size; pc += 4)
      if (Word word = at(pc); word.isAddition() && word.result() == Word::kStackPointer && word.immediate() < 0)
        bytes -= word.immediate();
    return stacks_[function.address] = bytes;
  }

  /// An instruction that the core computes and stores counts as a NOP, and has the address 0.
  TensixWord tensixAt(uint32_t address) const {
    uint32_t bits = address ? set_.fromRiscvStream(at(address).bits) : set_.table.encode(NOP);
    return {bits, set_.table.findEncoded(bits)};
  }

  void execute(Path &path, uint32_t address) {
    TensixWord word = tensixAt(address);
    if (const char *hazard = path.pipeline.hazardOf(word, set_))
      fail(address, set_.disassemble(word.bits) + " " + hazard);
    path.pipeline.take(word, set_);
  }

  void issue(Path &path, uint32_t address) {
    Recording &recording = path.recording;
    TensixWord word = tensixAt(address);
    if (recording.left != 0) {
      --recording.left;
      recording.slots[recording.next++ % kReplayedInstructions] = address;
      if (recording.executes)
        execute(path, address);
      return;
    }
    if (word.mnemonic() != REPLAY)
      return execute(path, address);
    uint32_t start = word.field("start"), count = word.field("count");
    if (word.field("record")) {
      recording = {recording.slots, start, count, word.field("execute") != 0};
      return;
    }
    for (uint32_t slot = start; slot < start + count; ++slot)
      execute(path, recording.slots[slot % kReplayedInstructions]);
  }

  bool isPush(uint32_t pc) const {
    Word word = at(pc);
    return word.kind() == Word::Store && word.storeOffset() == 0 &&
           pushRegisters_.lookup(functionAt(pc)->address) >> word.source() & 1;
  }

  /// Takes a path up to its next jump, and gives those that go on from there.
  llvm::SmallVector<Path, 2> follow(Path path, std::set<Pipeline> &exits) {
    for (; functionAt(path.pc); path.pc += 4) {
      Word word = at(path.pc);
      if (set_.isTensixInRiscvStream(word.bits) || isPush(path.pc))
        issue(path, isPush(path.pc) ? 0 : path.pc);
      if (word.kind() != Word::Branch && word.kind() != Word::Jal && word.kind() != Word::Jalr)
        continue;
      std::optional<uint32_t> target = targetOf(path.pc);
      llvm::SmallVector<Path, 2> next;
      if (!target)
        exits.insert(path.pipeline);
      else if (word.kind() == Word::Branch || word.result() != Word::kReturnAddress)
        next.push_back({*target, path.pipeline, path.recording});
      else
        for (const Pipeline &exit : exitsOf(*target, path.pipeline))
          next.push_back({path.pc + 4, exit, path.recording});
      if (word.kind() == Word::Branch)
        next.push_back({path.pc + 4, path.pipeline, path.recording});
      return next;
    }
    return {};
  }

  const std::set<Pipeline> &exitsOf(uint32_t function, Pipeline entry) {
    auto [exits, isNew] = exits_.try_emplace({function, entry});
    std::set<Path> seen;
    for (std::vector<Path> pending(isNew, {function, entry}); !pending.empty() && !hasFailed_;) {
      Path path = pending.back();
      pending.pop_back();
      if (seen.insert(path).second)
        llvm::append_range(pending, follow(path, exits->second));
    }
    return exits->second;
  }

  std::span<const std::byte> code_;
  std::span<const MemoryRange> symbols_;
  const InstructionSet &set_;
  mlir::Location location_;
  /// By function: the registers in which it keeps the address for pushing instructions, and its deepest stack.
  llvm::DenseMap<uint32_t, uint32_t> pushRegisters_, stacks_;
  std::map<std::pair<uint32_t, Pipeline>, std::set<Pipeline>> exits_;
  bool hasFailed_ = false;
};

} // namespace

llvm::LogicalResult checkMachineCode(std::span<const std::byte> code, std::span<const MemoryRange> symbols,
                                     const Chip &chip, mlir::Location location) {
  return CodeChecker(code, symbols, *chip.instructionSet, location).check();
}

} // namespace tilewright
