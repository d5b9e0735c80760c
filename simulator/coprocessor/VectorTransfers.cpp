// Between the vector registers and Dst: SFPLOAD.md and SFPSTORE.md.

#include "simulator/coprocessor/VectorLanes.h"

namespace tilewright::simulator::coprocessor {
namespace {

bool is32Bit(uint32_t transfer) {
  return transfer == kFp32 || transfer == kInt32 || transfer == kInt32AllLanes || transfer == kInt32Complement;
}

} // namespace

uint32_t VectorUnit::dstFormat() {
  if (mode_ != kLikeSrcB)
    return mode_;
  return backend_[config::kVectorFp32] ? kFp32 : hasShortExponent(backend_.srcFormat(1)) ? kFp16 : kBf16;
}

Dst::Address VectorUnit::dstAddress(uint32_t format, LaneOption oddColumns, uint32_t &parity) {
  if (options_[oddColumns] && options_[oddColumns] != kAllLanes)
    backend_.unsupported("exchanging columns in some lanes only");
  parity = address_ & 2 || options_[oddColumns];
  return {address_ & 0x3FC,
          is32Bit(format) || (oddColumns == kStoreOddColumns && (format == kLow16 || format == kHigh16))};
}

void VectorUnit::load() {
  uint32_t format = dstFormat(), index = vd_, parity;
  uint32_t lanes = (format == kInt32AllLanes ? kAllLanes : enabledLanes()) & ~options_[kNoLoad];
  Dst::Address at = dstAddress(format, kLoadOddColumns, parity);
  if (index >= kWritableVectorRegisters || !lanes)
    return;
  if (format != kZero)
    backend_.willReadDst(kVector, at, kLaneRows, columnsOf(kAllLanes, 0) << parity);

  Lanes values;
  for (uint32_t row = 0; row < kLaneRows; ++row) {
    Row columns = backend_.dst.read(at + row);
    for (size_t i = 0; i < kLanesPerRow; ++i)
      values[row * kLanesPerRow + i] = parity ? columns[2 * i + 1] : columns[2 * i];
  }
  auto convert = [&](auto function) { values = map(function, values); };
  auto signOf = [](uint32_t cell) { return (cell & 0x8000) << 16; };
  switch (format) {
  case kFp16:
    values = select(options_[kFp16Infinity] & lanesWhere([](uint32_t x) { return (x & 0x7FFF) == 0x7FFF; }, values),
                    map([&](uint32_t x) { return signOf(x) | kExponent; }, values),
                    map([](uint32_t x) { return lengthenExponent(fromCell(x, true)); }, values));
    break;
  case kBf16:
    convert([](uint32_t x) { return fromCell(x, false); });
    break;
  case kInt32Complement:
    convert(fromSignMagnitude);
    break;
  case kInt8:
    convert([&](uint32_t x) { return signOf(x) | (x >> 5 & 0x7F); });
    break;
  case kInt8Complement:
    convert([&](uint32_t x) { return fromSignMagnitude(signOf(x) | (x >> 5 & 0x3FF)); });
    break;
  case kInt16:
    convert([&](uint32_t x) { return signOf(x) | (x & 0x7FFF); });
    break;
  case kHigh16:
    convert([](uint32_t x) { return x << 16; });
    break;
  case kLow16Only:
    values = map([](uint32_t x, uint32_t old) { return merge(0xFFFF, x, old); }, values, read(index));
    break;
  case kHigh16Only:
    values = map([](uint32_t x, uint32_t old) { return merge(0xFFFF, old, x << 16); }, values, read(index));
    break;
  case kZero:
    values = {};
    break;
  default:
    break;
  }
  write(index, values, lanes);
  if (uint32_t capturing = lanes & options_[kSwapIndices] & options_[kCaptureIndices]; capturing && index < 4)
    write(index + 4, generate([&](uint32_t lane) { return (at.row << 4) + 2 * lane + parity; }), capturing);
}

void VectorUnit::store() {
  uint32_t format = dstFormat(), parity;
  uint32_t lanes = (format == kInt32AllLanes ? kAllLanes : enabledLanes()) & ~options_[kNoStore];
  Dst::Address at = dstAddress(format, kStoreOddColumns, parity);
  if (takesAsTemplate())
    return;

  Lanes values = read(vd_);
  auto convert = [&](auto function) { values = map(function, values); };
  auto smallInteger = [](uint32_t x) { return toCell((x & kSign) | kInt8Exponent | (x & 0x3FF) << 13, true); };
  // These two modes bypass the shuffle that a 32-bit value gets.
  auto unshuffled = [](uint32_t high, uint32_t low) { return fromCell(high, false) | (low & 0xFFFF); };
  switch (format) {
  case kFp16:
    convert([](uint32_t x) { return toCell(flushKeepingSign(shortenExponent(x)), true); });
    break;
  case kBf16:
    convert([](uint32_t x) { return toCell(flushKeepingSign(x), false); });
    break;
  case kFp32:
    convert(flushKeepingSign);
    break;
  case kInt32Complement:
    convert(toSignMagnitude);
    break;
  case kInt8:
    convert(smallInteger);
    break;
  case kInt8Complement:
    convert([&](uint32_t x) { return smallInteger(toSignMagnitude(x)); });
    break;
  case kInt16:
    convert([](uint32_t x) { return merge(0x7FFF, x, x >> 16); });
    break;
  case kHigh16Only:
    convert([](uint32_t x) { return x >> 16; });
    break;
  case kLow16:
    convert([&](uint32_t x) { return unshuffled(x, x >> 16); });
    break;
  case kHigh16:
    convert([&](uint32_t x) { return unshuffled(x >> 16, x); });
    break;
  case kZero:
    values = {};
    break;
  default:
    break;
  }

  backend_.willWriteDst(kVector, at, 5);
  for (uint32_t row = 0; row < kLaneRows; ++row) {
    const uint32_t *first = &values[size_t{row} * kLanesPerRow];
    uint32_t columns = columnsOf(lanes, row) << parity;
    if (at.is32Bit && lanes == kAllLanes) {
      backend_.dst.define(at + row, columns);
      Row &stored = backend_.dst.storage(at + row);
      for (size_t i = 0; i < kLanesPerRow; ++i)
        stored[2 * i + parity] = first[i];
    } else if (columns) {
      Row spread;
      for (size_t i = 0; i < spread.size(); ++i)
        spread[i] = first[i / 2];
      backend_.dst.write(at + row, spread, columns);
    }
  }
}

} // namespace tilewright::simulator::coprocessor
