#pragma once

#include "simulator/coprocessor/Backend.h"
#include "simulator/coprocessor/MultiplyAdd.h"

#include <vector>

namespace tilewright::simulator::coprocessor {

/// The SFPU: 32 lanes, in four rows of eight (VectorUnit.md). Masks have one bit for each lane.
class VectorUnit {
public:
  explicit VectorUnit(Backend &backend);

  /// Carries out the backend's current instruction.
  void execute();
  /// Before an instruction of another unit: lets the work that SFPLOADMACRO has scheduled catch up with it.
  void catchUp(bool waits) {
    if (macroThread_ == backend_.thread) [[unlikely]]
      runScheduledUntil(waits ? Coprocessor::kNever : backend_.time);
  }

private:
  /// Bits of a lane's configuration (SFPCONFIG.md).
  enum LaneOption : uint8_t {
    kFp16Infinity,
    kNoBackdoor,
    kSwapIndices,
    kCaptureIndices,
    kNoStore,
    kNoLoad,
    kLoadOddColumns,
    kStoreOddColumns,
    kReverseSwap,
    kFirstUnmoved,
    kFirstRowMask = 12,
    kOptionCount = 18
  };
  struct Flags {
    uint32_t values = 0, inUse = 0;
  };
  /// The work of an instruction that takes two cycles, which the next must keep clear of.
  struct Unfinished {
    const Thread *thread = nullptr;
    uint64_t number = 0;
    uint32_t unreadable = 0, unwritable = 0;
    bool movesLanes = false;
  };

  /// The sub-units that SFPLOADMACRO gives work to.
  enum SubUnit : uint8_t { kSimple, kMultiplyAdd, kRound, kStore, kSubUnits };
  /// Only scheduled instructions can name it.
  static constexpr uint32_t kMacroRegister = 16;
  /// An instruction and its operands. Where it has no VB or VC of its own, VD stands in.
  struct Operation {
    uint32_t word = 0, mode = 0, vb = 0, vc = 0, vd = 0;
    /// The Dst address of a scheduled store.
    uint32_t address = 0;
  };
  struct Scheduled {
    Operation operation;
    SubUnit unit;
    uint32_t delay;
    bool countsInstructions;
  };
  /// A scheduled instruction's result, which the others of its cycle must not see.
  struct LateWrite {
    Lanes values;
    uint32_t index, lanes, cycles;
  };

  static Operation decode(uint32_t word);
  static SubUnit subUnitOf(Opcode opcode);
  void take(const Operation &operation);
  void configureMacros(uint32_t value);
  void schedule(uint32_t address);
  uint32_t startCycle(bool issues);
  void endCycle();
  void runScheduledUntil(Time time);
  void issue(Opcode opcode);

  uint32_t enabledLanes() const { return (flags_.values | ~flags_.inUse) & ~maskedLanes_; }
  const Lanes &read(uint32_t index);
  void write(uint32_t index, const Lanes &values, uint32_t lanes);
  template <typename Function, typename... Operands>
  void compute(Function function, const Operands &...operands);
  void setFlags(uint32_t values);
  void refineFlags(bool test, uint32_t values);
  bool takesAsTemplate();

  uint32_t dstFormat();
  Dst::Address dstAddress(uint32_t format, LaneOption oddColumns, uint32_t &parity);
  void load();
  void store();
  void loadImmediate();
  void writeProduct(const Lanes &a, const Lanes &b, const Lanes &c, const Lanes *signs = nullptr);
  void multiplyAddRegisters();
  void lookUp(bool eightBit);
  void executeOnRegisters(Opcode opcode);
  void executeSimple(Opcode opcode);
  void executeOnFlags(Opcode opcode);
  void popFlags();
  void move();
  void round();
  void configure();
  void swap();
  void transpose();
  void shuffle();

  Backend &backend_;
  alignas(64) std::array<Lanes, kMacroRegister + 1> registers_{};
  Flags flags_;
  std::array<Flags, 8> flagStack_;
  uint32_t flagDepth_ = 0;
  bool flagsChosen_ = false;
  /// For each option, the lanes that have it.
  std::array<uint32_t, kOptionCount> options_{};
  uint32_t maskedLanes_ = 0;
  Lanes lastRotated_{};
  Unfinished previous_, current_;

  // SFPLOADMACRO, whose configuration is the same in all lanes here.
  std::array<uint32_t, 4> templates_{}, sequences_{};
  uint32_t macroOptions_ = 0;
  std::vector<Scheduled> scheduled_;
  std::vector<LateWrite> lateWrites_;
  /// Null while neither of those holds anything.
  const Thread *macroThread_ = nullptr;
  /// The first cycle that they have yet to see.
  Time macroTime_ = 0;
  bool runsScheduled_ = false;

  // Fields of the current instruction.
  uint32_t word_ = 0, mode_ = 0, vb_ = 0, vc_ = 0, vd_ = 0, address_ = 0;
};

} // namespace tilewright::simulator::coprocessor
