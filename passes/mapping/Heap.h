#pragma once

#include "tilewright/tt/Primitives.h"

#include <map>

namespace tilewright::tt {

/// Hands out ranges of offsets, first fit.
class Heap {
public:
  std::optional<int64_t> allocate(int64_t bytes, int64_t limit = INT64_MAX) {
    int64_t offset = 0;
    for (auto [used, usedEnd] : taken_) {
      if (used - offset >= bytes)
        break;
      offset = usedEnd;
    }
    if (offset + bytes > limit)
      return std::nullopt;
    taken_[offset] = offset + bytes;
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

  void free(int64_t offset) { taken_.erase(offset); }
  int64_t end() const { return taken_.empty() ? 0 : taken_.rbegin()->second; }
  int64_t peak() const { return peak_; }

private:
  int64_t peak_ = 0;
  std::map<int64_t, int64_t> taken_;
};

inline void setPlace(mlir::Value tensor, Memory memory, int64_t address) {
  TilesAttr before = tilesOf(tensor);
  tensor.setType(typeOf(tensor).cloneWithEncoding(TilesAttr::get(
      tensor.getContext(), before.getFormat(), memory, address, memory == Memory::L1 ? before.getDeal() : nullptr)));
}

} // namespace tilewright::tt
