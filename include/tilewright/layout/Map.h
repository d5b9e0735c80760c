#pragma once

// The algebra behind every layout: maps from indices to indices that only cut, permute and merge digits. Sizes need not
// be powers of two. A map applies to plain integers, and to any symbolic index with + and * and either / or floorDiv.

#include <array>
#include <cassert>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace tilewright::layout {

inline constexpr int64_t kFaceSide = 16;

/// Adds `input[from] / divisor % radix * stride` to `output[to]`. Without a radix, the quotient is not wrapped.
struct Digit {
  unsigned from, to;
  int64_t divisor = 1, radix = 0, stride = 1;
};

class Map {
public:
  static constexpr unsigned kMostIndices = 6;

  Map(unsigned inputs, unsigned outputs, std::vector<Digit> digits);

  static Map identity(unsigned count);
  /// From an index to its block of `size`, and its place in that block. This is how a dimension is split over chips.
  static Map blocks(int64_t size);
  /// From a position to the one of `units` whose turn it is, and to how many that unit has had before.
  static Map roundRobin(int64_t units);
  /// From an index of `shape` to its position.
  static Map rowMajor(std::span<const int64_t> shape);
  /// From a row and a column of a tile to the element's position, which runs through one face after another.
  static Map faces();
  /// From a batch, a row and a column to those of their tile, and the element's position in it.
  static Map tiles();

  /// `next` applied to the outputs of this map.
  Map then(const Map &next) const;
  /// This map on the first inputs, and `other` on the rest.
  Map beside(const Map &other) const;

  unsigned inputs() const { return layers_.front().inputs; }
  unsigned outputs() const { return layers_.back().outputs; }

  /// Entries past the outputs are zero.
  template <typename Index>
  std::array<Index, kMostIndices> operator()(std::initializer_list<Index> index) const {
    assert(index.size() == inputs());
    std::array<Index, kMostIndices> values, next;
    Index zero = *index.begin() * int64_t{0};
    std::copy(index.begin(), index.end(), values.begin());
    for (const Layer &layer : layers_) {
      next.fill(zero);
      for (const Digit &digit : layer.digits) {
        Index value = digit.divisor == 1 ? values[digit.from] : quotient(values[digit.from], digit.divisor);
        next[digit.to] = next[digit.to] + (digit.radix == 0 ? value : value % digit.radix) * digit.stride;
      }
      values = next;
    }
    return values;
  }

private:
  struct Layer {
    unsigned inputs, outputs;
    std::vector<Digit> digits;
  };

  template <typename Index>
  static Index quotient(const Index &index, int64_t divisor) {
    if constexpr (requires { index.floorDiv(divisor); })
      return index.floorDiv(divisor);
    else
      return index / divisor;
  }

  std::vector<Layer> layers_;
};

template <typename Index>
Index elementInTile(Index row, Index column) {
  static const Map kFaces = Map::faces();
  return kFaces({row, column})[0];
}

} // namespace tilewright::layout
