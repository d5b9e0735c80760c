#pragma once

#include "simulator/coprocessor/Backend.h"
#include "simulator/coprocessor/MultiplyAdd.h"

namespace tilewright::simulator::coprocessor {

/// The SFPU: 32 lanes, in four rows of eight (VectorUnit.md). Masks have one bit for each lane.
class VectorUnit {
public:
  explicit VectorUnit(Backend &backend);

  /// Carries out the backend's current instruction.
  void execute();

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

  uint32_t enabledLanes() const { return (flags_.values | ~flags_.inUse) & ~maskedLanes_; }
  const Lanes &read(uint32_t index);
  void write(uint32_t index, const Lanes &values, uint32_t lanes);
  template <typename Function, typename... Operands>
  void compute(Function function, const Operands &...operands);
  void setFlags(uint32_t values);
  void refineFlags(bool test, uint32_t values);
  bool isBackdoor(uint32_t index);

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
  alignas(64) std::array<Lanes, 16> registers_{};
  Flags flags_;
  std::array<Flags, 8> flagStack_;
  uint32_t flagDepth_ = 0;
  bool flagsChosen_ = false;
  /// For each option, the lanes that have it.
  std::array<uint32_t, kOptionCount> options_{};
  uint32_t maskedLanes_ = 0;
  Lanes lastRotated_{};
  Unfinished previous_, current_;

  // Fields of the current instruction.
  uint32_t word_ = 0, mode_ = 0, vd_ = 0, vc_ = 0;
};

} // namespace tilewright::simulator::coprocessor
