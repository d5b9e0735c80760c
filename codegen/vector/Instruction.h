// The vector unit's instructions, with registers assigned.
#pragma once

#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/Wormhole.h"

#include "mlir/IR/Value.h"

namespace tilewright::vector {

using wormhole::Opcode;

// Registers below kRegisters are general. SFPCONFIG sets the four from kFirstConstantRegister on.
inline constexpr int kRegisters = wormhole::kWritableVectorRegisters, kLaneRegister = wormhole::kVectorLaneIds;
inline constexpr int kZeroRegister = wormhole::kVectorZero, kOneRegister = wormhole::kVectorOne;
inline constexpr int kFirstConstantRegister = wormhole::kFirstProgrammableConstant;
inline constexpr int kConstantRegisters = kLaneRegister - kFirstConstantRegister;
/// An instruction whose `vd` is this or more is not executed, but stored as a template for SFPLOADMACRO.
inline constexpr int kFirstTemplateRegister = 12;

/// What a load or store does to the Dst counter. These are address modes 4 to 6.
enum class Advance : uint8_t { Stay, Step, Jump };

struct Instruction {
  uint32_t word;
  /// If set, this is an SFPLOADI whose immediate is half of this value.
  mlir::Value scalar;

  Opcode opcode() const { return wormhole::opcodeOf(word); }
  bool accessesDst() const { return opcode() == Opcode::SFPLOAD || opcode() == Opcode::SFPSTORE; }
  int address() const;
  bool loadsUpperHalf() const;
};
using Instructions = std::vector<Instruction>;

/// An instruction with the fields that most share.
Instruction simple(Opcode opcode, int vd, int vc, int mode, int immediate = 0);

Instruction nop();
Instruction move(int vd, int vc);
Instruction rotate(int vd, int vc);
Instruction addImmediate(int vd, int vc, int immediate);
Instruction shiftImmediate(int vd, int places);
Instruction multiplyAdd(int vd, int va, int vb, int vc);
Instruction load(int vd, int address, Advance advance = Advance::Stay);
Instruction store(int vd, int address);
Instruction advancing(Instruction access, Advance advance);
/// Makes lane flags count, and sets them all.
Instruction enableAllLanes();
Instructions loadConstant(int vd, uint32_t bits);
Instructions loadScalar(int vd, mlir::Value scalar);

/// The same arithmetic, which also sets the lane flags as the SFPSETCC `test` of its result would, if it can.
std::optional<Instruction> withTest(Instruction arithmetic, Instruction test);

inline constexpr uint32_t kLaneFlags = 1 << 16;

/// Sets of registers, in which the lane flags have a bit too.
struct Effects {
  uint32_t reads = 0, writes = 0;

  bool conflictWith(Effects other) const { return (writes & (other.reads | other.writes)) || (reads & other.writes); }
};
Effects effectsOf(Instruction instruction);

} // namespace tilewright::vector
