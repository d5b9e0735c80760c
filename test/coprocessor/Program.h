#pragma once

#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/Wormhole.h"

#include <initializer_list>
#include <vector>

namespace tilewright::test {

using namespace wormhole;
using enum Opcode;
using Words = std::vector<uint32_t>;

/// The part of L1 that a program starts with, and whose final state is its result.
inline constexpr uint32_t kData = 0x80000;
inline constexpr uint32_t kAllUnitsIdle =
    until::kUnpackersIdle | until::kPackersIdle | until::kMatrixIdle | until::kVectorIdle;

/// What core T0 does, step by step, and the data that it works on.
struct Program {
  struct Step {
    enum Kind : uint8_t { Push, WriteMopConfig, SaveRegister } kind;
    /// Push: the word. WriteMopConfig: the value and its index. SaveRegister: the L1 address and the register.
    uint32_t value, index;
  };
  std::vector<Step> steps;
  Words data;

  /// Takes one value for each of the instruction's fields.
  template <typename... Values>
  void push(Opcode opcode, Values... values) {
    pushWord(word(opcode, {static_cast<uint32_t>(values)...}));
  }
  static uint32_t word(Opcode opcode, std::initializer_list<uint32_t> values = {});
  void pushWord(uint32_t word) { steps.push_back({Step::Push, word}); }
  void waitForAll() { push(STALLWAIT, block::kAll, kAllUnitsIdle); }
  void setRegister(uint32_t index, uint32_t value);
  /// Waits for all units, and writes a whole word.
  void configure(Field field, uint32_t bits);
  void configureThread(Field field, uint32_t bits) { push(SETC16, field.word, bits); }

  /// Each returns an L1 address.
  uint32_t addInput(const Words &words);
  uint32_t addOutput(uint32_t bytes) { return addInput(Words(bytes / 4, 0xA5A5A5A5)); }

  /// Sets the counters, the lane flags and the configuration that the functions below need.
  void boot();
  void setFormats(DataFormat srcA, DataFormat srcB, uint32_t otherBits);
  /// Readies an unpacker for a tile of 1024 values.
  void configureUnpacker(uint32_t unpacker, uint32_t address, DataFormat input, DataFormat output,
                         uint32_t otherBits = 0);
  void unpack(uint32_t unpacker, bool handOver = true);
  /// Fills a bank, and hands it over.
  void loadSource(uint32_t unpacker, const Words &tile, DataFormat input, DataFormat output);
  /// Fills the first 64 rows of 32-bit Dst.
  void loadDst(const Words &values);
  /// Readies the packers for one face each, `stride` bytes apart.
  void configurePackers(uint32_t address, uint32_t stride, DataFormat input, DataFormat output, uint32_t readBits);
  void pack() { push(PACR, 0, 0, 15, 0, 0, 0, 1); }
  /// Adds the first 64 rows of 32-bit Dst to the result, and returns where.
  uint32_t saveDst();
};

} // namespace tilewright::test
