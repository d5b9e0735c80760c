#pragma once

// What a packer does to values (Packers/FormatConversion.md and Accumulation.md).

#include "simulator/coprocessor/Formats.h"

#include <absl/types/span.h>

#include <vector>

namespace tilewright::simulator::coprocessor {

/// From Dst to the packer's intermediate format.
struct EarlyConversion {
  DataFormat format;
  bool from32Bits, raw, toTf32, isUnsigned;
  uint32_t integerShift;

  /// Turns values or cells of Dst into wide values. Integers are sign-magnitude; 16-bit ones stay as they are.
  void apply(absl::Span<uint32_t> values) const;
};

/// Appends wide values to `data` in an L1 format. Block formats take whole blocks, and add a byte to `exponents` for
/// each.
void encode(absl::Span<uint32_t> values, DataFormat from, DataFormat to, std::vector<uint8_t> &data,
            std::vector<uint8_t> &exponents);

/// l1 += data, as L1's own adders do it.
void accumulate(DataFormat format, absl::Span<const uint8_t> data, uint8_t *l1);

} // namespace tilewright::simulator::coprocessor
