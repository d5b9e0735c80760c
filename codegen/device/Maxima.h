#pragma once

// Maxima on the matrix unit. GMPOOL keeps those of a face's columns in the first row of a face of Dst. For the maxima
// of rows, the unpacker transposes each face.

#include "codegen/device/Math.h"
#include "codegen/device/Unpack.h"

namespace tilewright::device {

/// Bits of the modes of MOVD2B and MOVB2D.
inline constexpr uint32_t kFourRowsToSrcB = 2, kFourRowsToDst = 4, kFirstColumnOnly = 1;

INLINE_ROUTINE void unpackMaxima(uint32_t local, Axis axis, uint32_t slot) {
  unpackLoad(local, Format::BF16, axis == Axis::Columns ? LoadMode::Transposed : LoadMode::Plain, slot);
  handOverUnused<kToSrcB>();
}

template <uint32_t Face, uint32_t Row>
[[gnu::always_inline]] inline void moveRowToSrcB() {
  issue<MOVD2B, 0, Row, kA48, kFourRowsToSrcB, Face * kFaceSide>();
}

/// The address mode goes backwards through the faces of SrcA.
template <uint32_t... Target>
[[gnu::always_inline]] inline void poolFacesInto() {
  (issue<GMPOOL, 0, 1, kA48, 0, Target * kFaceSide>(), ...);
}

INLINE_ROUTINE void mathMaxima(Axis axis, uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle | until::kSrcBValid>();
  aimAt(section + slot * kSlotRows);
  moveRowToSrcB</*Face=*/3, 0>();
  axis == Axis::Columns ? poolFacesInto<2, 2, 0, 0>() : poolFacesInto<1, 0, 1, 0>();
  releaseAndRewind<kBothBanks>();
  aimAt(section);
}

INLINE_ROUTINE void unpackSpread(Axis /*axis*/, uint32_t /*slot*/) { handOverUnused<kToSrcB>(); }

/// Fills a face, and the one beside it, with what was the face's first row. Only SrcB's second face can be transposed.
template <uint32_t Face, uint32_t... Block>
[[gnu::always_inline]] inline void spreadAsColumn() {
  moveRowToSrcB<Face, kFaceSide>();
  issue<TRNSPSRCB>();
  (issue<MOVB2D, 0, kFaceSide + Block % 4 * 4, kA48, kFourRowsToDst | kFirstColumnOnly, Face * kFaceSide + Block * 4>(),
   ...);
}

INLINE_ROUTINE void mathSpread(Axis axis, uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle | until::kSrcBValid>();
  aimAt(section + slot * kSlotRows);
  if (axis == Axis::Columns) {
    spreadAsColumn<0, 0, 1, 2, 3, 4, 5, 6, 7>();
    spreadAsColumn<2, 0, 1, 2, 3, 4, 5, 6, 7>();
  } else {
    moveRowToSrcB<0, 0>();
    moveRowToSrcB<1, kFaceSide>();
    repeatRowsOfSrcB<0, 1, 2, 3, 4, 5, 6, 7>();
  }
  releaseAndRewind<kBankB>();
  aimAt(section);
}

} // namespace tilewright::device
