#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace tilewright::test {

inline constexpr size_t kSide = 32, kTileWords = kSide * kSide;

/// The bits of some tiles, each row by row.
using Words = std::vector<uint32_t>;

template <typename Result>
Result valueOrThrow(absl::StatusOr<Result> result) {
  if (!result.ok())
    throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

/// Tile by tile, loads `inputs` into the first slots, runs `operations`, and reads the first `outputs` slots back.
/// The operations may use `%round`, which counts the tiles. Every device must give the same bits.
std::vector<Words> runOnSlots(const std::string &operations, const std::vector<Words> &inputs, size_t outputs);

/// A `tensix.map` from `%a` and `%b` in slots 0 and 1 to `%y` in slot `output`.
std::string binaryMap(const std::string &type, const std::string &body, const std::string &resultType, int output,
                      bool coarse = false);

/// A `tensix.reduce` of slot 0 by a binary op.
std::string floatReduce(const std::string &axis, const std::string &op);

/// A `tensix.reduce` that keeps the greatest float of slot 0, and the least of its indices in slot 1.
std::string argmaxReduce(const std::string &axis);

/// From `%a` to `%y`.
inline constexpr char kGelu[] = R"(
  %half = arith.constant 0.5 : f32
  %scale = arith.constant -0.70710678 : f32
  %halved = arith.mulf %a, %half : f32
  %scaled = arith.mulf %a, %scale : f32
  %tail = math.erfc %scaled : f32
  %y = arith.mulf %halved, %tail : f32)";

} // namespace tilewright::test
