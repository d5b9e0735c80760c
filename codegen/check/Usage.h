#pragma once

// Which tiles a kernel makes use of. A loop that stops short, or an address that is off within the right page, breaks
// no bound, but leaves a tile unused or cuts one in two.

#include "codegen/check/Bytecode.h"

#include "llvm/ADT/BitVector.h"

namespace tilewright::check {

/// A tile of a buffer, numbered so that those of one worker or channel follow each other.
struct TileId {
  Origin origin = kNoOrigin;
  uint32_t number = 0;
};

/// The tiles that any worker has used in the current kernel.
class UsedTiles {
public:
  void add(TileId first, uint32_t count = 1) {
    llvm::BitVector &bits = of(first.origin).bits;
    if (bits.size() < first.number + count)
      bits.resize(first.number + count);
    bits.set(first.number, first.number + count);
  }
  /// Data decides which.
  void addAny(Origin origin) { of(origin).mayBeAll = true; }

  /// Counts a buffer's, and forgets them.
  uint32_t take(Origin origin) {
    Tiles tiles = std::exchange(of(origin), {});
    return tiles.mayBeAll ? UINT32_MAX : tiles.bits.count();
  }

private:
  struct Tiles {
    llvm::BitVector bits;
    bool mayBeAll = false;
  };
  Tiles &of(Origin origin) {
    if (origin >= buffers_.size())
      buffers_.resize(origin + 1);
    return buffers_[origin];
  }

  std::vector<Tiles> buffers_;
};

/// The whole tiles that reads have put into the pages of one FIFO. Pages count from the kernel's start.
class PlacedTiles {
public:
  /// Bytes of a page. They are in order by their position, which is the page in its high half and a byte in its low.
  struct Tile {
    uint64_t begin = 0, end = 0;
    TileId id;
    bool isUsed = false;
  };
  static uint64_t position(uint32_t page, uint32_t byte) { return uint64_t{page} << 32 | byte; }

  void clear() {
    tiles_.clear();
    firstUnused_ = 0;
  }

  /// Gives the tile that is in the way, if there is one.
  const Tile *place(const Tile &tile);
  /// The tile that has bytes on both sides of `position`, if there is one.
  const Tile *around(uint64_t position) const;
  void use(uint64_t begin, uint64_t end, UsedTiles &used);
  /// Forgets the pages before this one.
  void dropBefore(uint32_t page);

private:
  size_t firstEndingAfter(uint64_t position) const;

  std::vector<Tile> tiles_;
  size_t firstUnused_ = 0;
};

} // namespace tilewright::check
