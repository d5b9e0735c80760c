// Storage is plain fp32, because that view is the common one. The cells of the other view are shuffled on the way.

#include "simulator/coprocessor/Dst.h"

#include <algorithm>

namespace tilewright::simulator::coprocessor {
namespace {

bool holdsLowHalves(uint32_t cellRow) { return cellRow & 8; }

} // namespace

void Dst::clear(uint32_t firstCellRow, uint32_t count) {
  std::fill_n(flaws_.begin() + firstCellRow, count, kAllColumns | kCleared);
}

Row Dst::read(Address at) const {
  if (flaws(at) & kCleared)
    return {};
  Row values = rows_[storageIndex(at.cellRow())];
  if (!at.is32Bit)
    for (uint32_t &value : values)
      value = holdsLowHalves(at.cellRow()) ? value & 0xFFFF : toCell(value, false);
  return values;
}

void Dst::write(Address at, const Row &values, uint32_t columns) {
  define(at, columns);
  overwrite(at, values, columns);
}

void Dst::mend(Address at, uint32_t columns) {
  uint32_t &flaws = flaws_[at.cellRow()];
  if (flaws & kCleared)
    overwrite(at, {}, kAllColumns);
  flaws = flaws & kAllColumns & ~columns ? flaws & ~columns & ~kCleared : 0;
}

void Dst::overwrite(Address at, const Row &values, uint32_t columns) {
  Row &stored = rows_[storageIndex(at.cellRow())];
  Row merged = values;
  if (!at.is32Bit)
    for (uint32_t i = 0; i < merged.size(); ++i)
      merged[i] = holdsLowHalves(at.cellRow()) ? (stored[i] & kBf16Bits) | (values[i] & 0xFFFF)
                                               : fromCell(values[i], false) | (stored[i] & 0xFFFF);
  if (columns != kAllColumns)
    for (uint32_t i = 0; i < merged.size(); ++i)
      if (!(columns >> i & 1))
        merged[i] = stored[i];
  stored = merged;
}

} // namespace tilewright::simulator::coprocessor
