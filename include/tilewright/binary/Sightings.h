#pragma once

// Where a model first has a value that is not finite, as --watch and tt-accuracy tell it (docs/checks.md).

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

/// The worst that a tensor holds.
enum class Finiteness : int32_t { Finite, Infinite, Nan };

/// One look at a node's operand or result.
struct Lookout {
  /// Such as "node 'log' makes {}".
  std::string text;
  /// Whether the matrix unit multiplies the tensor, so that its result need not show the value.
  bool isMultiplied = false;

  bool operator==(const Lookout &) const = default;
};

/// A line each for the first NaN, the first infinity before that, and the first of either that the matrix unit
/// multiplies. `seen` is a probe's output, with one Finiteness for each lookout. Both are in the model's order.
std::vector<std::string> describeSightings(std::span<const Lookout> lookouts, std::span<const std::byte> seen);

} // namespace tilewright
