#include "codegen/check/Usage.h"

namespace tilewright::check {

size_t PlacedTiles::firstEndingAfter(uint64_t position) const {
  if (tiles_.empty() || tiles_.back().end <= position)
    return tiles_.size();
  return llvm::partition_point(tiles_, [&](const Tile &tile) { return tile.end <= position; }) - tiles_.begin();
}

const PlacedTiles::Tile *PlacedTiles::place(const Tile &tile) {
  size_t index = firstEndingAfter(tile.begin);
  if (index < tiles_.size() && tiles_[index].begin < tile.end)
    return &tiles_[index];
  tiles_.insert(tiles_.begin() + static_cast<ptrdiff_t>(index), tile);
  firstUnused_ = std::min(firstUnused_, index);
  return nullptr;
}

const PlacedTiles::Tile *PlacedTiles::around(uint64_t position) const {
  size_t index = firstEndingAfter(position);
  return index < tiles_.size() && tiles_[index].begin < position ? &tiles_[index] : nullptr;
}

void PlacedTiles::use(uint64_t begin, uint64_t end, UsedTiles &used) {
  // A product goes over the same tiles many times.
  if (firstUnused_ == tiles_.size() || end <= tiles_[firstUnused_].begin)
    return;
  for (size_t index = std::max(firstUnused_, firstEndingAfter(begin));
       index < tiles_.size() && tiles_[index].begin < end; ++index)
    if (!std::exchange(tiles_[index].isUsed, true))
      used.add(tiles_[index].id);
  while (firstUnused_ < tiles_.size() && tiles_[firstUnused_].isUsed)
    ++firstUnused_;
}

void PlacedTiles::dropBefore(uint32_t page) {
  size_t count = firstEndingAfter(position(page, 0));
  tiles_.erase(tiles_.begin(), tiles_.begin() + static_cast<ptrdiff_t>(count));
  firstUnused_ -= std::min(firstUnused_, count);
}

} // namespace tilewright::check
