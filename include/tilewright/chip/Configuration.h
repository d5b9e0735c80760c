#pragma once

// The coprocessor's configuration words (TensixCoprocessor/BackendConfiguration.md). Freestanding.

#include <stdint.h>

namespace tilewright::wormhole {

enum class DataFormat : uint8_t {
  Fp32 = 0,
  Fp16 = 1,
  Bfp8a = 2,
  Bfp4a = 3,
  Tf32 = 4,
  Bf16 = 5,
  Bfp8 = 6,
  Bfp4 = 7,
  Int32 = 8,
  Int16 = 9,
  Fp8 = 10,
  Bfp2a = 11,
  Int8 = 14,
  Bfp2 = 15,
};

/// Some bits of a numbered word. `field(value)` puts a value in place, to be ORed with the word's other fields.
struct Field {
  uint32_t word;
  uint32_t shift = 0;
  uint32_t width = 32;

  constexpr uint32_t mask() const { return ~0u >> (32 - width) << shift; }
  template <typename Value>
  constexpr uint32_t operator()(Value value) const {
    return static_cast<uint32_t>(value) << shift & mask();
  }
  constexpr uint32_t extract(uint32_t bits) const { return (bits & mask()) >> shift; }
};

/// Words that all threads share, written by WRCFG, RMWCIB or a store to mmio::kConfig.
namespace config {
inline constexpr uint32_t kWords = 188;
/// Words from here on have one copy; those below have one for each of the two states.
inline constexpr uint32_t kFirstGlobalWord = 152;

inline constexpr Field kSrcAOverrideFormat{0, 0, 4};
inline constexpr Field kSrcAOverride{0, 4, 1};
inline constexpr Field kSrcBOverrideFormat{0, 5, 4};
inline constexpr Field kSrcBOverride{0, 9, 1};
inline constexpr Field kDstOverrideFormat{0, 10, 4};
inline constexpr Field kDstOverride{0, 14, 1};
inline constexpr Field kStochasticRounding{1, 0, 3};
inline constexpr Field kSrcAUnsigned{1, 15, 1};
inline constexpr Field kSrcBUnsigned{1, 16, 1};
inline constexpr Field kSrcAFormat{1, 17, 4};
inline constexpr Field kSrcBFormat{1, 21, 4};
/// What the packers convert Dst to first.
inline constexpr Field kDstFormat{1, 25, 4};
inline constexpr Field kMatrixFp32{1, 29, 1};
inline constexpr Field kVectorFp32{1, 30, 1};
inline constexpr Field kMatrixInt8{1, 31, 1};
inline constexpr Field kKeepSrcDenormals{2, 0, 1};
inline constexpr Field kKeepDstDenormals{2, 1, 1};
inline constexpr Field kReluMode{2, 2, 4};
inline constexpr Field kReluThreshold{2, 6, 16};
inline constexpr Field kStateReset{4};
inline constexpr Field kDstBase{6, 0, 16};
inline constexpr Field kPackShiftEnable{7, 0, 1};
inline constexpr Field kPackShiftPerFace{7, 1, 1};
inline constexpr Field kPackRead32Bits{14, 0, 1};
inline constexpr Field kPackReadUnsigned{14, 1, 1};
inline constexpr Field kPackReadRaw{14, 2, 1};
inline constexpr Field kPackRoundToTf32{14, 3, 1};
inline constexpr Field kPackFaceSetEnable{15, 8, 1};
inline constexpr Field kPackMaskToMinusInfinity{20, 16, 1};
/// The first word that REG2FLOP reaches.
inline constexpr uint32_t kFirstScalarUnitWord = 52;
inline constexpr Field kPackAllUncompressed{58, 17, 4};
inline constexpr Field kPackAllUncompressedEnable{58, 21, 1};
inline constexpr Field kInvalidateInstructionCaches{157, 0, 5};
/// One bit for each of T0 to T2.
inline constexpr Field kThreadResetPcEnable{161, 0, 3};
inline constexpr Field kNcResetPc{162};
inline constexpr Field kNcResetPcEnable{163, 0, 1};
inline constexpr Field kRandomSeed{164};
inline constexpr Field kPackShift{165, 0, 5};

constexpr Field threadResetPc(uint32_t thread) { return {158 + thread}; }
/// Which column mask a face's row uses, in one of four sets.
constexpr Field packRowMask(uint32_t set, uint32_t row) { return {16 + set, 2 * row, 2}; }
constexpr Field packColumnMask(uint32_t index) { return {20 + index, 0, 16}; }

/// Byte strides of one channel of the address counters.
struct Strides {
  Field base, x, y, z, w;
};
constexpr Strides strides(Field base, uint32_t word) {
  return {base, {word, 0, 12}, {word, 12, 12}, {word + 1, 0, 12}, {word + 1, 12, 16}};
}
inline constexpr Strides kPackInput = strides({12, 0, 16}, 8);
inline constexpr Strides kPackOutput = strides({13, 0, 16}, 10);

/// Unpacker 0 fills SrcA or Dst, and unpacker 1 SrcB. Fields that take a context exist once for each.
struct Unpacker {
  uint32_t index;

  constexpr Field at(uint32_t word, uint32_t shift = 0, uint32_t width = 32) const {
    return {word + 40 * index, shift, width};
  }
  constexpr Field inputFormat() const { return at(52, 0, 4); }
  constexpr Field uncompressed() const { return at(52, 4, 1); }
  constexpr Field noExponentSection() const { return at(52, 5, 1); }
  constexpr Field xSize() const { return at(52, 16, 16); }
  constexpr Field ySize() const { return at(53, 0, 8); }
  constexpr Field zSize() const { return at(53, 16, 8); }
  constexpr Field wSize() const { return at(54, 0, 8); }
  constexpr Field headerSize() const { return at(55, 24, 8); }
  constexpr Field outputFormat() const { return at(60, 0, 4); }
  constexpr Field throttle() const { return at(60, 4, 2); }
  constexpr Field contextCountLog2() const { return at(60, 6, 2); }
  constexpr Field transpose() const { return at(60, 8, 1); }
  constexpr Field tilize() const { return at(60, 9, 1); }
  constexpr Field advanceSrcRow() const { return at(60, 10, 1); }
  constexpr Field toDst() const { return at(60, 11, 1); }
  constexpr Field upsampleRate() const { return at(60, 12, 2); }
  constexpr Field formatsFromContext() const { return at(60, 14, 1); }
  /// In 16-byte units. Without tilize(), these bits are column shifts.
  constexpr Field tilizePitch() const { return at(60, 16, 12); }
  constexpr Field columnShift(uint32_t context = 0) const { return at(60, 16 + 4 * context, 4); }
  constexpr Field contextUncompressed(uint32_t context = 0) const { return at(61, context, 1); }
  constexpr Field contextToDst(uint32_t context = 0) const { return at(61, 4 + context, 1); }
  constexpr Field forceExponent() const { return at(61, 8, 1); }
  constexpr Field fifoLimit() const { return at(62, 0, 17); }
  constexpr Field fifoSize() const { return at(63, 0, 17); }
  /// The L1 address / 16 - 1: the unpacker skips a 16-byte header.
  constexpr Field address(uint32_t context = 0) const { return at(64 + context); }
  /// In values, where 64 is row 0.
  constexpr Field outputStart(uint32_t context = 0) const { return at(72 + context / 2, context % 2 * 16, 16); }
  constexpr Field contextXSize(uint32_t context = 0) const { return at(74 + context / 2, context % 2 * 16, 16); }
  constexpr Field addressOffset(uint32_t context = 0) const { return at(80 + context, 0, 16); }
  constexpr Field contextInputFormat(uint32_t context = 0) const { return at(80 + context, 16, 4); }
  constexpr Field contextOutputFormat(uint32_t context = 0) const { return at(80 + context, 20, 4); }
  constexpr Field forcedExponent() const { return {41 + 8 * index, 0, 8}; }
  constexpr Field addOutputCounters() const { return {41 + 8 * index, 8, 1}; }
  constexpr Strides output() const { return strides({40 + 8 * index, 16, 16}, 44 + 2 * index); }
};

struct Packer {
  uint32_t index;

  constexpr Field at(uint32_t word, uint32_t shift = 0, uint32_t width = 32) const {
    return {word + 28 * (index % 2) + 40 * (index / 2), shift, width};
  }
  constexpr Field rowStartSectionSize() const { return at(56, 0, 16); }
  constexpr Field exponentSectionSize() const { return at(56, 16, 16); }
  /// The L1 address / 16 - 1, unless noHeader(). Bit 31 of packer 0's makes the others relative to it.
  constexpr Field address() const { return at(57); }
  constexpr Field uncompressed() const { return at(58, 0, 1); }
  constexpr Field addAddressOffset() const { return at(58, 1, 1); }
  constexpr Field counterThread() const { return at(58, 2, 2); }
  constexpr Field outputFormat() const { return at(58, 4, 4); }
  constexpr Field inputFormat() const { return at(58, 8, 4); }
  constexpr Field noSharedExponent() const { return at(58, 12, 1); }
  constexpr Field noHeader() const { return at(58, 15, 1); }
  constexpr Field fromL1() const { return at(58, 16, 1); }
  constexpr Field downsampleMask() const { return at(59, 0, 16); }
  constexpr Field exponentThresholdEnable() const { return at(59, 20, 1); }
  constexpr Field accumulate() const { return at(59, 21, 1); }
  constexpr Field noZeroFlags() const { return at(59, 22, 1); }
  constexpr Field exponentThreshold() const { return at(59, 24, 8); }
  constexpr Field rowMaskSet() const { return {20, 17 + 2 * index, 2}; }
  constexpr Field rowsPerFace() const { return {24 + index, 8, 8}; }
  constexpr Field facesBeforeRows() const { return {24 + index, 23, 1}; }
  /// Both in 32-byte units.
  constexpr Field fifoLimit() const { return {88 + 2 * (index % 2) + 40 * (index / 2), 0, 17}; }
  constexpr Field fifoSize() const { return {fifoLimit().word + 1, 0, 17}; }
  constexpr Field firstDstRow() const { return {152 + index, 0, 12}; }
};
} // namespace config

/// Words of which each thread has its own, written by SETC16.
namespace thread_config {
inline constexpr uint32_t kWords = 57;
inline constexpr Field kState{0, 0, 1};
inline constexpr Field kDstOffset{1, 0, 12};
inline constexpr Field kUpperAddressModes{2, 0, 1};
inline constexpr Field kSrcABase{3, 0, 2};
inline constexpr Field kSrcARowFromAddress{3, 2, 1};
inline constexpr Field kSrcBBase{4, 0, 2};
inline constexpr Field kKeepSrcAValid{5, 0, 1};
inline constexpr Field kKeepSrcBValid{5, 1, 1};
inline constexpr Field kFidelityBase{6, 0, 2};
inline constexpr Field kForceFp16{56, 0, 1};

constexpr Field unpackContextOffset(uint32_t unpacker) { return {39, 8 * unpacker, 4}; }
constexpr Field unpackContextReset(uint32_t unpacker) { return {39, 8 * unpacker + 4, 1}; }
constexpr Field unpackContextIncrement(uint32_t unpacker) { return {39, 8 * unpacker + 5, 1}; }

/// How an address mode moves one counter. `fromMark` steps the counter's saved copy, and returns to that.
struct Step {
  Field increment, fromMark, clear;
};
constexpr Step step(uint32_t word, uint32_t shift, uint32_t width) {
  return {{word, shift, width}, {word, shift + width, 1}, {word, shift + width + 1, 1}};
}

/// One of the eight address modes of the matrix and vector units (RWCs.md).
struct AddressMode {
  uint32_t index;

  constexpr Step srcA() const { return step(7 + 2 * index, 0, 6); }
  constexpr Step srcB() const { return step(7 + 2 * index, 8, 6); }
  constexpr Step dst() const { return step(23 + index, 0, 10); }
  constexpr Field dstToMark() const { return {23 + index, 12, 1}; }
  constexpr Field fidelityIncrement() const { return {23 + index, 13, 2}; }
  constexpr Field fidelityClear() const { return {23 + index, 15, 1}; }
  constexpr Field biasIncrement() const { return {48 + index, 0, 4}; }
  constexpr Field biasClear() const { return {48 + index, 4, 1}; }
};

/// One of the packers' address modes (PACR.md). Channel 0 is the input, and channel 1 the output.
struct PackAddressMode {
  uint32_t index;

  constexpr Step y(uint32_t channel) const { return step(31 + index, 6 * channel, 4); }
  constexpr Field zIncrement(uint32_t channel) const { return {31 + index, 12 + 2 * channel, 1}; }
  constexpr Field zClear(uint32_t channel) const { return {31 + index, 13 + 2 * channel, 1}; }
};
} // namespace thread_config

} // namespace tilewright::wormhole
