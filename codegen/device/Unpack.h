#pragma once

// The unpack thread. Unpacker 1 always takes bf16 tiles to SrcB; unpacker 0 is set up anew when its job changes.

#include "codegen/device/Coprocessor.h"

namespace tilewright::device {

inline constexpr config::Unpacker kToSrcA{0};
inline constexpr config::Unpacker kToSrcB{1};
/// The output position of unpacker 0 that means row 0.
inline constexpr uint32_t kFirstRowPosition = 4 * kRowWidth;
/// The unpackers share 64 bytes a cycle, but at the slow rate of 16 one takes nothing from the other.
enum Rate : uint32_t { kSlowRate, kFullRate = 2 };

/// The scalar unit's registers: the next tile's address for each unpacker, and what moves it on.
enum UnpackRegister : uint32_t { kAtA = 1, kStepA, kJumpA, kAtB, kStepB, kTurnA, kTurnB };

enum Dimension : uint32_t { kX, kY, kZ };
enum Channel : uint32_t { kInput, kOutput };

template <config::Unpacker Unit>
inline constexpr uint32_t kIdle = until::kUnpacker0Idle << Unit.index;

/// An UNPACR works out its address before the thread goes on (UNPACR_Regular.md), so the unpacker need not be idle.
template <config::Unpacker Unit, uint32_t Register>
[[gnu::always_inline]] inline void aimUnpacker() {
  writeConfigFromRegister<Unit.address(), 0, Register>();
  issue<NOP>();
}

template <config::Unpacker Unit, bool HandOver = true>
[[gnu::always_inline]] inline void unpack() {
  issue<UNPACR, Unit.index, 0, 0, 0, 0, 0, 0, 0, /*useContext=*/1, HandOver, 0, 0, 0, 0, 0, /*last=*/1>();
}

template <config::Unpacker Unit, uint32_t Register>
[[gnu::always_inline]] inline void unpackFromRegister() {
  aimUnpacker<Unit, Register>();
  unpack<Unit>();
}

template <config::Unpacker Unit>
[[gnu::always_inline]] inline void unpackTile(uint32_t address) {
  setRegister<0>(headerOf(address));
  unpackFromRegister<Unit, 0>();
}

template <UnpackRegister At, UnpackRegister Step>
[[gnu::always_inline]] inline void advance() {
  issue<ADDDMAREG, 0, At, Step, At>();
}

constexpr uint32_t setupFor(Format format, bool transposed) {
  DataFormat data = isWide(format)           ? DataFormat::Fp32
                    : format == Format::BF16 ? DataFormat::Bf16
                    : format == Format::BFP8 ? DataFormat::Bfp8
                                             : DataFormat::Bfp4;
  return kToSrcA.outputFormat()(data) | kToSrcA.throttle()(kFullRate) | kToSrcA.transpose()(transposed);
}

/// `xSize` matters only where the counter Y is not 0.
constexpr uint32_t bf16Input(uint32_t xSize) {
  return kToSrcB.inputFormat()(DataFormat::Bf16) | kToSrcB.uncompressed()(1) | kToSrcB.xSize()(xSize);
}

ROUTINE void changeUnpacker(uint32_t setup) {
  own().setup = setup;
  uint32_t format = kToSrcA.outputFormat().extract(setup);
  bool toDst = format == static_cast<uint32_t>(DataFormat::Fp32);
  writeConfig<kToSrcA.outputStart(), kIdle<kToSrcA>>(kFirstRowPosition |
                                                     kToSrcA.outputStart(1)(kFirstRowPosition + kTileElements / 2));
  changeConfig<kToSrcA.inputFormat()>(format);
  changeConfig<kToSrcA.outputFormat()>(format);
  changeConfig<kToSrcA.transpose()>(kToSrcA.transpose().extract(setup));
  changeConfig<kToSrcA.contextToDst()>(toDst);
  issueWith<SETC16, "value", thread_config::kSrcARowFromAddress.word, 0>(thread_config::kSrcARowFromAddress(!toDst));
}

[[gnu::always_inline]] inline void prepareUnpacker(Format format, LoadMode mode) {
  uint32_t setup = setupFor(format, mode == LoadMode::Transposed);
  if (own().setup != setup)
    changeUnpacker(setup);
}

/// SrcA is too narrow for 32 bits, so these tiles go straight to Dst while the math thread stands by.
ROUTINE void unpackToDst(uint32_t local, uint32_t slot) {
  setRegister<kAtA>(headerOf(local));
  writeConfig<kToSrcA.outputStart(), kIdle<kToSrcA>>(kFirstRowPosition +
                                                     (own().section + slot * kSlotRows) * kRowWidth);
  aimUnpacker<kToSrcA, kAtA>();
  take<kSlotOffered>();
  unpack<kToSrcA, /*HandOver=*/false>();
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
  issue<SETADCXX, counters::kUnpacker1, kFaceSide * kFaceSide + kFaceSide - 1, 0>();
  unpackTile<kToSrcB>(address);
  issue<SETADCXX, counters::kUnpacker1, kTileElements - 1, 0>();
}

ROUTINE void unpackToSrcA(uint32_t local) { unpackTile<kToSrcA>(local); }

INLINE_ROUTINE void unpackLoad(uint32_t local, Format format, LoadMode mode, uint32_t slot) {
  if (mode == LoadMode::Row) {
    keepFromDst();
    return unpackRow(local);
  }
  prepareUnpacker(format, mode);
  isWide(format) ? unpackToDst(local, slot) : unpackToSrcA(local);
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

[[gnu::always_inline]] inline void prepareRightTiles(Format format, LoadMode mode, uint32_t gap) {
  prepareUnpacker(format, mode);
  setRegister<kStepA>(tileBytes(format) / kAddressUnit);
  setRegister<kJumpA>((1 + gap) * tileBytes(format) / kAddressUnit);
}

[[gnu::always_inline]] inline void unpackMoreRightTiles(uint32_t count) {
#pragma nounroll
  for (; count != 0; --count) {
    advance<kAtA, kStepA>();
    unpackFromRegister<kToSrcA, kAtA>();
  }
}

/// The thread waits for each bank in turn. So after a row's first two right tiles, the matrix unit has ended the row
/// before and freed a bank of SrcB.
[[gnu::always_inline]] inline void beginRightRow(uint32_t width) {
  unpackFromRegister<kToSrcA, kAtA>();
  if (width != 1)
    unpackMoreRightTiles(1);
}

/// Leaves the address on the next row.
[[gnu::always_inline]] inline void endRightRow(uint32_t width) {
  if (width > 2)
    unpackMoreRightTiles(width - 2);
  advance<kAtA, kJumpA>();
}

template <Rate Value>
[[gnu::always_inline]] inline void setRateOfSrcB() {
  stall<kIdle<kToSrcB>>();
  changeConfig<kToSrcB.throttle()>(Value);
}

/// One of a tile's equal `Parts` goes to SrcB, from that row on.
template <uint32_t Part, uint32_t Parts, uint32_t Row, bool HandOver>
[[gnu::always_inline]] inline void unpackPartToSrcB() {
  constexpr uint32_t kValues = kTileElements / Parts;
  issue<SETADCXX, counters::kUnpacker1, (Part + 1) * kValues - 1, Part * kValues>();
  issue<SETADC, counters::kUnpacker1, kOutput, kZ, Row>();
  unpack<kToSrcB, HandOver>();
}

template <uint32_t Half>
[[gnu::always_inline]] inline void unpackHalfToSrcB() {
  unpackPartToSrcB<Half, 2, Half * kSlotRows / 2, /*HandOver=*/Half == 1>();
}

[[gnu::always_inline]] inline void returnToWholeTiles() {
  issue<SETADCXX, counters::kUnpacker1, kTileElements - 1, 0>();
  issue<SETADC, counters::kUnpacker1, kOutput, kZ, 0>();
}

/// Each left tile after the first comes during the row of products before its own: slowly, or in two halves, so that
/// no right tile waits long for the shared ports.
template <Rate RateOfLeft>
[[gnu::always_inline]] inline void unpackOperands(uint32_t left, uint32_t right, uint32_t depth, uint32_t width) {
  setRegister<kAtB>(headerOf(left));
  unpackFromRegister<kToSrcB, kAtB>();
  setRegister<kAtA>(headerOf(right));
#pragma nounroll
  for (uint32_t k = 1;; ++k) {
    beginRightRow(width);
    if (k == depth)
      break;
    advance<kAtB, kStepB>();
    if (RateOfLeft == kSlowRate && k == 1)
      setRateOfSrcB<kSlowRate>();
    aimUnpacker<kToSrcB, kAtB>();
    RateOfLeft == kSlowRate ? unpack<kToSrcB>() : unpackHalfToSrcB<0>();
    endRightRow(width);
    if constexpr (RateOfLeft == kFullRate)
      unpackHalfToSrcB<1>();
  }
  endRightRow(width);
  RateOfLeft == kSlowRate ? setRateOfSrcB<kFullRate>() : returnToWholeTiles();
}

ROUTINE void unpackOperandsFast(uint32_t left, uint32_t right, uint32_t depth, uint32_t width) {
  unpackOperands<kFullRate>(left, right, depth, width);
}

ROUTINE void unpackOperandsSlowly(uint32_t left, uint32_t right, uint32_t depth, uint32_t width) {
  unpackOperands<kSlowRate>(left, right, depth, width);
}

/// Whether a left tile can come at the slow rate within a row of products. Each of the two banks of SrcA is filled,
/// changes hands and is multiplied, in turn.
constexpr bool hasTimeForSlowRate(uint32_t width, uint32_t phases, Format right) {
  constexpr uint32_t kSlowBytes = 16, kFullBytes = 64, kHandOverCycles = 11;
  uint32_t filling = tileBytes(right) / kFullBytes, multiplying = kPhaseSteps * passesOf(phases, right);
  uint32_t slowCycles = tileBytes(Format::BF16) / kSlowBytes;
  return width * filling >= slowCycles || width * multiplying >= slowCycles ||
         width * (filling + kHandOverCycles + multiplying) >= 2 * slowCycles;
}

INLINE_ROUTINE void unpackMatmul(uint32_t left, uint32_t right, uint32_t depth, uint32_t gap, uint32_t phases,
                                 Format rightFormat, LoadMode rightMode, uint32_t /*slot*/, uint32_t width) {
  prepareRightTiles(rightFormat, rightMode, gap);
  setRegister<kStepB>(tileBytes(Format::BF16) / kAddressUnit);
  if (depth != 1 && hasTimeForSlowRate(width, phases, rightFormat))
    unpackOperandsSlowly(left, right, depth, width);
  else
    unpackOperandsFast(left, right, depth, width);
}

INLINE_ROUTINE void unpackPop(FIFO_PARAMETERS) {
  uint32_t popped = FIFO.advance();
  tallyAfter<until::kUnpackersIdle>(poppedTally(number), popped);
  if (kIsWatched)
    showWhenIdle(shared().popped[number], popped);
}

INLINE_ROUTINE void unpackEnd() { endAfter<kUnpackThread, until::kUnpackersIdle>(); }

inline void setUpUnpack() {
  for (uint32_t index = 0; index < kUnpackers; ++index) {
    config::Unpacker unit{index};
    storeConfig(unit.inputFormat(), bf16Input(index == 0 ? 0 : kTileElements));
    storeConfig(unit.ySize(), unit.ySize()(1) | unit.zSize()(1));
    storeConfig(unit.outputFormat(), setupFor(Format::BF16, false));
    storeConfig(unit.contextUncompressed(), unit.contextUncompressed()(1) | unit.contextUncompressed(1)(1));
  }
  storeConfig(kToSrcB.output().z, kToSrcB.output().z(kFaceSide * elementBytes(Format::BF16)));
  storeConfig(kToSrcA.contextXSize(), kTileElements | kToSrcA.contextXSize(1)(kTileElements));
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
