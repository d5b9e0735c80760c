#pragma once

// The unpack thread. Unpacker 1 always takes bf16 tiles to SrcB; unpacker 0 is set up anew when its job changes.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

inline constexpr config::Unpacker kToSrcA{0};
inline constexpr config::Unpacker kToSrcB{1};
/// The output position of unpacker 0 that means row 0.
inline constexpr uint32_t kFirstRowPosition = 4 * kRowWidth;
inline constexpr uint32_t kFullRate = 2;

template <config::Unpacker Unit>
inline constexpr uint32_t kIdle = until::kUnpacker0Idle << Unit.index;

/// An UNPACR works out its address before the thread goes on (UNPACR_Regular.md), so the unpacker need not be idle.
template <config::Unpacker Unit, uint32_t Register, bool HandOver = true>
[[gnu::always_inline]] inline void unpackFromRegister() {
  writeConfigFromRegister<Unit.address(), 0, Register>();
  issue<NOP>();
  issue<UNPACR, Unit.index, 0, 0, 0, 0, 0, 0, 0, /*useContext=*/1, HandOver, 0, 0, 0, 0, 0, /*last=*/1>();
}

template <config::Unpacker Unit, bool HandOver = true>
[[gnu::always_inline]] inline void unpackTile(uint32_t address) {
  setRegister<0>(headerOf(address));
  unpackFromRegister<Unit, 0, HandOver>();
}

constexpr uint32_t setupFor(Format format, bool transposed) {
  DataFormat data = isWide(format)           ? DataFormat::Fp32
                    : format == Format::BF16 ? DataFormat::Bf16
                    : format == Format::BFP8 ? DataFormat::Bfp8
                                             : DataFormat::Bfp4;
  return kToSrcA.outputFormat()(data) | kToSrcA.throttle()(kFullRate) | kToSrcA.transpose()(transposed);
}

/// `xSize` matters only where the counter Y is not 0.
constexpr uint32_t inputOfSrcB(uint32_t xSize) {
  return kToSrcB.inputFormat()(DataFormat::Bf16) | kToSrcB.uncompressed()(1) | kToSrcB.xSize()(xSize);
}

ROUTINE void changeUnpacker(uint32_t setup) {
  own().setup = setup;
  uint32_t format = kToSrcA.outputFormat().extract(setup);
  bool toDst = format == static_cast<uint32_t>(DataFormat::Fp32);
  writeConfig<kToSrcA.inputFormat(), kIdle<kToSrcA>>(kToSrcA.inputFormat()(format) | kToSrcA.uncompressed()(1));
  writeConfig<kToSrcA.outputFormat(), 0>(setup);
  writeConfig<kToSrcA.contextToDst(), 0>(kToSrcA.contextUncompressed()(1) | kToSrcA.contextToDst()(toDst));
  writeConfig<kToSrcA.outputStart(), 0>(kFirstRowPosition);
  issueWith<SETC16, "value", thread_config::kSrcARowFromAddress.word, 0>(thread_config::kSrcARowFromAddress(!toDst));
}

[[gnu::always_inline]] inline void prepareUnpacker(Format format, LoadMode mode) {
  uint32_t setup = setupFor(format, mode == LoadMode::Transposed);
  if (own().setup != setup)
    changeUnpacker(setup);
}

/// SrcA is too narrow for 32 bits, so these tiles go straight to Dst while the math thread stands by.
ROUTINE void unpackToDst(uint32_t local, uint32_t slot) {
  prepareUnpacker(Format::F32, LoadMode::Plain);
  writeConfig<kToSrcA.outputStart(), kIdle<kToSrcA>>(kFirstRowPosition +
                                                     (own().section + slot * kSlotRows) * kRowWidth);
  take<kSlotOffered>();
  unpackTile<kToSrcA, /*HandOver=*/false>(local);
  stall<kIdle<kToSrcA>>();
  issue<SEMPOST, kSlotLoaded>();
}

/// ttsim refuses either unpacker while the first one aims at Dst.
[[gnu::always_inline]] inline void keepFromDst() {
  if (own().setup == setupFor(Format::F32, false))
    prepareUnpacker(Format::BF16, LoadMode::Plain);
}

/// Takes the tile only as far as the first row of its second face.
ROUTINE void unpackRow(uint32_t address) {
  keepFromDst();
  issue<SETADCXX, counters::kUnpacker1, kFaceSide * kFaceSide + kFaceSide - 1, 0>();
  unpackTile<kToSrcB>(address);
  issue<SETADCXX, counters::kUnpacker1, kTileElements - 1, 0>();
}

ROUTINE void unpackToSrcA(uint32_t local, uint32_t setup) {
  if (own().setup != setup)
    changeUnpacker(setup);
  unpackTile<kToSrcA>(local);
}

INLINE_ROUTINE void unpackLoad(uint32_t local, Format format, LoadMode mode, uint32_t slot) {
  if (isWide(format))
    unpackToDst(local, slot);
  else if (mode == LoadMode::Row)
    unpackRow(local);
  else
    unpackToSrcA(local, setupFor(format, mode == LoadMode::Transposed));
}

/// Gives the matrix unit the next bank as it is.
template <config::Unpacker Unit>
[[gnu::always_inline]] inline void handOver() {
  constexpr uint32_t kHandOver = 7;
  issue<UNPACR_NOP, Unit.index, kHandOver>();
}

/// Handing a bank over waits for nothing by itself.
template <config::Unpacker Unit>
[[gnu::always_inline]] inline void handOverUnused() {
  stall<kIdle<Unit> | (until::kSrcAFree << Unit.index)>();
  handOver<Unit>();
}

INLINE_ROUTINE void unpackAdd(uint32_t local, LoadMode mode, uint32_t slot) {
  unpackLoad(local, Format::BF16, mode, slot);
  if (mode == LoadMode::Row)
    handOverUnused<kToSrcA>();
  else
    handOverUnused<kToSrcB>();
}

INLINE_ROUTINE void unpackAddSum(uint32_t local, uint32_t row, uint32_t slot) {
  unpackLoad(local, Format::BF16, LoadMode::Plain, slot);
  unpackRow(row);
}

/// Leaves the address in register `At` on the next row.
template <uint32_t At, uint32_t Step, uint32_t Jump>
[[gnu::always_inline]] inline void unpackRowOfFactors(uint32_t width) {
  unpackFromRegister<kToSrcA, At>();
#pragma nounroll
  for (uint32_t j = 1; j < width; ++j) {
    issue<ADDDMAREG, 0, At, Step, At>();
    unpackFromRegister<kToSrcA, At>();
  }
  issue<ADDDMAREG, 0, At, Jump, At>();
}

/// The scalar unit steps through the addresses, which leaves the core only constant instructions to push.
ROUTINE void unpackFactors(uint32_t left, uint32_t right, uint32_t depth, uint32_t width, uint32_t rightBytes,
                           uint32_t gapBytes) {
  enum Register : uint32_t { kLeft = 1, kRight, kLeftStep, kRightStep, kRightJump };
  setRegister<kLeft>(headerOf(left));
  setRegister<kRight>(headerOf(right));
  setRegister<kLeftStep>(tileBytes(Format::BF16) / kAddressUnit);
  setRegister<kRightStep>(rightBytes / kAddressUnit);
  setRegister<kRightJump>((rightBytes + gapBytes) / kAddressUnit);
#pragma nounroll
  for (uint32_t k = 0; k < depth; ++k) {
    unpackFromRegister<kToSrcB, kLeft>();
    issue<ADDDMAREG, 0, kLeft, kLeftStep, kLeft>();
    unpackRowOfFactors<kRight, kRightStep, kRightJump>(width);
  }
}

INLINE_ROUTINE void unpackMatmul(uint32_t left, uint32_t right, uint32_t depth, uint32_t gap, uint32_t /*phases*/,
                                 Format rightFormat, LoadMode rightMode, uint32_t /*slot*/, uint32_t width) {
  prepareUnpacker(rightFormat, rightMode);
  unpackFactors(left, right, depth, width, tileBytes(rightFormat), gap * tileBytes(rightFormat));
}

INLINE_ROUTINE void unpackPop(FIFO_PARAMETERS) {
  uint32_t popped = FIFO.advance();
  awaitThreadIdle();
  shared().popped[number] = popped;
}

ROUTINE void unpackEnd() {
  awaitThreadIdle();
  followerEnd(kUnpackThread);
}

inline void setUpUnpack() {
  for (uint32_t index = 0; index < kUnpackers; ++index) {
    config::Unpacker unit{index};
    storeConfig(unit.ySize(), unit.ySize()(1) | unit.zSize()(1));
  }
  storeConfig(kToSrcB.inputFormat(), inputOfSrcB(kTileElements));
  storeConfig(kToSrcB.outputFormat(), setupFor(Format::BF16, false));
  storeConfig(kToSrcB.contextUncompressed(), kToSrcB.contextUncompressed()(1));
  storeConfig(kToSrcB.output().z, kToSrcB.output().z(kFaceSide * elementBytes(Format::BF16)));
  storeConfig(kToSrcA.contextXSize(), kTileElements);
  awaitConfigStored();
  setThreadConfig<thread_config::kState, 0>();
  setThreadConfig<thread_config::unpackContextOffset(0), 0>();
  resetAddressCounters<counters::kUnpacker0 | counters::kUnpacker1, kTileElements>();
  issue<ZEROSRC, 0, 0, /*bothBanks=*/1, kBothBanks>();
  stall<until::kMatrixIdle>();
  // For the math thread's defineDst. Any bits will do.
  unpackLoad(kCountersAddress, Format::BF16, LoadMode::Plain, 0);
}

} // namespace tilewright::device
