#pragma once

// RV32IM instruction words, for the few places that write code without a compiler.

#include <cstdint>

namespace tilewright::simulator::rv32 {

/// Bits 2 to 6 of an instruction.
enum Major : uint32_t {
  Load = 0x00,
  Fence = 0x03,
  Immediate = 0x04,
  AddUpperToPc = 0x05,
  Store = 0x08,
  Register = 0x0C,
  LoadUpper = 0x0D,
  Branch = 0x18,
  JumpRegister = 0x19,
  Jump = 0x1B,
};

/// Bits 25 to 31 of a Register instruction.
inline constexpr uint32_t kAlternate = 0x20, kMultiplyOrDivide = 1;

constexpr uint32_t typeR(Major major, uint32_t function, uint32_t variant, uint32_t to, uint32_t left, uint32_t right) {
  return 3 | major << 2 | to << 7 | function << 12 | left << 15 | right << 20 | variant << 25;
}
constexpr uint32_t typeI(Major major, uint32_t function, uint32_t to, uint32_t from, uint32_t immediate) {
  return typeR(major, function, 0, to, from, 0) | immediate << 20;
}
constexpr uint32_t typeU(Major major, uint32_t to, uint32_t value) {
  return typeI(major, 0, to, 0, 0) | (value & ~0xFFFU);
}

constexpr uint32_t store(uint32_t function, uint32_t value, uint32_t base, uint32_t offset) {
  return typeR(Store, function, offset >> 5, offset & 31, base, value);
}
constexpr uint32_t branch(uint32_t function, uint32_t left, uint32_t right, uint32_t offset) {
  return typeR(Branch, function, (offset >> 5 & 63) | (offset >> 12 & 1) << 6, (offset & 30) | (offset >> 11 & 1), left,
               right);
}
constexpr uint32_t jump(uint32_t link, uint32_t offset) {
  return typeU(Jump, link, (offset & 0xFF000) | (offset & 0x800) << 9 | (offset & 0x7FE) << 20 | offset >> 20 << 31);
}

constexpr uint32_t lui(uint32_t to, uint32_t value) { return typeU(LoadUpper, to, value); }
constexpr uint32_t lw(uint32_t to, uint32_t base, uint32_t offset) { return typeI(Load, 2, to, base, offset); }
constexpr uint32_t beq(uint32_t left, uint32_t right, uint32_t offset) { return branch(0, left, right, offset); }
constexpr uint32_t jalr(uint32_t link, uint32_t base, uint32_t offset) {
  return typeI(JumpRegister, 0, link, base, offset);
}

} // namespace tilewright::simulator::rv32
