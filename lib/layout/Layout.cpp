#include "tilewright/layout/Layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <utility>

namespace tilewright::layout {

Sharding Sharding::cutting(Triple tiles, Triple parts, Triple strides) {
  Sharding sharding{.parts = parts};
  for (unsigned axis : kAxes) {
    sharding.block[axis] = divideUp(tiles[axis], parts[axis]);
    sharding.strides[axis] = parts[axis] == 1 ? 0 : strides[axis];
  }
  return sharding;
}

Sharding Sharding::adaptedTo(Triple tiles) const {
  Sharding adapted = cutting(tiles, parts, strides);
  for (unsigned axis : kAxes)
    if (tiles[axis] == 1 && parts[axis] > 1)
      adapted.block[axis] = 0;
  return adapted;
}

Sharding Sharding::uncut(unsigned axis, int64_t tiles) const {
  Sharding whole = *this;
  whole.parts[axis] = 1;
  whole.block[axis] = tiles;
  whole.strides[axis] = 0;
  return whole;
}

Triple Sharding::shareOf(Triple tiles) const {
  for (unsigned axis : kAxes)
    tiles[axis] = replicates(axis) ? tiles[axis] : block[axis];
  return tiles;
}

int64_t Sharding::copies() const {
  int64_t copies = 1;
  for (unsigned axis : kAxes)
    copies *= replicates(axis) ? parts[axis] : 1;
  return copies;
}

int64_t Sharding::lastWorker() const {
  int64_t last = 0;
  for (unsigned axis : kAxes)
    last += (parts[axis] - 1) * strides[axis];
  return last;
}

bool Sharding::isWellFormed() const {
  constexpr int64_t kMostWorkers = 1 << 10;
  auto isWithin = [](Triple values, int64_t least, int64_t most) {
    return std::ranges::min(values) >= least && std::ranges::max(values) <= most;
  };
  if (!isWithin(parts, 1, kMostWorkers) || !isWithin(block, 0, INT32_MAX) || !isWithin(strides, 0, kMostWorkers))
    return false;
  std::array order = kAxes;
  std::ranges::sort(order, {}, [&](unsigned axis) { return strides[axis]; });
  int64_t spanned = 1;
  return std::ranges::all_of(order, [&](unsigned axis) {
    return parts[axis] == 1 || strides[axis] >= std::exchange(spanned, spanned + strides[axis] * (parts[axis] - 1));
  });
}

bool Sharding::fits(Triple tiles, int64_t workers) const {
  return lastWorker() < workers &&
         std::ranges::all_of(
             kAxes, [&](unsigned axis) { return block[axis] <= tiles[axis] && partsUsed(axis, tiles) <= parts[axis]; });
}

bool Sharding::formsRectangles(unsigned axis, int64_t gridWidth) const {
  if (parts[axis] == 1 || strides[axis] != 1)
    return parts[axis] > 1 && strides[axis] == gridWidth;
  // Every set starts at a multiple of this.
  int64_t alignment = gridWidth;
  for (unsigned other : kAxes)
    alignment = other == axis ? alignment : std::gcd(alignment, strides[other]);
  return parts[axis] <= alignment || (alignment == gridWidth && parts[axis] % gridWidth == 0);
}

std::optional<Triple> Sharding::partsOf(int64_t worker) const {
  int64_t rest = 0;
  Triple found = partsOf(worker, rest);
  bool takesPart = rest == 0 && std::ranges::all_of(kAxes, [&](unsigned axis) { return found[axis] < parts[axis]; });
  return takesPart ? std::optional(found) : std::nullopt;
}

std::string Sharding::describe() const { return fmt::format("{} workers", fmt::join(parts, "x")); }

Map Layout::homes() const {
  if (!sharding)
    return Map::rowMajor(tiles).then(Map::roundRobin(units));
  constexpr unsigned kOwner = 0, kSlot = 1;
  Triple share = sharding->shareOf(tiles), slotStrides{share[kRows] * share[kColumns], share[kColumns], 1};
  std::vector<Digit> digits;
  for (unsigned axis : kAxes) {
    bool isCut = share[axis] < tiles[axis];
    if (isCut)
      digits.push_back({axis, kOwner, share[axis], 0, sharding->strides[axis]});
    if (!isOneRow || axis == kColumns)
      digits.push_back({axis, kSlot, 1, isCut ? share[axis] : 0, slotStrides[axis]});
  }
  return {3, 2, digits};
}

int64_t Layout::slots() const {
  if (!sharding)
    return divideUp(volumeOf(tiles), units);
  Triple share = sharding->shareOf(tiles);
  return isOneRow ? share[kColumns] : volumeOf(share);
}

} // namespace tilewright::layout
