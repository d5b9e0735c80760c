#pragma once

// The pack thread. Each of the four packers takes one face.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

inline constexpr config::Packer kFirstPacker{0};
/// In the first packer's address, makes the others' addresses relative to it.
inline constexpr uint32_t kOthersFollow = 1U << 31;
/// The counter W picks the slot. Its stride is in bytes of the packed format, so a wide slot takes two steps.
inline constexpr uint32_t kSlotStride = tileBytes(Format::BF16);

template <uint32_t Index>
[[gnu::always_inline]] inline void changePacker(DataFormat data, uint32_t faceBytes) {
  constexpr config::Packer kPacker{Index};
  writeConfig<kPacker.uncompressed(), until::kPackersIdle>(kPacker.uncompressed()(1) | kPacker.outputFormat()(data) |
                                                           kPacker.inputFormat()(data));
  if constexpr (Index != 0)
    writeConfig<kPacker.address(), 0>(headerOf(Index * faceBytes));
}

ROUTINE void changePackers(uint32_t bytesPerTile, uint32_t rectifies) {
  own().setup = bytesPerTile + rectifies;
  writeConfig<config::kReluMode, until::kPackersIdle>(config::kReluMode(rectifies));
  DataFormat data = bytesPerTile == tileBytes(Format::BF16) ? DataFormat::Bf16 : DataFormat::Fp32;
  changePacker<0>(data, bytesPerTile / kFaces);
  changePacker<1>(data, bytesPerTile / kFaces);
  changePacker<2>(data, bytesPerTile / kFaces);
  changePacker<3>(data, bytesPerTile / kFaces);
  constexpr uint32_t kTopByte = 24;
  issueWith<RMWCIB3, "data", (config::kDstFormat.mask() >> kTopByte), 0, config::kDstFormat.word>(
      config::kDstFormat(data) >> kTopByte);
}

/// 32-bit integers pass as floats, which the packers do not touch.
ROUTINE void packBytes(uint32_t local, uint32_t bytesPerTile, uint32_t rectifies, uint32_t slot) {
  constexpr uint32_t kDimensionW = 3, kAllPackers = 15;
  if (own().setup != bytesPerTile + rectifies)
    changePackers(bytesPerTile, rectifies);
  writeConfig<kFirstPacker.address(), until::kPackersIdle>(kOthersFollow | headerOf(local));
  issueWith<SETADC, "value", counters::kPackers, 0, kDimensionW, 0>((own().section / kSlotRows + slot) *
                                                                    (bytesPerTile / kSlotStride));
  issue<PACR, 0, 0, kAllPackers, 0, 0, 0, /*last=*/1>();
}

INLINE_ROUTINE void packTile(uint32_t local, Format format, uint32_t rectifies, uint32_t slot) {
  packBytes(local, tileBytes(format), rectifies, slot);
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
  awaitCount(shared().popped[number], FIFO.poppedForRoom());
  return FIFO.page();
}

INLINE_ROUTINE void packPush(FIFO_PARAMETERS) {
  uint32_t pushed = FIFO.advance();
  awaitThreadIdle();
  shared().pushed[number] = pushed;
}

ROUTINE void packEnd() {
  awaitThreadIdle();
  followerEnd(kPackThread);
}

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
  resetAddressCounters<counters::kPackers, kFaceSide * kFaceSide>();
  // By then the math thread has set up the vector unit.
  awaitCount(shared().isDstDefined, 1);
}

} // namespace tilewright::device
