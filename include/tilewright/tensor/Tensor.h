#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

/// Binaries store these numbers.
enum class ElementType : uint8_t { F32, F16, BF16, F64, Bool, I8, I16, I32, I64, U8, U16, U32, U64 };
inline constexpr unsigned kElementTypeCount = 13;

/// "f32", "bool", "u8", ...
std::string_view nameOf(ElementType type);
/// A bool takes one byte.
size_t bytesOf(ElementType type);
constexpr bool isFloat(ElementType type) { return type <= ElementType::F64; }

/// Nothing if an extent is negative or the count is too large for its bytes to be addressed.
std::optional<int64_t> countElements(std::span<const int64_t> shape);

/// "f32[2, 19]".
std::string describe(ElementType type, std::span<const int64_t> shape);

/// A tensor in host memory: little-endian elements in row-major order.
struct Tensor {
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;

  static Tensor zeros(ElementType type, std::vector<int64_t> shape);

  template <typename Element>
  std::span<Element> elements() {
    return {reinterpret_cast<Element *>(bytes.data()), bytes.size() / sizeof(Element)};
  }
  template <typename Element>
  std::span<const Element> elements() const {
    return {reinterpret_cast<const Element *>(bytes.data()), bytes.size() / sizeof(Element)};
  }

  bool operator==(const Tensor &) const = default;
};

} // namespace tilewright
