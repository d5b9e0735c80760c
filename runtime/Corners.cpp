#include "tilewright/runtime/Corners.h"

#include <cstring>

namespace tilewright::runtime {
namespace {

using Shape = std::span<const int64_t>;

/// Calls `copy(offset in the corner, offset in the whole, bytes)` for each run of bytes.
template <typename Copy>
void forEachRun(ElementType type, Shape corner, Shape whole, Copy copy) {
  size_t outer = corner.size(), bytes = bytesOf(type), stride = bytes;
  while (outer > 0 && bytes == stride) {
    --outer;
    bytes *= corner[outer];
    stride *= whole[outer];
  }
  for (int64_t run = 0, runs = bytes ? countElements(corner.first(outer)).value_or(0) : 0; run < runs; ++run) {
    size_t offset = 0, step = stride;
    for (int64_t axis = static_cast<int64_t>(outer), rest = run; axis-- > 0; rest /= corner[axis], step *= whole[axis])
      offset += rest % corner[axis] * step;
    copy(run * bytes, offset, bytes);
  }
}

} // namespace

std::vector<std::byte> padToBound(const Binding &binding, Shape shape, std::span<const std::byte> elements,
                                  bool withGarbage) {
  int garbage = isFloat(binding.type) ? 0xFF : binding.type == ElementType::Bool ? 1 : 0x7F;
  std::vector whole(countElements(binding.shape).value_or(0) * bytesOf(binding.type),
                    static_cast<std::byte>(withGarbage ? garbage : 0));
  forEachRun(binding.type, shape, binding.shape, [&](size_t inCorner, size_t inWhole, size_t bytes) {
    std::memcpy(&whole[inWhole], &elements[inCorner], bytes);
  });
  return whole;
}

Tensor cropTo(std::vector<int64_t> shape, Tensor whole) {
  if (shape == whole.shape)
    return whole;
  Tensor corner = Tensor::zeros(whole.type, std::move(shape));
  forEachRun(whole.type, corner.shape, whole.shape, [&](size_t inCorner, size_t inWhole, size_t bytes) {
    std::memcpy(&corner.bytes[inCorner], &whole.bytes[inWhole], bytes);
  });
  return corner;
}

} // namespace tilewright::runtime
