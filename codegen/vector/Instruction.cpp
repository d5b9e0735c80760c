#include "codegen/vector/Instruction.h"

#include "llvm/Support/MathExtras.h"

namespace tilewright::vector {
namespace {

using enum Mnemonic;

/// SFPLOADI's modes.
enum Immediate : uint8_t { Bf16 = 0, Fp16 = 1, Unsigned16 = 2, Signed16 = 4, LowerHalf = 10 };

/// The mode of SFPLOAD and SFPSTORE that moves 32 bits unchanged.
constexpr int kRawWords = 4;

Instruction access(Mnemonic mnemonic, int vd, int address) {
  Instruction instruction = simple(mnemonic, vd, 0, kRawWords);
  instruction.address = address;
  return instruction;
}

Instruction loadImmediate(int vd, Immediate mode, uint32_t value, mlir::Value scalar = nullptr) {
  Instruction instruction = simple(SFPLOADI, vd, 0, mode);
  instruction.immediate = value & 0xFFFF;
  instruction.scalar = scalar;
  return instruction;
}

} // namespace

bool Instruction::loadsUpperHalf() const { return mode == Bf16; }

Instruction Instruction::decode(const InstructionTable &table, uint32_t word) {
  const InstructionFormat *format = table.findEncoded(word);
  if (!format || format->mnemonic == Other)
    return {.mnemonic = Other, .otherBits = word};
  auto small = [&](std::string_view field) { return static_cast<uint8_t>(format->read(word, field)); };
  auto large = [&](std::string_view field) { return static_cast<uint16_t>(format->read(word, field)); };
  Instruction instruction{format->mnemonic, static_cast<Advance>(small("addressMode")),
                          small("vd"),      small("va"),
                          small("vb"),      small("vc"),
                          small("mode"),    large("immediate"),
                          large("dst")};
  instruction.otherBits = word ^ instruction.encode(table);
  return instruction;
}

uint32_t Instruction::encode(const InstructionTable &table) const {
  if (mnemonic == Other)
    return otherBits;
  return otherBits | table.encode(mnemonic, {{"addressMode", static_cast<uint32_t>(advance)},
                                             {"vd", vd},
                                             {"va", va},
                                             {"vb", vb},
                                             {"vc", vc},
                                             {"mode", mode},
                                             {"immediate", immediate},
                                             {"dst", address}});
}

Instruction simple(Mnemonic mnemonic, int vd, int vc, int mode, int immediate) {
  return {.mnemonic = mnemonic,
          .vd = static_cast<uint8_t>(vd),
          .vc = static_cast<uint8_t>(vc),
          .mode = static_cast<uint8_t>(mode),
          .immediate = static_cast<uint16_t>(immediate & 0xFFF)};
}

Instruction nop() { return {SFPNOP}; }
Instruction move(int vd, int vc) { return simple(SFPMOV, vd, vc, 0); }
Instruction rotate(int vd, int vc) { return simple(SFPSHFT2, vd, vc, 3); }
Instruction addImmediate(int vd, int vc, int immediate) { return simple(SFPIADD, vd, vc, 5, immediate); }
Instruction shiftImmediate(int vd, int places) { return simple(SFPSHFT, vd, 0, 1, places); }
Instruction load(int vd, int address, Advance advance) { return advancing(access(SFPLOAD, vd, address), advance); }
Instruction store(int vd, int address) { return access(SFPSTORE, vd, address); }
Instruction enableAllLanes() { return simple(SFPENCC, 0, 0, 10, 3); }

Instruction multiplyAdd(int vd, int va, int vb, int vc) {
  Instruction instruction = simple(SFPMAD, vd, vc, 0);
  instruction.va = va;
  instruction.vb = vb;
  return instruction;
}

Instruction withBFloat16(Mnemonic mnemonic, int vd, uint32_t bits) {
  Instruction instruction = simple(mnemonic, vd, 0, 0);
  instruction.immediate = bits >> 16;
  return instruction;
}

Instruction advancing(Instruction access, Advance advance) {
  access.advance = advance;
  return access;
}

Instructions loadConstant(int vd, uint32_t bits) {
  auto half = [&](Immediate mode, uint32_t value) { return loadImmediate(vd, mode, value); };
  if ((bits & 0xFFFF) == 0)
    return {half(Bf16, bits >> 16)};
  if (llvm::isUInt<16>(bits))
    return {half(Unsigned16, bits)};
  if (llvm::isInt<16>(static_cast<int32_t>(bits)))
    return {half(Signed16, bits)};
  uint32_t exponent = (bits >> 23 & 0xFF) - 112;
  if ((bits & 0x1FFF) == 0 && exponent >= 1 && exponent <= 30)
    return {half(Fp16, bits >> 31 << 15 | exponent << 10 | (bits >> 13 & 0x3FF))};
  return {half(Bf16, bits >> 16), half(LowerHalf, bits)};
}

Instructions loadScalar(int vd, mlir::Value scalar) {
  return {loadImmediate(vd, Bf16, 0, scalar), loadImmediate(vd, LowerHalf, 0, scalar)};
}

std::optional<Instruction> withTest(Instruction arithmetic, Instruction test) {
  constexpr uint32_t kIsNegative = 0, kIsNotNegative = 4, kSumKeepsFlags = 4, kExponentSetsFlags = 2, kInvertsFlags = 8;
  uint32_t mode = test.mode, inversion = mode == kIsNegative ? 0 : kInvertsFlags;
  if (mode != kIsNegative && mode != kIsNotNegative)
    return std::nullopt;
  if (arithmetic.mnemonic == SFPIADD && arithmetic.mode & kSumKeepsFlags)
    arithmetic.mode = (arithmetic.mode & ~kSumKeepsFlags) | inversion;
  else if (arithmetic.mnemonic == SFPEXEXP && arithmetic.mode == 0)
    arithmetic.mode = kExponentSetsFlags | inversion;
  else
    return std::nullopt;
  return arithmetic;
}

Effects effectsOf(Instruction instruction) {
  uint32_t mode = instruction.mode, vd = 1U << instruction.vd, vc = 1U << instruction.vc;
  auto masked = [](uint32_t reads, uint32_t writes) { return Effects{reads | kLaneFlags, writes}; };
  switch (instruction.mnemonic) {
  case SFPNOP:
    return {};
  case SFPLOAD:
    return masked(0, vd);
  case SFPLOADI:
    return masked(mode > Signed16 ? vd : 0, vd);
  case SFPSTORE:
    return masked(vd, 0);
  case SFPMAD:
  case SFPADD:
  case SFPMUL:
    return masked(1U << instruction.va | 1U << instruction.vb | vc, vd);
  case SFPMULI:
  case SFPADDI:
    return masked(vd, vd);
  case SFPSHFT:
    return masked(mode & 1 ? vd : vd | vc, vd);
  case SFPIADD:
    return masked(mode & 1 ? vc : vd | vc, mode == 4 || mode == 5 || mode == 6 ? vd : vd | kLaneFlags);
  case SFPEXEXP:
    return masked(vc, mode > 1 ? vd | kLaneFlags : vd);
  case SFPSETEXP:
  case SFPSETMAN:
  case SFPSETSGN:
    return masked(mode & 1 ? vc : vd | vc, vd);
  case SFPAND:
  case SFPOR:
  case SFPXOR:
    return masked(vd | vc, vd);
  case SFPMOV:
  case SFPNOT:
  case SFPABS:
  case SFPLZ:
  case SFPEXMAN:
  case SFPCAST:
  case SFP_STOCH_RND:
  case SFPSHFT2:
    return masked(vc, vd);
  case SFPSWAP:
    return masked(vd | vc, (vd | vc) & ((1U << kGeneralRegisters) - 1));
  case SFPSETCC:
    return masked(vc, kLaneFlags);
  case SFPENCC:
    return {0, kLaneFlags};
  default:
    // Nothing moves past SFPTRANSP, SFPCONFIG or an instruction that we do not select.
    return {~0U, ~0U};
  }
}

} // namespace tilewright::vector
