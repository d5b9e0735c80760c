#include "tilewright/tensor/Tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tilewright {
namespace {

struct TypeFacts {
  std::string_view name;
  size_t bytes;
};

constexpr TypeFacts kTypes[kElementTypeCount] = {{"f32", 4}, {"f16", 2}, {"bf16", 2}, {"f64", 8}, {"bool", 1},
                                                 {"i8", 1},  {"i16", 2}, {"i32", 4},  {"i64", 8}, {"u8", 1},
                                                 {"u16", 2}, {"u32", 4}, {"u64", 8}};

} // namespace

std::string_view nameOf(ElementType type) { return kTypes[static_cast<unsigned>(type)].name; }
size_t bytesOf(ElementType type) { return kTypes[static_cast<unsigned>(type)].bytes; }

std::optional<int64_t> countElements(std::span<const int64_t> shape) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  if (std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; }))
    return std::nullopt;
  if (std::find(shape.begin(), shape.end(), 0) != shape.end())
    return 0;
  int64_t count = 1;
  for (int64_t extent : shape)
    if (__builtin_mul_overflow(count, extent, &count) || count > kMostElements)
      return std::nullopt;
  return count;
}

std::string describe(ElementType type, std::span<const int64_t> shape) {
  return fmt::format("{}[{}]", nameOf(type), fmt::join(shape, ", "));
}

Tensor Tensor::zeros(ElementType type, std::vector<int64_t> shape) {
  std::vector<std::byte> bytes(countElements(shape).value() * bytesOf(type));
  return {type, std::move(shape), std::move(bytes)};
}

} // namespace tilewright
