#pragma once

#include "simulator/coprocessor/Formats.h"

#include <functional>
#include <numeric>

namespace tilewright::simulator::coprocessor {

/// The accumulator registers: 1024 rows of 16-bit cells, which pair up as 512 rows of 32-bit values (Dst.md).
class Dst {
public:
  static constexpr uint32_t kAllColumns = 0xFFFF;
  /// Beside the mask of a row's undefined columns, flaws() says why they are undefined. With neither bit, a partial
  /// write to a cleared row has left them out.
  static constexpr uint32_t kCleared = 1 << 16, kNeverWritten = 1 << 17;

  /// A row in either view.
  struct Address {
    uint32_t row;
    bool is32Bit;

    Address operator+(uint32_t rows) const { return {row + rows, is32Bit}; }
    /// The row of cells; for a 32-bit row, that of its upper halves.
    uint32_t cellRow() const { return is32Bit ? (row & 0x1F8) << 1 | (row & 0x207) : row & 0x3FF; }
  };

  Dst() { flaws_.fill(kAllColumns | kNeverWritten); }

  uint32_t flaws(Address at) const { return flaws_[at.cellRow()]; }
  /// Whether any of some rows within one aligned group of eight has a flaw.
  bool hasFlaws(Address at, uint32_t rows) const {
    const uint32_t *first = &flaws_[at.cellRow()];
    if (rows == 8)
      return std::reduce(first, first + 8, 0U, std::bit_or()) != 0;
    return std::reduce(first, first + rows, 0U, std::bit_or()) != 0;
  }
  /// Marks rows of cells as ZEROACC does.
  void clear(uint32_t firstCellRow, uint32_t count);

  /// 32-bit values, or 16-bit cells. A cleared row reads as zero.
  Row read(Address at) const;
  void write(Address at, const Row &values, uint32_t columns = kAllColumns);

  /// The storage of a 32-bit row; those of an aligned group of eight follow each other. Call define() before writing.
  Row &storage(Address at) { return rows_[storageIndex(at.cellRow())]; }
  /// Notes that some columns are about to be written. A cleared row first takes the zeros that it stood for.
  void define(Address at, uint32_t columns) {
    if (flaws(at))
      mend(at, columns);
  }

private:
  static uint32_t storageIndex(uint32_t cellRow) { return cellRow >> 4 << 3 | (cellRow & 7); }
  void mend(Address at, uint32_t columns);
  void overwrite(Address at, const Row &values, uint32_t columns);

  alignas(64) std::array<Row, wormhole::kDstRows32> rows_{};
  std::array<uint32_t, wormhole::kDstRows16> flaws_;
};

} // namespace tilewright::simulator::coprocessor
