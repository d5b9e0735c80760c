#pragma once

// What the unpack, math and pack threads share: issuing instructions, waiting, and configuration.

#include "codegen/device/Kernel.h"
#include "tilewright/chip/Instructions.h"

namespace tilewright::device {

using enum Opcode;

inline constexpr uint32_t kSlotRows = kFaces * kFaceSide;
/// The MVMULs in one fidelity phase of a tile product.
inline constexpr uint32_t kPhaseSteps = 16;
/// The odd phases take bits of the right operand that bfp4 lacks.
constexpr uint32_t passesOf(uint32_t phases, Format right) { return right == Format::BFP4 ? (phases + 1) / 2 : phases; }
/// The unpackers and packers count L1 addresses in these units, and skip one for a header.
inline constexpr uint32_t kAddressUnit = 16;
constexpr uint32_t headerOf(uint32_t address) { return address / kAddressUnit - 1; }

/// Masks that each name one semaphore.
enum Semaphore : uint32_t {
  /// The sections of Dst that the math thread has committed and the pack thread has not released.
  kSectionsFull = 1 << 0,
  /// For a tile that is unpacked straight into Dst: the math thread offers the slot, and gets it back loaded.
  kSlotOffered = 1 << 1,
  kSlotLoaded = 1 << 2,
};

template <uint32_t Word>
[[gnu::always_inline]] inline void issueConstant() {
  asm volatile(".word %0" : : "i"(toRiscvStream(Word)) : "memory");
}

/// Takes the instruction's fields in the order of chip/InstructionTable.h.
template <Opcode Op, auto... Fields>
[[gnu::always_inline]] inline void issue() {
  issueConstant<encode(Op, Fields...)>();
}

/// A word that turns out constant once a routine is inlined into a kernel goes into the instruction stream after all.
INLINE_ROUTINE void issueWord(uint32_t word) {
  if (__builtin_constant_p(word))
    asm volatile(".word %0" : : "i"(toRiscvStream(word)) : "memory");
  else
    wordAt(mmio::kPushInstruction) = word;
}

/// Issues an instruction with one field, zero among `Fields`, that is known only at run time.
template <Opcode Op, FieldName Name, auto... Fields>
[[gnu::always_inline]] inline void issueWith(uint32_t value) {
  constexpr uint32_t kConstantPart = encode(Op, Fields...);
  issueWord(kConstantPart + place<Op, Name>(value));
}

/// Every wait holds back all that follows, so a later wait cannot replace it.
template <uint32_t Conditions>
[[gnu::always_inline]] inline void stall() {
  issue<STALLWAIT, block::kAll, Conditions>();
}

template <Semaphore Which, uint32_t Condition>
[[gnu::always_inline]] inline void stallWhile() {
  issue<SEMWAIT, block::kAll, Which, Condition>();
}

template <Semaphore Which>
[[gnu::always_inline]] inline void take() {
  stallWhile<Which, kWhileZero>();
  issue<SEMGET, Which>();
}

/// The core waits until the coprocessor has finished all that this thread has issued.
inline void awaitThreadIdle() { storeAndWait(wordAt(mmio::kThreadIdle), 0); }

/// For set-up, while the thread is idle; awaitConfigStored must follow.
inline void storeConfig(Field field, uint32_t word) { wordAt(mmio::kConfig + 4 * field.word) = word; }

/// Stores to the configuration take effect in order, so it is enough to store and load back one word that is always 0.
inline void awaitConfigStored() { storeAndWait(wordAt(mmio::kConfig + 4 * config::kSrcAOverride.word), 0); }

/// One of the scalar unit's registers.
template <uint32_t Register>
[[gnu::always_inline]] inline void setRegister(uint32_t value) {
  issueWith<SETDMAREG, "value", 0, 0, 2 * Register>(value & 0xFFFF);
  issueWith<SETDMAREG, "value", 0, 0, 2 * Register + 1>(value >> 16);
}

/// Writes a whole configuration word in order with the thread's instructions, once its `Users` are idle. The next
/// instruction must not be one of theirs.
template <Field Word, uint32_t Users, uint32_t Register = 0>
[[gnu::always_inline]] inline void writeConfigFromRegister() {
  stall<Users | until::kScalarIdle>();
  issue<WRCFG, Register, 0, Word.word>();
}

template <Field Word, uint32_t Users>
[[gnu::always_inline]] inline void writeConfig(uint32_t value) {
  setRegister<0>(value);
  writeConfigFromRegister<Word, Users>();
}

/// Sets a tally once the thread's `Users` are idle.
template <uint32_t Users>
[[gnu::always_inline]] inline void tallyAfter(uint32_t tally, uint32_t count) {
  setRegister<0>(count << kBitsAboveTally >> kBitsAboveTally);
  stall<Users | until::kScalarIdle>();
  issueWith<STOREREG, "address", 0, 0>((tally - mmio::kPrivateRam) / 4);
}

/// A watched core does not run ahead, so that the host sees where its thread is stuck.
inline void showWhenIdle(volatile uint32_t &copy, uint32_t count) {
  awaitThreadIdle();
  copy = count;
}

template <Follower Thread, uint32_t Users>
[[gnu::always_inline]] inline void endAfter() {
  if (kIsWatched || own().isProfiled) [[unlikely]] {
    awaitThreadIdle();
    markThreadEnd(1 + Thread);
  }
  tallyAfter<Users>(endedTally(Thread), own().kernels);
}

/// Changes a field that lies within one byte. Its users must be idle.
template <Field Bits>
[[gnu::always_inline]] inline void changeConfig(uint32_t value) {
  constexpr uint32_t kByte = Bits.shift / 8;
  constexpr auto kOp = static_cast<Opcode>(static_cast<uint32_t>(RMWCIB0) + kByte);
  issueWith<kOp, "data", (Bits.mask() >> 8 * kByte), 0, Bits.word>(value << Bits.shift % 8);
}

template <Field Word, uint32_t Value>
[[gnu::always_inline]] inline void setThreadConfig() {
  issue<SETC16, Word.word, Value>();
}

/// Sets the row of Dst from which this thread's matrix and vector instructions count.
inline void aimAt(uint32_t row) { issueWith<SETC16, "value", thread_config::kDstOffset.word, 0>(row); }

template <uint32_t Index, uint32_t SrcA = 0, uint32_t SrcB = 0, uint32_t Bias = 0>
[[gnu::always_inline]] inline void setAddressMode() {
  constexpr thread_config::AddressMode kMode{Index};
  setThreadConfig<kMode.srcA().increment, kMode.srcA().increment(SrcA) | kMode.srcB().increment(SrcB)>();
  setThreadConfig<kMode.fidelityIncrement(), 0>();
  setThreadConfig<kMode.biasIncrement(), Bias>();
}

/// SETRWC's masks.
enum Banks : uint32_t { kNoBank, kBankA, kBankB, kBothBanks };

/// A free bank of SrcB always holds zeros, which windows take for their padding.
template <Banks Released>
[[gnu::always_inline]] inline void releaseAndRewind() {
  constexpr uint32_t kAllCounters = 15;
  if constexpr ((Released & kBankB) != 0)
    issue<ZEROSRC, 0, /*matrixBank=*/1, 0, kBankB>();
  issue<SETRWC, Released, 0, 0, 0, 0, kAllCounters>();
}

/// What the vector unit's code expects of the thread that runs it.
inline void setUpVectorModes() {
  setThreadConfig<thread_config::kUpperAddressModes, 0>();
  setAddressMode<4>();
  setAddressMode<5>();
  setAddressMode<6>();
  setAddressMode<7>();
  releaseAndRewind<kNoBank>();
}

/// Zeroes the address counters of some units, and has them move `Values` at a time.
template <uint32_t Units, uint32_t Values>
[[gnu::always_inline]] inline void resetAddressCounters() {
  constexpr uint32_t kAllFour = 15;
  issue<SETADCXY, Units, 0, 0, 0, 0, kAllFour>();
  issue<SETADCZW, Units, 0, 0, 0, 0, kAllFour>();
  issue<SETADCXX, Units, Values - 1, 0>();
}

/// The word that the three threads share. Calling SrcA tf32 changes no product of narrower values, and makes the moves
/// to Dst write all 32 bits.
inline void setUpFormats() {
  storeConfig(config::kSrcAOverride, 0);
  storeConfig(config::kSrcAFormat, config::kSrcAFormat(DataFormat::Tf32) | config::kSrcBFormat(DataFormat::Tf32) |
                                       config::kMatrixFp32(1) | config::kVectorFp32(1));
  storeConfig(config::kReluMode, 0);
}

} // namespace tilewright::device
