#include "codegen/vector/Instruction.h"

#include "llvm/Support/MathExtras.h"

namespace tilewright::vector {
namespace {

using enum Opcode;
using wormhole::encode;
using wormhole::field;
using wormhole::place;

/// SFPLOADI's modes.
enum Immediate : uint8_t { Bf16 = 0, Fp16 = 1, Unsigned16 = 2, Signed16 = 4, LowerHalf = 10 };

/// The mode of SFPLOAD and SFPSTORE that moves 32 bits unchanged.
constexpr int kRawWords = 4;

} // namespace

int Instruction::address() const { return static_cast<int>(field<SFPLOAD, "dst">(word)); }
bool Instruction::loadsUpperHalf() const { return field<SFPLOADI, "mode">(word) == Bf16; }

Instruction simple(Opcode opcode, int vd, int vc, int mode, int immediate) {
  return {static_cast<uint32_t>(opcode) << 24 | place<SFPIADD, "immediate">(immediate & 0xFFF) |
          place<SFPIADD, "vc">(vc) | place<SFPIADD, "vd">(vd) | place<SFPIADD, "mode">(mode)};
}

Instruction nop() { return {encode(SFPNOP)}; }
Instruction move(int vd, int vc) { return simple(SFPMOV, vd, vc, 0); }
Instruction rotate(int vd, int vc) { return simple(SFPSHFT2, vd, vc, 3); }
Instruction addImmediate(int vd, int vc, int immediate) { return simple(SFPIADD, vd, vc, 5, immediate); }
Instruction shiftImmediate(int vd, int places) { return simple(SFPSHFT, vd, 0, 1, places); }
Instruction multiplyAdd(int vd, int va, int vb, int vc) { return {encode(SFPMAD, va, vb, vc, vd, 0)}; }
Instruction load(int vd, int address, Advance advance) { return {encode(SFPLOAD, vd, kRawWords, advance, address)}; }
Instruction store(int vd, int address) { return {encode(SFPSTORE, vd, kRawWords, Advance::Stay, address)}; }
Instruction enableAllLanes() { return simple(SFPENCC, 0, 0, 10, 3); }

Instruction advancing(Instruction access, Advance advance) {
  return {access.word | place<SFPLOAD, "addressMode">(static_cast<uint32_t>(advance))};
}

Instructions loadConstant(int vd, uint32_t bits) {
  auto half = [&](Immediate mode, uint32_t value) { return Instruction{encode(SFPLOADI, vd, mode, value & 0xFFFF)}; };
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
  return {{encode(SFPLOADI, vd, Bf16, 0), scalar}, {encode(SFPLOADI, vd, LowerHalf, 0), scalar}};
}

std::optional<Instruction> withTest(Instruction arithmetic, Instruction test) {
  constexpr uint32_t kIsNegative = 0, kIsNotNegative = 4, kSumKeepsFlags = 4, kExponentSetsFlags = 2, kInvertsFlags = 8;
  uint32_t mode = field<SFPSETCC, "mode">(test.word), inversion = mode == kIsNegative ? 0 : kInvertsFlags;
  if (mode != kIsNegative && mode != kIsNotNegative)
    return std::nullopt;
  if (arithmetic.opcode() == SFPIADD && arithmetic.word & kSumKeepsFlags)
    return Instruction{(arithmetic.word & ~kSumKeepsFlags) | inversion};
  if (arithmetic.opcode() == SFPEXEXP && field<SFPEXEXP, "mode">(arithmetic.word) == 0)
    return Instruction{arithmetic.word | kExponentSetsFlags | inversion};
  return std::nullopt;
}

Effects effectsOf(Instruction instruction) {
  uint32_t word = instruction.word, mode = field<SFPMAD, "mode">(word);
  uint32_t vd = 1U << field<SFPMAD, "vd">(word), vc = 1U << field<SFPMAD, "vc">(word);
  uint32_t moved = 1U << field<SFPLOAD, "vd">(word);
  auto masked = [](uint32_t reads, uint32_t writes) { return Effects{reads | kLaneFlags, writes}; };
  switch (instruction.opcode()) {
  case SFPNOP:
    return {};
  case SFPLOAD:
    return masked(0, moved);
  case SFPLOADI:
    return masked(field<SFPLOADI, "mode">(word) > Signed16 ? moved : 0, moved);
  case SFPSTORE:
    return masked(moved, 0);
  case SFPMAD:
    return masked(1U << field<SFPMAD, "va">(word) | 1U << field<SFPMAD, "vb">(word) | vc, vd);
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
    return masked(vd | vc, (vd | vc) & ((1U << kRegisters) - 1));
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
