#pragma once

// Encoding and decoding of Tensix instructions. Freestanding, because firmware includes it too.

#include "tilewright/chip/InstructionTable.h"

#include <stddef.h>
#include <stdint.h>

namespace tilewright::wormhole {

enum class Opcode : uint8_t {
#define TILEWRIGHT_ENTRY(name, opcode, ...) name = (opcode),
  TILEWRIGHT_TENSIX_INSTRUCTIONS(TILEWRIGHT_ENTRY)
#undef TILEWRIGHT_ENTRY
};

constexpr bool sameName(const char *left, const char *right) {
  for (; *left && *left == *right; ++left)
    ++right;
  return *left == *right;
}

struct InstructionField {
  const char *name = nullptr;
  uint8_t shift = 0;
  uint8_t width = 0;

  constexpr uint32_t limit() const { return (1u << width) - 1; }
  constexpr uint32_t extract(uint32_t word) const { return word >> shift & limit(); }
};

/// One row of the table, and a range of its fields.
struct InstructionInfo {
  const char *name;
  Opcode opcode;
  InstructionField fields[16];

  constexpr size_t size() const {
    size_t count = 0;
    while (count < sizeof(fields) / sizeof(fields[0]) && fields[count].name)
      ++count;
    return count;
  }
  constexpr const InstructionField *begin() const { return fields; }
  constexpr const InstructionField *end() const { return fields + size(); }

  /// Null if there is no such field.
  constexpr const InstructionField *findField(const char *fieldName) const {
    for (const InstructionField &field : *this)
      if (sameName(field.name, fieldName))
        return &field;
    return nullptr;
  }
};

inline constexpr InstructionInfo kInstructions[] = {
#define TILEWRIGHT_ENTRY(name, opcode, ...) {#name, Opcode::name, {__VA_ARGS__}},
    TILEWRIGHT_TENSIX_INSTRUCTIONS(TILEWRIGHT_ENTRY)
#undef TILEWRIGHT_ENTRY
};

constexpr Opcode opcodeOf(uint32_t word) { return static_cast<Opcode>(word >> 24); }

/// Null if the table has no such instruction.
constexpr const InstructionInfo *findInstruction(Opcode opcode) {
  for (const InstructionInfo &info : kInstructions)
    if (info.opcode == opcode)
      return &info;
  return nullptr;
}

constexpr const InstructionInfo *findInstruction(const char *name) {
  for (const InstructionInfo &info : kInstructions)
    if (sameName(info.name, name))
      return &info;
  return nullptr;
}

/// An assert that needs no C library, and is a compile error in a constant expression.
constexpr void requireEncodable(bool holds) {
  if (!holds)
    __builtin_trap();
}

/// Takes one value for each field, in table order. Each must fit: mask negative immediates first.
constexpr uint32_t encodeFields(Opcode opcode, const uint32_t *values, size_t count) {
  const InstructionInfo &info = *findInstruction(opcode);
  requireEncodable(count == info.size());
  uint32_t word = static_cast<uint32_t>(opcode) << 24;
  for (const InstructionField &field : info) {
    requireEncodable(*values <= field.limit());
    word |= *values++ << field.shift;
  }
  return word;
}

/// encode(Opcode::MVMUL, {0, 0, 1, 8})
template <size_t Count>
constexpr uint32_t encode(Opcode opcode, const uint32_t (&values)[Count]) {
  return encodeFields(opcode, values, Count);
}

/// encode(Opcode::MVMUL, 0, 0, 1, 8), for integers and enumerations of any type.
template <typename... Values>
constexpr uint32_t encode(Opcode opcode, Values... values) {
  const uint32_t all[] = {static_cast<uint32_t>(values)..., 0};
  return encodeFields(opcode, all, sizeof...(values));
}

/// A field's name as a template argument.
template <size_t Size>
struct FieldName {
  char text[Size] = {};
  constexpr FieldName(const char (&name)[Size]) {
    for (size_t i = 0; i < Size; ++i)
      text[i] = name[i];
  }
};

template <Opcode Op, FieldName Name>
inline constexpr InstructionField kField = *findInstruction(Op)->findField(Name.text);

/// field<Opcode::MVMUL, "dst">(word) costs a shift and a mask.
template <Opcode Op, FieldName Name>
constexpr uint32_t field(uint32_t word) {
  constexpr InstructionField kFound = kField<Op, Name>;
  return word >> kFound.shift & ((1u << kFound.width) - 1);
}

/// A value in its field's place, unchecked: firmware ORs run-time values into a constant word with this.
template <Opcode Op, FieldName Name>
constexpr uint32_t place(uint32_t value) {
  constexpr uint32_t kShift = kField<Op, Name>.shift;
  return value << kShift;
}

// A Tensix word stands in RISC-V code rotated left by two (BabyRISCV/PushTensixInstruction.md).
constexpr uint32_t toRiscvStream(uint32_t word) { return word << 2 | word >> 30; }
constexpr uint32_t fromRiscvStream(uint32_t bits) { return bits >> 2 | bits << 30; }
constexpr bool isTensixInRiscvStream(uint32_t bits) { return (bits & 3) != 3; }

/// The `block` field of STALLWAIT and SEMWAIT: whose instructions wait.
namespace block {
inline constexpr uint32_t kDataMovement = 1 << 0;
inline constexpr uint32_t kSync = 1 << 1;
inline constexpr uint32_t kPack = 1 << 2;
inline constexpr uint32_t kUnpack = 1 << 3;
inline constexpr uint32_t kMover = 1 << 4;
inline constexpr uint32_t kScalar = 1 << 5;
inline constexpr uint32_t kMatrix = 1 << 6;
inline constexpr uint32_t kConfig = 1 << 7;
inline constexpr uint32_t kVector = 1 << 8;
inline constexpr uint32_t kAll = 0x1FF;
} // namespace block

/// The `condition` field of STALLWAIT: what they wait for.
namespace until {
inline constexpr uint32_t kScalarIdle = 1 << 0;
inline constexpr uint32_t kUnpacker0Idle = 1 << 1;
inline constexpr uint32_t kUnpacker1Idle = 1 << 2;
inline constexpr uint32_t kUnpackersIdle = kUnpacker0Idle | kUnpacker1Idle;
inline constexpr uint32_t kPacker0Idle = 1 << 3;
inline constexpr uint32_t kPackersIdle = 15 << 3;
inline constexpr uint32_t kMatrixIdle = 1 << 7;
inline constexpr uint32_t kSrcAFree = 1 << 8;
inline constexpr uint32_t kSrcBFree = 1 << 9;
inline constexpr uint32_t kSrcAValid = 1 << 10;
inline constexpr uint32_t kSrcBValid = 1 << 11;
inline constexpr uint32_t kMoverIdle = 1 << 12;
inline constexpr uint32_t kConfigStored = 1 << 13;
inline constexpr uint32_t kVectorIdle = 1 << 14;
} // namespace until

/// The `condition` field of SEMWAIT.
inline constexpr uint32_t kWhileZero = 1;
inline constexpr uint32_t kWhileFull = 2;

/// The `units` field of the instructions that set address counters.
namespace counters {
inline constexpr uint32_t kUnpacker0 = 1;
inline constexpr uint32_t kUnpacker1 = 2;
inline constexpr uint32_t kPackers = 4;
} // namespace counters

} // namespace tilewright::wormhole
