#pragma once

// The offsets that keep the matrix unit's sums from cancelling, and the squares that they are made from
// (docs/numerics.md, "The erratum").

#include "codegen/device/Math.h"
#include "codegen/device/Unpack.h"

namespace tilewright::device {

/// The math thread copies each tile from SrcB to SrcA, which spares a second pass through the unpackers.
[[gnu::always_inline]] inline void lendSrcA() {
  keepFromDst();
  handOverUnused<kToSrcA>();
}

ROUTINE void unpackEachToSrcB(uint32_t local, uint32_t depth, uint32_t stepBytes) {
  enum Register : uint32_t { kAt = 1, kStep };
  lendSrcA();
  setRegister<kAt>(headerOf(local));
  setRegister<kStep>(stepBytes / kAddressUnit);
#pragma nounroll
  for (uint32_t k = 0; k < depth; ++k) {
    unpackFromRegister<kToSrcB, kAt>();
    issue<ADDDMAREG, 0, kAt, kStep, kAt>();
  }
}

INLINE_ROUTINE void unpackSquares(uint32_t local, uint32_t depth, uint32_t gap, uint32_t /*lastSlot*/,
                                  uint32_t /*slot*/) {
  unpackEachToSrcB(local, depth, (1 + gap) * tileBytes(Format::BF16));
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

ROUTINE void addSquares(uint32_t depth, uint32_t slot, uint32_t lastSlot) {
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

ROUTINE void unpackNorms(uint32_t left, uint32_t right, uint32_t width, uint32_t rightBytes) {
  enum Register : uint32_t { kAt = 1, kStep };
  unpackTile<kToSrcB>(left);
  setRegister<kAt>(headerOf(right));
  setRegister<kStep>(rightBytes / kAddressUnit);
  issue<SETADCXX, counters::kUnpacker0, kTileElements / 2 - 1, 0>();
  unpackRowOfFactors<kAt, kStep, kStep>(width);
  issue<SETADCXX, counters::kUnpacker0, kTileElements - 1, 0>();
}

INLINE_ROUTINE void unpackOffset(uint32_t left, uint32_t right, uint32_t /*additions*/, Format rightFormat,
                                 LoadMode rightMode, uint32_t /*slot*/, uint32_t /*subtractions*/, uint32_t width) {
  prepareUnpacker(rightFormat, rightMode);
  unpackNorms(left, right, width, tileBytes(rightFormat));
}

/// Multiplies the left or the right half of SrcB's tile, as its counter says, by the upper half of SrcA's.
[[gnu::always_inline]] inline void multiplyHalves(uint32_t times) {
#pragma nounroll
  for (; times != 0; --times) {
    multiply<0, kA16B8>();
    multiply<24, kA48>();
    multiply<8, kA16B24>();
    multiply<48, kA48>();
    multiply<32, kA16B8>();
    multiply<56, kA48>();
    multiply<40, kA16B24>();
    multiply<16, kA48>();
  }
}

/// The right half of the left norms is the negative of their left half.
ROUTINE void addOffsets(uint32_t slot, uint32_t width, uint32_t additions, uint32_t subtractions) {
  uint32_t section = own().section, row = section + slot * kSlotRows;
  stall<until::kVectorIdle>();
#pragma nounroll
  for (; width != 0; --width, row += kSlotRows) {
    aimAt(row);
    multiplyHalves(additions);
    issue<INCRWC, 0, 0, kFaceSide / 2, 0>();
    issue<INCRWC, 0, 0, kFaceSide / 2, 0>();
    multiplyHalves(subtractions);
    releaseAndRewind<kBankA>();
  }
  releaseAndRewind<kBankB>();
  aimAt(section);
}

INLINE_ROUTINE void mathOffset(uint32_t additions, Format /*rightFormat*/, LoadMode /*rightMode*/, uint32_t slot,
                               uint32_t subtractions, uint32_t width) {
  addOffsets(slot, width, additions, subtractions);
}

} // namespace tilewright::device
