#pragma once

// What the files of the vector unit share: work on all lanes of a register.

#include "simulator/coprocessor/VectorUnit.h"

namespace tilewright::simulator::coprocessor {

using wormhole::kVectorLanes;
using wormhole::kWritableVectorRegisters;

inline constexpr uint32_t kAllLanes = ~0U, kLanesPerRow = 8, kLaneRows = 4;

/// The modes of SFPLOAD and SFPSTORE.
enum Transfer : uint8_t {
  kLikeSrcB,
  kFp16,
  kBf16,
  kFp32,
  kInt32,
  kInt8,
  kUint16,
  kHigh16,
  kInt16,
  kLow16,
  kInt32AllLanes,
  kZero,
  kInt32Complement,
  kInt8Complement,
  kLow16Only,
  kHigh16Only
};

/// The even columns that a row of lanes covers.
inline uint32_t columnsOf(uint32_t lanes, uint32_t row) {
  uint32_t columns = lanes >> row * kLanesPerRow & 0xFF;
  columns = (columns | columns << 4) & 0x0F0F;
  columns = (columns | columns << 2) & 0x3333;
  return (columns | columns << 1) & 0x5555;
}

template <typename Function>
constexpr Lanes generate(Function function) {
  Lanes lanes;
  for (uint32_t lane = 0; lane < kVectorLanes; ++lane)
    lanes[lane] = function(lane);
  return lanes;
}

/// Looking these up vectorises on any host, which shifting by the lane's number does not.
inline constexpr Lanes kLaneBits = generate([](uint32_t lane) { return 1U << lane; });

inline Lanes splat(uint32_t value) {
  return generate([=](uint32_t) { return value; });
}

template <typename Function, typename... Operands>
Lanes map(Function function, const Operands &...operands) {
  return generate([&](uint32_t lane) { return function(operands[lane]...); });
}

template <typename Predicate, typename... Operands>
uint32_t lanesWhere(Predicate predicate, const Operands &...operands) {
  uint32_t mask = 0;
  for (uint32_t lane = 0; lane < kVectorLanes; ++lane)
    mask |= predicate(operands[lane]...) ? kLaneBits[lane] : 0;
  return mask;
}

inline uint32_t negativeLanes(const Lanes &values) {
  return lanesWhere([](uint32_t value) { return value & kSign; }, values);
}

inline uint32_t nonzeroLanes(const Lanes &values) {
  return lanesWhere([](uint32_t value) { return value != 0; }, values);
}

constexpr uint32_t merge(uint32_t mask, uint32_t inside, uint32_t outside) {
  return (inside & mask) | (outside & ~mask);
}

inline Lanes select(uint32_t lanes, const Lanes &inside, const Lanes &outside) {
  return map([=](uint32_t bit, uint32_t yes, uint32_t no) { return lanes & bit ? yes : no; }, kLaneBits, inside,
             outside);
}

inline const Lanes &VectorUnit::read(uint32_t index) {
  if (previous_.unreadable >> index & 1) [[unlikely]] {
    previous_.unreadable = 0;
    backend_.brokenRule(
        "reads a register that the instruction before it has not written yet; put an SFPNOP between them");
  }
  return registers_[index];
}

inline void VectorUnit::write(uint32_t index, const Lanes &values, uint32_t lanes) {
  if (index >= kWritableVectorRegisters && index != kMacroRegister)
    return;
  if (runsScheduled_) [[unlikely]]
    lateWrites_.push_back({registers_[index], index, lanes, 0});
  if (previous_.unwritable >> index & 1) [[unlikely]]
    backend_.brokenRule("writes a register that the SFPSHFT2 before it is still moving; put an SFPNOP between them");
  if (lanes == kAllLanes)
    registers_[index] = values;
  else
    registers_[index] = select(lanes, values, registers_[index]);
}

} // namespace tilewright::simulator::coprocessor
