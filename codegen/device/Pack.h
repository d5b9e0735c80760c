#pragma once

// The pack thread. Each of the four packers takes one face.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

inline constexpr config::Packer kFirstPacker{0};
/// In the first packer's address, makes the others' addresses relative to it.
inline constexpr uint32_t kOthersFollow = 1U << 31;
/// The counter W picks the slot. Its stride is in bytes of the packed format, so a wide slot takes two steps.
inline constexpr uint32_t kSlotStride = tileBytes(Format::BF16);

constexpr DataFormat packedAs(Format format) { return isWide(format) ? DataFormat::Fp32 : DataFormat::Bf16; }

/// From this scalar register on, the four packers' settings for a format are kept: the formats, which all share, and
/// then the offset of each further face.
constexpr uint32_t registersFor(Format format) { return wormhole::kPackers * (isWide(format) ? 2 : 1); }

template <Format Packed, uint32_t... Other>
[[gnu::always_inline]] inline void keepSettings() {
  setRegister<registersFor(Packed)>(kFirstPacker.uncompressed()(1) | kFirstPacker.outputFormat()(packedAs(Packed)) |
                                    kFirstPacker.inputFormat()(packedAs(Packed)));
  (setRegister<registersFor(Packed) + Other>(headerOf(Other * tileBytes(Packed) / kFaces)), ...);
}

template <Format Packed, uint32_t... Other>
[[gnu::always_inline]] inline void changePackers(uint32_t rectifies) {
  writeConfigFromRegister<kFirstPacker.uncompressed(), until::kPackersIdle, registersFor(Packed)>();
  (issue<WRCFG, registersFor(Packed), 0, config::Packer{Other}.uncompressed().word>(), ...);
  (issue<WRCFG, registersFor(Packed) + Other, 0, config::Packer{Other}.address().word>(), ...);
  changeConfig<config::kReluMode>(rectifies);
  changeConfig<config::kDstFormat>(static_cast<uint32_t>(packedAs(Packed)));
}

template <Format Packed>
[[gnu::always_inline]] inline void packAs(uint32_t local, uint32_t rectifies, uint32_t slot) {
  constexpr uint32_t kDimensionW = 3, kAllPackers = 15;
  if (uint32_t setup = tileBytes(Packed) + rectifies; own().setup != setup) [[unlikely]] {
    own().setup = setup;
    changePackers<Packed, 1, 2, 3>(rectifies);
  }
  writeConfig<kFirstPacker.address(), until::kPackersIdle>(kOthersFollow | headerOf(local));
  issueWith<SETADC, "value", counters::kPackers, 0, kDimensionW, 0>((own().section / kSlotRows + slot) *
                                                                    (tileBytes(Packed) / kSlotStride));
  issue<PACR, 0, 0, kAllPackers, 0, 0, 0, /*last=*/1>();
}

ROUTINE void packNarrow(uint32_t local, uint32_t rectifies, uint32_t slot) {
  packAs<Format::BF16>(local, rectifies, slot);
}

/// 32-bit integers pass as floats, which the packers do not touch.
ROUTINE void packWide(uint32_t local, uint32_t rectifies, uint32_t slot) {
  packAs<Format::F32>(local, rectifies, slot);
}

INLINE_ROUTINE void packTile(uint32_t local, Format format, uint32_t rectifies, uint32_t slot) {
  isWide(format) ? packWide(local, rectifies, slot) : packNarrow(local, rectifies, slot);
}

INLINE_ROUTINE void packAcquire() { stallWhile<kSectionsFull, kWhileZero>(); }

INLINE_ROUTINE void enterBeforePack() { aimAt(own().section); }
INLINE_ROUTINE void leaveBeforePack() { stall<until::kVectorIdle>(); }

INLINE_ROUTINE void packRelease() {
  stall<until::kPackersIdle>();
  issue<SEMGET, kSectionsFull>();
  nextSection();
}

INLINE_ROUTINE uint32_t packReserve(FIFO_PARAMETERS) {
  awaitTally(poppedTally(number), FIFO.poppedForCredit());
  return FIFO.page();
}

INLINE_ROUTINE void packPush(FIFO_PARAMETERS) {
  uint32_t pushed = FIFO.advance();
  tallyAfter<until::kPackersIdle>(packedTally(number), pushed);
  if (kIsWatched)
    showWhenIdle(shared().pushed[number], pushed);
}

INLINE_ROUTINE void packEnd() { endAfter<kPackThread, until::kPackersIdle | until::kVectorIdle>(); }

inline void setUpPack() {
  for (uint32_t index = 0; index < wormhole::kPackers; ++index) {
    config::Packer packer{index};
    storeConfig(packer.accumulate(), 0);
    storeConfig(packer.rowsPerFace(), packer.rowsPerFace()(kFaceSide));
    storeConfig(packer.firstDstRow(), index * kFaceSide);
  }
  storeConfig(config::kPackInput.x, 0);
  storeConfig(config::kPackInput.w, config::kPackInput.w(kSlotStride));
  storeConfig(config::kPackRead32Bits, config::kPackRead32Bits(1));
  storeConfig(config::packRowMask(0, 0), 0);
  storeConfig(config::packColumnMask(0), config::packColumnMask(0).mask());
  awaitConfigStored();
  setThreadConfig<thread_config::kState, 0>();
  setThreadConfig<thread_config::PackAddressMode{0}.zIncrement(0), 0>();
  setUpVectorModes();
  keepSettings<Format::BF16, 1, 2, 3>();
  keepSettings<Format::F32, 1, 2, 3>();
  resetAddressCounters<counters::kPackers, kFaceSide * kFaceSide>();
  // By then the math thread has set up the vector unit.
  awaitCount(shared().isDstDefined, 1);
}

} // namespace tilewright::device
