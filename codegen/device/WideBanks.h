#pragma once

// Two `tensix.matmul`s with the same right tiles, as one. A bank of SrcB holds 16 steps of both left tiles, and a bank
// of SrcA the same steps of two right tiles, so each bank that is unpacked does the work of two products.

#include "codegen/device/Math.h"
#include "codegen/device/Unpack.h"

namespace tilewright::device {

/// A *context* is a set of an unpacker's addresses. The second takes the second tile.
template <uint32_t Context>
[[gnu::always_inline]] inline void useContext() {
  using thread_config::unpackContextOffset;
  setThreadConfig<unpackContextOffset(0), unpackContextOffset(0)(Context) | unpackContextOffset(1)(Context)>();
}

/// Leaves the second tile's address in register 0.
template <config::Unpacker Unit, UnpackRegister At, UnpackRegister Distance>
[[gnu::always_inline]] inline void aimAtTwoTiles() {
  issue<ADDDMAREG, 0, 0, Distance, At>();
  writeConfigFromRegister<Unit.address(1), 0>();
  issue<WRCFG, At, 0, Unit.address().word>();
}

/// A left tile's `Face`, and the one below it, go to the upper or the lower half of SrcB.
template <uint32_t Tile, uint32_t Face>
[[gnu::always_inline]] inline void unpackFacesToSrcB() {
  useContext<Tile>();
  unpackPartToSrcB<Face, kFaces, 2 * Tile * kFaceSide, /*HandOver=*/false>();
  unpackPartToSrcB<Face + 2, kFaces, (2 * Tile + 1) * kFaceSide, /*HandOver=*/Tile == 1>();
}

template <uint32_t Half>
[[gnu::always_inline]] inline void unpackHalfOfSteps(uint32_t width) {
  constexpr uint32_t kValues = kTileElements / 2;
  unpackFacesToSrcB<0, Half>();
  unpackFacesToSrcB<1, Half>();
  issue<SETADCXX, counters::kUnpacker0, (Half + 1) * kValues - 1, Half * kValues>();
#pragma nounroll
  for (uint32_t left = width;;) {
    aimAtTwoTiles<kToSrcA, kAtA, kStepA>();
    useContext<0>();
    unpack<kToSrcA, /*HandOver=*/false>();
    useContext<1>();
    unpack<kToSrcA>();
    if ((left -= 2) == 0)
      break;
    issue<ADDDMAREG, 0, kAtA, kStepA, 0>();
  }
}

ROUTINE void unpackWideOperands(uint32_t left, uint32_t right, uint32_t depth, uint32_t width) {
  setRegister<kAtB>(headerOf(left));
  setRegister<kAtA>(headerOf(right));
#pragma nounroll
  do {
    aimAtTwoTiles<kToSrcB, kAtB, kTurnB>();
    unpackHalfOfSteps<0>(width);
    advance<kAtA, kTurnA>();
    unpackHalfOfSteps<1>(width);
    advance<kAtA, kJumpA>();
    advance<kAtB, kStepB>();
  } while (--depth != 0);
  useContext<0>();
  returnToWholeTiles();
  issue<SETADCXX, counters::kUnpacker0, kTileElements - 1, 0>();
}

/// Takes the upper product's left tiles and slot, and then all that the lower one takes.
INLINE_ROUTINE void unpackMatmulPair(uint32_t upperLeft, uint32_t /*upperSlot*/, uint32_t left, uint32_t right,
                                     uint32_t depth, uint32_t gap, uint32_t /*phases*/, Format rightFormat,
                                     LoadMode rightMode, uint32_t /*slot*/, uint32_t width) {
  prepareRightTiles(rightFormat, rightMode, gap + 1);
  setRegister<kTurnA>((2 - width) * (tileBytes(rightFormat) / kAddressUnit));
  setRegister<kStepB>(tileBytes(Format::BF16) / kAddressUnit);
  setRegister<kTurnB>(left / kAddressUnit - upperLeft / kAddressUnit);
  unpackWideOperands(upperLeft, right, depth, width);
}

/// Each eight steps go once through SrcB, and start from another face of SrcA.
inline constexpr uint32_t kWideSteps = 2 * kPhaseSteps, kStepsInRound = 8;

/// The row of Dst for a step, if the lower product's slots lie so many rows after the upper one's.
[[gnu::always_inline]] constexpr uint32_t rowOfWideStep(uint32_t step, uint32_t lowerRows) {
  uint32_t round = step / kStepsInRound, face = (step - 2 * round) % kFaces, block = (step - round) % kStepsInRound;
  return block / 4 * lowerRows + face / 2 * kSlotRows + (block / 2 % 2 * 2 + face % 2) * kFaceSide + block % 2 * 8;
}

[[gnu::always_inline]] inline void beginAndRecordWidePhase(uint32_t lowerRows) {
  issue<REPLAY, 0, kWideSteps - 1, /*execute=*/1, /*record=*/1>();
#pragma unroll
  for (uint32_t step = 0; step < kWideSteps - 1; ++step) {
    AddressMode mode = step == kWideSteps - 2 ? kA16B8ThenUpper : (step + 1) % kStepsInRound == 0 ? kA48 : kA16B8;
    issueWith<MVMUL, "dst", 0, 0, 0, 0>(rowOfWideStep(step, lowerRows) + wormhole::place<MVMUL, "addressMode">(mode));
  }
}

INLINE_ROUTINE void mathMatmulPair(uint32_t upperSlot, uint32_t depth, uint32_t /*gap*/, uint32_t phases,
                                   Format rightFormat, LoadMode /*rightMode*/, uint32_t slot, uint32_t width) {
  uint32_t lowerRows = (slot - upperSlot) * kSlotRows;
  setSlotsOfBank<2>();
  multiplyInto<kWideSteps>(upperSlot, {2 * depth, width / 2, rowOfWideStep(kWideSteps - 1, lowerRows)}, phases,
                           rightFormat, [&] { beginAndRecordWidePhase(lowerRows); });
  setSlotsOfBank<1>();
}

} // namespace tilewright::device
