#pragma once

// The machines that a program can be compiled for (docs/meshes.md).

#include "tilewright/target/Chip.h"
#include "tilewright/target/Place.h"

#include <array>
#include <string>

namespace tilewright {

/// The most Ethernet links between two neighbours.
inline constexpr uint32_t kMaxLinks = 4;

/// A rectangle of chips, numbered in row-major order.
struct Mesh {
  std::array<uint32_t, 2> extents{1, 1};
  /// The links between two neighbours, and whether each axis closes into a ring. These guide the compiler's choices and
  /// shape the built-in simulator; a program runs on whatever links the runtime finds.
  uint32_t links = 2;
  std::array<bool, 2> rings{};

  uint32_t chips() const { return extents[0] * extents[1]; }
  uint32_t coordinate(uint32_t chip, uint32_t axis) const { return axis ? chip % extents[1] : chip / extents[1]; }
  /// The number of chips in a group, and a chip's number within its own.
  uint32_t size(MeshAxes axes) const { return axes == MeshAxes::Both ? chips() : extents[static_cast<uint32_t>(axes)]; }
  uint32_t rank(uint32_t chip, MeshAxes axes) const {
    return axes == MeshAxes::Both ? chip : coordinate(chip, static_cast<uint32_t>(axes));
  }
  /// As "2x4".
  std::string shape() const;

  bool operator==(const Mesh &) const = default;
};

/// The chip of rank `r` along `axes` holds `extent` indices of a dimension, from `r * extent` on. Those past the
/// tensor's end are padding, which is zero in an input.
struct Split {
  uint32_t dimension = 0;
  MeshAxes axes = MeshAxes::First;
  int64_t extent = 0;

  bool operator==(const Split &) const = default;
};

struct Target {
  std::string name = "n150";
  /// All chips of the mesh are alike.
  Chip chip = defaultChip();
  Mesh mesh;

  bool operator==(const Target &) const = default;
};

} // namespace tilewright
