#include "tilewright/layout/Map.h"

#include <algorithm>

namespace tilewright::layout {

Map::Map(unsigned inputs, unsigned outputs, std::vector<Digit> digits) : layers_{{inputs, outputs, std::move(digits)}} {
  assert(inputs <= kMostIndices && outputs <= kMostIndices);
}

Map Map::identity(unsigned count) {
  std::vector<Digit> digits;
  for (unsigned index = 0; index < count; ++index)
    digits.push_back({index, index});
  return {count, count, digits};
}

Map Map::blocks(int64_t size) { return {1, 2, {{0, 0, size}, {0, 1, 1, size}}}; }

Map Map::roundRobin(int64_t units) { return {1, 2, {{0, 0, 1, units}, {0, 1, units}}}; }

Map Map::rowMajor(std::span<const int64_t> shape) {
  std::vector<Digit> digits;
  for (unsigned dimension = 0; dimension < shape.size(); ++dimension) {
    for (Digit &outer : digits)
      outer.stride *= shape[dimension];
    digits.push_back({dimension, 0});
  }
  return {static_cast<unsigned>(shape.size()), 1, digits};
}

Map Map::faces() {
  constexpr int64_t kFace = kFaceSide * kFaceSide;
  return {2,
          1,
          {{0, 0, kFaceSide, 0, 2 * kFace},
           {1, 0, kFaceSide, 0, kFace},
           {0, 0, 1, kFaceSide, kFaceSide},
           {1, 0, 1, kFaceSide}}};
}

Map Map::tiles() {
  constexpr int64_t kSide = 2 * kFaceSide;
  Map cut(3, 5, {{0, 0}, {1, 1, kSide}, {2, 2, kSide}, {1, 3, 1, kSide}, {2, 4, 1, kSide}});
  return cut.then(identity(3).beside(faces()));
}

Map Map::then(const Map &next) const {
  assert(outputs() == next.inputs());
  Map both = *this;
  both.layers_.insert(both.layers_.end(), next.layers_.begin(), next.layers_.end());
  return both;
}

Map Map::beside(const Map &other) const {
  if (layers_.size() != other.layers_.size())
    return layers_.size() < other.layers_.size() ? then(identity(outputs())).beside(other)
                                                 : beside(other.then(identity(other.outputs())));
  Map both = *this;
  for (size_t number = 0; number < layers_.size(); ++number) {
    Layer &layer = both.layers_[number];
    for (Digit digit : other.layers_[number].digits) {
      digit.from += layer.inputs;
      digit.to += layer.outputs;
      layer.digits.push_back(digit);
    }
    layer.inputs += other.layers_[number].inputs;
    layer.outputs += other.layers_[number].outputs;
    assert(layer.inputs <= kMostIndices && layer.outputs <= kMostIndices);
  }
  return both;
}

} // namespace tilewright::layout
