#pragma once

// How a chip encodes Tensix instructions. The compiler names instructions and their fields, and asks here for the bits.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

/// The instructions that the compiler writes, or looks for in machine code.
// clang-format off
#define TILEWRIGHT_MNEMONICS(X)                                                                                        \
  X(NOP) X(REPLAY) X(SETC16) X(WRCFG) X(SETRWC) X(INCRWC) X(STALLWAIT) X(SEMWAIT) X(SEMPOST) X(SEMGET) X(UNPACR)       \
  X(PACR) X(MOVA2D) X(MOVB2D) X(MVMUL) X(ELWMUL) X(ELWADD) X(ELWSUB) X(GMPOOL) X(GAPOOL) X(SFPLOAD) X(SFPLOADI)        \
  X(SFPSTORE) X(SFPMULI) X(SFPADDI) X(SFPDIVP2) X(SFPEXEXP) X(SFPEXMAN) X(SFPIADD) X(SFPSHFT) X(SFPSETCC) X(SFPMOV)    \
  X(SFPABS) X(SFPAND) X(SFPOR) X(SFPNOT) X(SFPLZ) X(SFPSETEXP) X(SFPSETMAN) X(SFPMAD) X(SFPADD) X(SFPMUL)              \
  X(SFPSETSGN) X(SFPENCC) X(SFPTRANSP) X(SFPXOR) X(SFP_STOCH_RND) X(SFPNOP) X(SFPCAST) X(SFPCONFIG) X(SFPSWAP)         \
  X(SFPSHFT2)
// clang-format on

enum class Mnemonic : uint8_t {
#define TILEWRIGHT_ENTRY(name) name,
  TILEWRIGHT_MNEMONICS(TILEWRIGHT_ENTRY)
#undef TILEWRIGHT_ENTRY
      Other
};

// What the compiler needs to be the same on every architecture. Each description asserts it.
/// The vector unit's registers below kGeneralRegisters are general. SFPCONFIG sets four from kFirstConstantRegister on.
inline constexpr int kGeneralRegisters = 8, kZeroRegister = 9, kOneRegister = 10, kFirstConstantRegister = 11;
/// Holds twice the lane's number.
inline constexpr int kLaneRegister = 15;
/// The instructions that REPLAY can hold.
inline constexpr uint32_t kReplayedInstructions = 32;

/// Some bits of a word.
struct BitField {
  std::string_view name;
  uint32_t shift = 0, width = 0;

  uint32_t limit() const { return (1U << width) - 1; }
};

struct FieldValue {
  std::string_view name;
  uint32_t value;
};

struct InstructionFormat {
  std::string_view name;
  /// The word with all fields zero.
  uint32_t base = 0;
  std::vector<BitField> fields;
  Mnemonic mnemonic = Mnemonic::Other;

  /// Null if there is no such field.
  const BitField *findField(std::string_view field) const;
  /// A field that the instruction lacks reads as zero.
  uint32_t read(uint32_t word, std::string_view field) const;
};

class InstructionTable {
public:
  /// `opcodeMask` has the bits that tell the formats apart. Every Mnemonic must have a format of its name.
  InstructionTable(std::vector<InstructionFormat> formats, uint32_t opcodeMask);

  const InstructionFormat &formatOf(Mnemonic mnemonic) const { return formats_[static_cast<size_t>(mnemonic)]; }
  /// Null if there is no such instruction.
  const InstructionFormat *findNamed(std::string_view name) const;
  const InstructionFormat *findEncoded(uint32_t word) const;

  /// Fields that are left out are zero. Each value must fit, so that of a field which the instruction lacks is zero.
  uint32_t encode(Mnemonic mnemonic, std::initializer_list<FieldValue> values = {}) const;

private:
  /// In the order of their mnemonics.
  std::vector<InstructionFormat> formats_;
  uint32_t opcodeMask_;
};

struct InstructionSet {
  InstructionTable table;
  /// As "MVMUL addressMode=1 dst=8", or ".tensix 0x..." if the table cannot account for the word.
  std::string (*disassemble)(uint32_t word);

  /// How a word stands among a core's own instructions.
  uint32_t (*toRiscvStream)(uint32_t word);
  uint32_t (*fromRiscvStream)(uint32_t bits);
  bool (*isTensixInRiscvStream)(uint32_t bits);
  /// Where a core stores a word that it has computed; and, within a NoC slot, the word that starts a request.
  uint32_t pushAddress, nocGoOffset;

  /// Bits of STALLWAIT's `block`: whose instructions wait.
  struct {
    uint32_t sync, config, matrix, vector;
  } block;
  /// Bits of its `condition`: the units that they wait for.
  struct {
    uint32_t matrix, vector, packers;
  } untilIdle;

  /// Bits of a thread's configuration, which SETC16 writes.
  struct Setting {
    uint32_t word, shift, mask;
  };
  /// Has vector loads and stores use the three address modes whose steps through Dst follow.
  Setting vectorAddressModes;
  std::array<Setting, 3> dstSteps;
};

} // namespace tilewright
