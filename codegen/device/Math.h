#pragma once

// The math thread's work on the matrix unit. Between operations its counters are zero and its Dst offset is the start
// of the section, which the vector unit's code relies on.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

/// The address modes, by how many rows they move SrcA and SrcB, which wrap at 64. None moves Dst.
enum AddressMode : uint32_t { kA16B8, kA48, kA16B24, kA16B8NextPhase };

inline constexpr uint32_t kMathIdle = until::kMatrixIdle | until::kVectorIdle;
inline constexpr uint32_t kEightRows = 2;
inline constexpr uint32_t kPhaseSteps = 16;

ROUTINE void mathBegin(uint32_t dstSections, uint32_t /*fifos*/, uint32_t window) {
  followerBegin(dstSections, 0, window);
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
ROUTINE void mathClear(uint32_t slot, uint32_t width) {
  // A block is 16 rows of 16-bit values, which hold 8 rows of 32-bit ones (Dst.md).
  constexpr uint32_t kBlockMode = 1, kBlockRows = 8, kHalfMode = 2, kHalfRows = kDstRows32 / 2;
  uint32_t row = own().section + slot * kSlotRows;
  uint32_t end = row + width * kSlotRows;
  stall<until::kVectorIdle>();
#pragma nounroll
  for (; slot == 0 && end - row >= kHalfRows; row += kHalfRows)
    issueWith<ZEROACC, "dst", 0, kHalfMode, 0, 0>(row / kHalfRows);
#pragma nounroll
  for (; row != end; row += kBlockRows)
    issueWith<ZEROACC, "dst", 0, kBlockMode, kA48, 0>(row / kBlockRows);
  releaseAndRewind<kNoBank>();
}

template <uint32_t Row, AddressMode Mode>
[[gnu::always_inline]] inline void multiply() {
  issue<MVMUL, 0, 0, Mode, Row>();
}

/// One fidelity phase of a tile product. No block of Dst comes up again within five steps, which would stall.
[[gnu::always_inline]] inline void multiplyAndRecordPhase() {
  issue<REPLAY, 0, kPhaseSteps, /*execute=*/1, /*record=*/1>();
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
  multiply<32, kA16B8>();
  multiply<56, kA16B8NextPhase>();
}

/// Defined by each program: whether the matrix unit rests for half of the time, which halves its surges of current.
extern "C" const uint32_t kIsThrottled;

template <uint32_t... Quarter>
[[gnu::always_inline]] inline void replayPhaseWithRests() {
  constexpr uint32_t kSteps = kPhaseSteps / sizeof...(Quarter);
  static_assert(kSteps == 4);
  ((issue<REPLAY, Quarter * kSteps, kSteps, 0, 0>(), issue<NOP>(), issue<NOP>(), issue<NOP>(), issue<NOP>()), ...);
}

/// The first phase is recorded as it runs, since the vector unit's code may have overwritten the last recording.
template <bool Rests>
[[gnu::always_inline]] inline void multiplyAll(uint32_t depth, uint32_t first, uint32_t width, uint32_t phases) {
  uint32_t last = first + (width - 1) * kSlotRows;
  stall<until::kVectorIdle>();
  multiplyAndRecordPhase();
  for (uint32_t row = first, phase = 1; depth != 0; phase = 0) {
#pragma nounroll
    for (; phase < phases; ++phase)
      Rests ? replayPhaseWithRests<0, 1, 2, 3>() : issue<REPLAY, 0, kPhaseSteps, 0, 0>();
    if (row == last) {
      releaseAndRewind<kBothBanks>();
      row = first;
      --depth;
    } else {
      releaseAndRewind<kBankA>();
      row += kSlotRows;
    }
    if (width != 1)
      aimAt(row);
  }
}

ROUTINE void multiplyTiles(uint32_t depth, uint32_t first, uint32_t width, uint32_t phases) {
  multiplyAll<false>(depth, first, width, phases);
}

ROUTINE void multiplyTilesWithRests(uint32_t depth, uint32_t first, uint32_t width, uint32_t phases) {
  multiplyAll<true>(depth, first, width, phases);
}

template <uint32_t Step>
[[gnu::always_inline]] inline void setPhaseStep() {
  constexpr thread_config::AddressMode kMode{kA16B8NextPhase};
  setThreadConfig<kMode.fidelityIncrement(), kMode.fidelityIncrement()(Step)>();
}

INLINE_ROUTINE void mathMatmul(uint32_t depth, uint32_t /*gap*/, uint32_t phases, Format rightFormat,
                               LoadMode /*rightMode*/, uint32_t slot, uint32_t width) {
  uint32_t section = own().section, first = section + slot * kSlotRows;
  // The odd phases take bits of the right operand that bfp4 lacks.
  uint32_t passes = rightFormat == Format::BFP4 ? (phases + 1) / 2 : phases;
  bool skips = passes != phases && passes > 1;
  if (skips)
    setPhaseStep<2>();
  if (slot != 0)
    aimAt(first);
  kIsThrottled ? multiplyTilesWithRests(depth, first, width, passes) : multiplyTiles(depth, first, width, passes);
  if (slot != 0)
    aimAt(section);
  if (skips)
    setPhaseStep<1>();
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
  setAddressMode<kA16B8NextPhase, 16, 8, 1>();
  setUpVectorModes();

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
