#pragma once

#include "simulator/coprocessor/Formats.h"

#include <span>

namespace tilewright::simulator::coprocessor {

/// How an unpacker makes wide values of what lies in L1.
struct Conversion {
  DataFormat input, output;
  bool toDst, isUnsigned;
};

/// Rows of sixteen values that follow each other.
struct StoredRows {
  const uint8_t *bytes;
  uint32_t firstBit;
  /// Of block floats: the exponent of the first value's block, the step to the next block's, and where in its block
  /// that value lies. One more exponent than there are rows is read.
  const uint8_t *exponents;
  uint32_t exponentStep, firstInBlock;
};

void decodeRows(const Conversion &conversion, const StoredRows &from, std::span<Row> to);

} // namespace tilewright::simulator::coprocessor
