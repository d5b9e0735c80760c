// The vector unit's instructions, with registers assigned.
#pragma once

#include "tilewright/target/InstructionSet.h"

#include "mlir/IR/Value.h"

namespace tilewright::vector {

inline constexpr int kConstantRegisters = kLaneRegister - kFirstConstantRegister;
/// An instruction whose `vd` is this or more is not executed, but stored as a template for SFPLOADMACRO.
inline constexpr int kFirstTemplateRegister = 12;

/// What a load or store does to the Dst counter. These number InstructionSet::dstSteps.
enum class Advance : uint8_t { Stay, Step, Jump };

/// The fields are those of the same names in the chip's table, and zero where the instruction has none.
struct Instruction {
  Mnemonic mnemonic = Mnemonic::SFPNOP;
  Advance advance = Advance::Stay;
  uint8_t vd = 0, va = 0, vb = 0, vc = 0, mode = 0;
  uint16_t immediate = 0;
  /// The row of Dst that a load or store starts at.
  uint16_t address = 0;
  /// The bits of a hand-written instruction that the fields above do not account for.
  uint32_t otherBits = 0;
  /// If set, this is an SFPLOADI whose immediate is half of this value.
  mlir::Value scalar;

  bool accessesDst() const { return mnemonic == Mnemonic::SFPLOAD || mnemonic == Mnemonic::SFPSTORE; }
  bool loadsUpperHalf() const;

  static Instruction decode(const InstructionTable &table, uint32_t word);
  uint32_t encode(const InstructionTable &table) const;

  bool operator==(const Instruction &) const = default;
};
using Instructions = std::vector<Instruction>;

/// An instruction with the fields that most share.
Instruction simple(Mnemonic mnemonic, int vd, int vc, int mode, int immediate = 0);

Instruction nop();
Instruction move(int vd, int vc);
Instruction rotate(int vd, int vc);
Instruction addImmediate(int vd, int vc, int immediate);
Instruction shiftImmediate(int vd, int places);
Instruction multiplyAdd(int vd, int va, int vb, int vc);
/// SFPMULI or SFPADDI.
Instruction withBFloat16(Mnemonic mnemonic, int vd, uint32_t bits);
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
