#pragma once

// The math thread's work on the matrix unit. Between operations its counters are zero and its Dst offset is the start
// of the section, which the vector unit's code relies on. Its core caches only 128 instructions but fetches ahead, so
// straight code in a kernel is faster than a call.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

/// The address modes, by how many rows they move SrcA and SrcB, which wrap at 64. None moves Dst.
enum AddressMode : uint32_t { kA16B8, kA48, kA16B24, kA16B8ThenUpper };
/// These count from mode 4, and end a phase of a tile product. Each step of the bias switches between the lower modes
/// and the upper ones. The vector unit's code sets the steps of mode 6 before it uses it, and leaves mode 7 alone.
enum UpperMode : uint32_t { kNextPhase = 2, kNextSlot };
template <UpperMode Mode>
inline constexpr thread_config::AddressMode kUpper{4 + Mode};

inline constexpr uint32_t kMathIdle = until::kMatrixIdle | until::kVectorIdle;
inline constexpr uint32_t kEightRows = 2;
inline constexpr uint32_t kPhases = 4;

ROUTINE void mathBegin(uint32_t dstSections, uint32_t /*fifos*/, uint32_t /*window*/) {
  awaitKernel(dstSections);
  issueWith<SEMINIT, "maximum", 0, 0, kSectionsFull>(dstSections);
}

ROUTINE void mathEnd() {
  awaitThreadIdle();
  followerEnd(kMathThread);
}

INLINE_ROUTINE void mathAcquire() {
  stallWhile<kSectionsFull, kWhileFull>();
  aimAt(own().section);
}

INLINE_ROUTINE void mathCommit() {
  stall<kMathIdle>();
  issue<SEMPOST, kSectionsFull>();
  nextSection();
}

/// The address mode walks through the faces twice: for their upper halves, then their lower ones.
template <uint32_t... Step>
[[gnu::always_inline]] inline void moveSrcA() {
  (issue<MOVA2D, 0, Step / kFaces * 8, kA16B8, kEightRows, Step % kFaces * kFaceSide + Step / kFaces * 8>(), ...);
}

template <uint32_t... Block>
[[gnu::always_inline]] inline void repeatRowsOfSrcB() {
  (issue<MOVB2D, 0, Block / 2 % 2 * kFaceSide, kA48, kEightRows, Block * 8>(), ...);
}

ROUTINE void loadFromSrcA(uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle>();
  aimAt(section + slot * kSlotRows);
  moveSrcA<0, 1, 2, 3, 4, 5, 6, 7>();
  releaseAndRewind<kBankA>();
  aimAt(section);
}

ROUTINE void loadRowFromSrcB(uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle>();
  aimAt(section + slot * kSlotRows);
  repeatRowsOfSrcB<0, 1, 2, 3, 4, 5, 6, 7>();
  releaseAndRewind<kBankB>();
  aimAt(section);
}

INLINE_ROUTINE void mathLoad(Format format, LoadMode mode, uint32_t slot) {
  if (isWide(format)) {
    stall<kMathIdle>();
    issue<SEMPOST, kSlotOffered>();
    take<kSlotLoaded>();
  } else if (mode == LoadMode::Row) {
    loadRowFromSrcB(slot);
  } else {
    loadFromSrcA(slot);
  }
}

/// Walks through the faces as moveSrcA does. ELWADD has no source offsets, so the counters must stand just right.
template <uint32_t Step>
[[gnu::always_inline]] inline void addRowToBlock() {
  constexpr uint32_t kOneRow = 2, kOnlyB = 2, kHalfFace = 8;
  issue<ELWADD, 0, /*accumulate=*/1, kOneRow, kA16B8, Step % kFaces * kFaceSide + Step / kFaces * kHalfFace>();
  if constexpr (Step % 2 == 0)
    issue<INCRWC, 0, 0, kHalfFace, 0>();
  else
    issue<SETRWC, 0, 0, 0, 0, 0, kOnlyB>();
  if constexpr (Step == kFaces - 1)
    issue<INCRWC, 0, 0, 0, kHalfFace>();
}

template <uint32_t... Block>
[[gnu::always_inline]] inline void addRowToBlocks() {
  (addRowToBlock<Block>(), ...);
}

ROUTINE void mathAddSum(uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle>();
  aimAt(section + slot * kSlotRows);
  addRowToBlocks<0, 1, 2, 3, 4, 5, 6, 7>();
  releaseAndRewind<kBothBanks>();
  aimAt(section);
}

/// The bank that does not hold the operand must hold zeros, as a free bank of SrcB does.
INLINE_ROUTINE void mathAdd(LoadMode mode, uint32_t slot) {
  if (mode == LoadMode::Row) {
    stall<until::kSrcAValid>();
    issue<ZEROSRC, 0, /*matrixBank=*/1, 0, kBankA>();
  }
  mathAddSum(slot);
}

/// Other slots must stay defined: the vector unit cannot store to a row that is marked as empty.
INLINE_ROUTINE void mathClear(uint32_t slot, uint32_t width) {
  // A block is 16 rows of 16-bit values, which hold 8 rows of 32-bit ones (Dst.md).
  constexpr uint32_t kBlockMode = 1, kBlockRows = 8;
  constexpr uint32_t kHalfMode = 2, kHalfRows = kDstRows32 / 2, kHalfSlots = kHalfRows / kSlotRows;
  uint32_t row = own().section + slot * kSlotRows, halves = slot % kHalfSlots == 0 ? width / kHalfSlots : 0;
  stall<until::kVectorIdle>();
#pragma unroll
  for (uint32_t half = 0; half < 2 && half < halves; ++half)
    issueWith<ZEROACC, "dst", 0, kHalfMode, 0, 0>(row / kHalfRows + half);
  // Every four steps of this address mode come full circle.
  constexpr uint32_t kClearBlock = encode(ZEROACC, 0, kBlockMode, kA48, 0);
  uint32_t word = kClearBlock + (row + halves * kHalfRows) / kBlockRows;
#pragma nounroll
  for (uint32_t left = width - halves * kHalfSlots; left != 0; --left)
#pragma unroll
    for (uint32_t block = 0; block < kSlotRows / kBlockRows; ++block)
      issueWord(word++);
}

template <uint32_t Row, AddressMode Mode>
[[gnu::always_inline]] inline void multiply() {
  issue<MVMUL, 0, 0, Mode, Row>();
}

/// One fidelity phase of a tile product, but for its last step. No block of Dst comes up again within five steps, which
/// would stall.
[[gnu::always_inline]] inline void beginAndRecordPhase() {
  issue<REPLAY, 0, kPhaseSteps - 1, /*execute=*/1, /*record=*/1>();
  multiply<0, kA16B8>();
  multiply<24, kA48>();
  multiply<8, kA16B24>();
  multiply<48, kA16B24>();
  multiply<40, kA16B24>();
  multiply<16, kA48>();
  multiply<0, kA16B8>();
  multiply<24, kA16B8>();
  multiply<32, kA16B8>();
  multiply<56, kA48>();
  multiply<40, kA16B24>();
  multiply<16, kA16B24>();
  multiply<8, kA16B24>();
  multiply<48, kA48>();
  multiply<32, kA16B8ThenUpper>();
}

template <UpperMode Mode>
[[gnu::always_inline]] inline void endPhase(uint32_t row) {
  issueWith<MVMUL, "dst", Mode == kNextSlot ? kBankA : kNoBank, 0, Mode, 0>(row);
}

template <uint32_t Slots>
[[gnu::always_inline]] inline void setSlotsOfBank() {
  constexpr thread_config::AddressMode kMode = kUpper<kNextSlot>;
  setThreadConfig<kMode.fidelityClear(), kMode.fidelityClear()(1) | kMode.dst().increment(Slots * kSlotRows)>();
}

/// Defined by each program: whether the matrix unit rests for half of the time, which halves its surges of current.
extern "C" const uint32_t kIsThrottled;

template <uint32_t Steps, uint32_t First = 0>
[[gnu::always_inline]] inline void beginPhaseWithRests() {
  constexpr uint32_t kBurst = 4;
  constexpr bool kIsLast = First + kBurst == Steps;
  issue<REPLAY, First, kIsLast ? kBurst - 1 : kBurst, 0, 0>();
#pragma unroll
  for (uint32_t rest = 0; rest < kBurst; ++rest)
    issue<NOP>();
  if constexpr (!kIsLast)
    beginPhaseWithRests<Steps, First + kBurst>();
}

template <uint32_t Steps>
[[gnu::always_inline]] inline void beginPhase() {
  kIsThrottled ? beginPhaseWithRests<Steps>() : issue<REPLAY, 0, Steps - 1, 0, 0>();
}

/// So many banks of SrcB, each times so many of SrcA. A phase ends at that row of Dst.
struct Products {
  uint32_t lefts, rights, lastRow;
};

template <uint32_t Steps>
[[gnu::always_inline]] inline void finishProducts(Products products, uint32_t phases) {
  for (uint32_t rights = products.rights;; beginPhase<Steps>()) {
#pragma unroll
    for (uint32_t phase = 1; phase < kPhases && phase < phases; ++phase) {
      endPhase<kNextPhase>(products.lastRow);
      beginPhase<Steps>();
    }
    endPhase<kNextSlot>(products.lastRow);
    if (--rights != 0)
      continue;
    releaseAndRewind<kBankB>();
    if (--products.lefts == 0)
      return;
    rights = products.rights;
  }
}

/// The first phase is recorded as it runs, since the vector unit's code may have overwritten the last recording.
template <uint32_t Steps, typename Record>
[[gnu::always_inline]] inline void multiplyInto(uint32_t slot, Products products, uint32_t phases, Format rightFormat,
                                                Record beginAndRecord) {
  constexpr Field kPhaseStep = kUpper<kNextPhase>.fidelityIncrement(), kBias = kUpper<kNextPhase>.biasIncrement();
  uint32_t passes = passesOf(phases, rightFormat);
  stall<until::kVectorIdle>();
  if (passes != 1) {
    issueWith<SETC16, "value", kPhaseStep.word, 0>(kPhaseStep(passes == phases ? 1 : 2));
    setThreadConfig<kBias, 1>();
  }
  if (slot != 0)
    aimAt(own().section + slot * kSlotRows);
  beginAndRecord();
  finishProducts<Steps>(products, passes);
  if (slot != 0)
    aimAt(own().section);
  if (passes != 1)
    setThreadConfig<kBias, 0>();
}

INLINE_ROUTINE void mathMatmul(uint32_t depth, uint32_t /*gap*/, uint32_t phases, Format rightFormat,
                               LoadMode /*rightMode*/, uint32_t slot, uint32_t width) {
  multiplyInto<kPhaseSteps>(slot, {depth, width, /*lastRow=*/56}, phases, rightFormat, [] { beginAndRecordPhase(); });
}

/// Dst powers up undefined, and the vector unit cannot define a row, as it stores half of one at a time.
inline void defineDst() {
#pragma nounroll
  for (uint32_t row = 0; row < kDstRows32; row += kSlotRows) {
    aimAt(row);
    moveSrcA<0, 1, 2, 3, 4, 5, 6, 7>();
  }
  releaseAndRewind<kBankA>();
  awaitThreadIdle();
  shared().isDstDefined = 1;
}

inline void setUpMath() {
  setThreadConfig<thread_config::kState, 0>();
  setThreadConfig<thread_config::kKeepSrcAValid, 0>();
  setThreadConfig<thread_config::kFidelityBase, 0>();
  setAddressMode<kA16B8, 16, 8>();
  setAddressMode<kA48, 48>();
  setAddressMode<kA16B24, 16, 24>();
  setAddressMode<kA16B8ThenUpper, 16, 8, /*Bias=*/1>();
  setUpVectorModes();
  constexpr thread_config::AddressMode kNext = kUpper<kNextPhase>, kLast = kUpper<kNextSlot>;
  setThreadConfig<kNext.srcA().clear, kNext.srcA().clear(1) | kNext.srcB().clear(1)>();
  setThreadConfig<kLast.srcA().clear, kLast.srcA().clear(1) | kLast.srcB().clear(1)>();
  setThreadConfig<kLast.biasIncrement(), 1>();
  setSlotsOfBank<1>();

  constexpr uint32_t kLaneConfig = 15, kFromImmediate = 1, kFlagsOnAndSet = 3, kBothFromImmediate = 10;
  issue<SFPENCC, kFlagsOnAndSet, 0, kBothFromImmediate>();
  issue<SFPCONFIG, 0, kLaneConfig, kFromImmediate>();
  issue<SEMINIT, 1, 0, kSectionsFull>();
  issue<SEMINIT, 1, 0, kSlotOffered>();
  issue<SEMINIT, 1, 0, kSlotLoaded>();
  stall<kMathIdle>();
  defineDst();
}

} // namespace tilewright::device
