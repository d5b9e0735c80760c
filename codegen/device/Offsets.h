#pragma once

// The offsets that keep the matrix unit's sums from cancelling, and the squares that they are made from
// (docs/numerics.md, "The erratum").

#include "codegen/device/Math.h"
#include "codegen/device/Unpack.h"

namespace tilewright::device {

/// The math thread copies each tile from SrcB to SrcA, which spares a second pass through the unpackers.
[[gnu::always_inline]] inline void lendSrcA() { handOverUnused<kToSrcA>(); }

ROUTINE void unpackEachToSrcB(uint32_t local, uint32_t depth) {
  setRegister<kAtB>(headerOf(local));
  unpackFromRegister<kToSrcB, kAtB>();
  lendSrcA();
#pragma nounroll
  while (--depth != 0) {
    advance<kAtB, kStepB>();
    unpackFromRegister<kToSrcB, kAtB>();
  }
}

INLINE_ROUTINE void unpackSquares(uint32_t local, uint32_t depth, uint32_t gap, uint32_t /*lastSlot*/,
                                  uint32_t /*slot*/) {
  keepFromDst();
  setRegister<kStepB>((1 + gap) * tileBytes(Format::BF16) / kAddressUnit);
  unpackEachToSrcB(local, depth);
}

/// Puts each eight of SrcB's next 32 rows at the start of a face of SrcA. The address mode goes through those
/// backwards, twice.
template <uint32_t... Move>
[[gnu::always_inline]] inline void copyToSrcA() {
  constexpr uint32_t kFourRows = 2;
  (issue<MOVB2A, Move / kFaces * 4, kA48, kFourRows, (kFaces - Move % kFaces) % kFaces * 8 + Move / kFaces * 4>(), ...);
}

template <uint32_t... Block>
[[gnu::always_inline]] inline void squareBlocks() {
  copyToSrcA<0, 1, 2, 3, 4, 5, 6, 7>();
  (issue<ELWMUL, 0, 0, 0, kA16B8, Block * 8>(), ...);
}

[[gnu::always_inline]] inline void addSquares(uint32_t depth, uint32_t slot, uint32_t lastSlot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle | until::kSrcAValid>();
  aimAt(section + slot * kSlotRows);
#pragma nounroll
  for (; depth != 0; --depth) {
    if (depth == 1)
      aimAt(section + lastSlot * kSlotRows);
    squareBlocks<0, 1, 2, 3>();
    squareBlocks<4, 5, 6, 7>();
    releaseAndRewind<kBankB>();
  }
  releaseAndRewind<kBankA>();
  aimAt(section);
}

INLINE_ROUTINE void mathSquares(uint32_t depth, uint32_t /*gap*/, uint32_t lastSlot, uint32_t slot) {
  addSquares(depth, slot, lastSlot);
}

ROUTINE void unpackNorms(uint32_t left, uint32_t right, uint32_t width) {
  unpackTile<kToSrcB>(left);
  setRegister<kAtA>(headerOf(right));
  issue<SETADCXX, counters::kUnpacker0, kTileElements / 2 - 1, 0>();
  unpackFromRegister<kToSrcA, kAtA>();
  unpackMoreRightTiles(width - 1);
  issue<SETADCXX, counters::kUnpacker0, kTileElements - 1, 0>();
}

INLINE_ROUTINE void unpackOffset(uint32_t left, uint32_t right, uint32_t /*additions*/, Format rightFormat,
                                 LoadMode rightMode, uint32_t /*slot*/, uint32_t /*subtractions*/, uint32_t width) {
  prepareUnpacker(rightFormat, rightMode);
  setRegister<kStepA>(tileBytes(rightFormat) / kAddressUnit);
  unpackNorms(left, right, width);
}

/// Multiplies the left or the right half of SrcB's tile, as its counter says, by the upper half of SrcA's.
[[gnu::always_inline]] inline void recordProductOfHalves() {
  issue<REPLAY, 0, kPhaseSteps / 2, /*execute=*/0, /*record=*/1>();
  multiply<0, kA16B8>();
  multiply<24, kA48>();
  multiply<8, kA16B24>();
  multiply<48, kA48>();
  multiply<32, kA16B8>();
  multiply<56, kA48>();
  multiply<40, kA16B24>();
  multiply<16, kA48>();
}

[[gnu::always_inline]] inline void multiplyHalves(uint32_t times) {
#pragma nounroll
  for (; times != 0; --times)
    issue<REPLAY, 0, kPhaseSteps / 2, 0, 0>();
}

/// The right half of the left norms is the negative of their left half.
INLINE_ROUTINE void mathOffset(uint32_t additions, Format /*rightFormat*/, LoadMode /*rightMode*/, uint32_t slot,
                               uint32_t subtractions, uint32_t width) {
  recordProductOfHalves();
  uint32_t section = own().section, row = section + slot * kSlotRows;
  stall<until::kVectorIdle>();
#pragma nounroll
  do {
    aimAt(row);
    multiplyHalves(additions);
    if (subtractions != 0) {
      issue<INCRWC, 0, 0, kFaceSide / 2, 0>();
      issue<INCRWC, 0, 0, kFaceSide / 2, 0>();
      multiplyHalves(subtractions);
    }
    releaseAndRewind<kBankA>();
    row += kSlotRows;
  } while (--width != 0);
  releaseAndRewind<kBankB>();
  aimAt(section);
}

} // namespace tilewright::device
