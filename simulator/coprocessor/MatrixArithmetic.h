#pragma once

#include "simulator/coprocessor/Formats.h"

namespace tilewright::simulator::coprocessor {

/// How the matrix unit treats floating-point values (MatrixUnitArithmetic.md).
struct MatrixMode {
  bool shortExponent;
  bool fp32;
  uint32_t phase;
  /// The bits of SrcA and SrcB that reach the multipliers.
  uint32_t bitsOfA, bitsOfB;

  bool operator==(const MatrixMode &) const = default;
};

// Each updates rows of wide values in `sums`, and returns how many the accumulator erratum has spoiled.

/// sums += b · a, where `a` has 16 rows.
uint32_t addMatrixProduct(const MatrixMode &mode, const Row *a, const Row *b, Row *sums, uint32_t rows);
/// Eight rows of sums += a × b, or of sums += a + b.
uint32_t addElementwise(const MatrixMode &mode, bool multiply, const Row *a, const Row *b, Row *sums);

/// Copies the `kept` bits of the values in some columns, a mask. A value without any of `nonzero` becomes zero.
void moveRows(const Row *from, Row *to, uint32_t rows, uint32_t nonzero, uint32_t kept, uint32_t columns);

} // namespace tilewright::simulator::coprocessor
