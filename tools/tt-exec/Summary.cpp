#include "tools/tt-exec/Summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace tilewright::exec {

std::string formatElement(const Tensor &tensor, size_t position) {
  uint64_t bits = 0;
  size_t size = bytesOf(tensor.type);
  std::copy_n(&tensor.bytes[position * size], size, reinterpret_cast<std::byte *>(&bits));
  switch (tensor.type) {
  case ElementType::F32:
    return fmt::to_string(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  case ElementType::F16:
    return fmt::format("{:.5g}", static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(bits))));
  case ElementType::BF16:
    return fmt::format("{:.4g}", std::bit_cast<float>(static_cast<uint32_t>(bits << 16)));
  case ElementType::F64:
    return fmt::to_string(std::bit_cast<double>(bits));
  case ElementType::Bool:
    return bits ? "true" : "false";
  case ElementType::I8:
  case ElementType::I16:
  case ElementType::I32:
  case ElementType::I64:
    return fmt::to_string(static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size));
  default:
    return fmt::to_string(bits);
  }
}

std::string summarize(const Tensor &tensor) {
  constexpr size_t kAtEachEnd = 4;
  size_t count = tensor.bytes.size() / bytesOf(tensor.type);
  std::string elements;
  for (size_t position = 0; position < count; ++position) {
    if (position == kAtEachEnd && count > 2 * kAtEachEnd) {
      elements += ", ...";
      position = count - kAtEachEnd;
    }
    elements += (position ? ", " : "") + formatElement(tensor, position);
  }
  return fmt::format("{} = [{}]", describe(tensor.type, tensor.shape), elements);
}

} // namespace tilewright::exec
