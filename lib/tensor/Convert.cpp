#include "tilewright/tensor/Convert.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tilewright {
namespace {

/// Holds every value of every element type.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

struct Half {
  _Float16 value;
};
struct BrainFloat {
  uint16_t bits;
};
struct Flag {
  uint8_t byte;
};

Number widen(Half element) { return static_cast<float>(element.value); }
Number widen(BrainFloat element) { return std::bit_cast<float>(uint32_t{element.bits} << 16); }
Number widen(Flag element) { return element.byte != 0; }
Number widen(auto element) { return element; }

/// Any value will do if none is equal.
void narrow(Number number, Half &element) { element.value = static_cast<_Float16>(static_cast<float>(number)); }
void narrow(Number number, BrainFloat &element) {
  element.bits = std::bit_cast<uint32_t>(static_cast<float>(number)) >> 16;
}
void narrow(Number number, Flag &element) { element.byte = number != 0; }
void narrow(Number number, std::floating_point auto &element) { element = number; }
template <std::integral Integer>
void narrow(Number number, Integer &element) {
  bool fits = number >= std::numeric_limits<Integer>::min() && number <= std::numeric_limits<Integer>::max();
  element = fits ? static_cast<Integer>(number) : 0;
}

struct Codec {
  Number (*load)(const std::byte *);
  void (*store)(Number, std::byte *);
};

template <typename Element>
constexpr Codec kCodec = {[](const std::byte *from) {
                            Element element;
                            std::memcpy(&element, from, sizeof element);
                            return widen(element);
                          },
                          [](Number number, std::byte *to) {
                            Element element;
                            narrow(number, element);
                            std::memcpy(to, &element, sizeof element);
                          }};

constexpr Codec kCodecs[kElementTypeCount] = {kCodec<float>,   kCodec<Half>,    kCodec<BrainFloat>, kCodec<double>,
                                              kCodec<Flag>,    kCodec<int8_t>,  kCodec<int16_t>,    kCodec<int32_t>,
                                              kCodec<int64_t>, kCodec<uint8_t>, kCodec<uint16_t>,   kCodec<uint32_t>,
                                              kCodec<uint64_t>};

} // namespace

absl::StatusOr<Tensor> convertExactly(Tensor tensor, ElementType type) {
  if (tensor.type == type)
    return tensor;
  TILEWRIGHT_TRY_LET(bytes, convertExactly(tensor.bytes, tensor.type, type));
  return Tensor{type, std::move(tensor.shape), std::move(bytes)};
}

long double numberAt(const Tensor &tensor, size_t position) {
  return kCodecs[static_cast<unsigned>(tensor.type)].load(&tensor.bytes[position * bytesOf(tensor.type)]);
}

absl::StatusOr<std::vector<std::byte>> convertExactly(std::span<const std::byte> elements, ElementType source,
                                                      ElementType type) {
  Codec from = kCodecs[static_cast<unsigned>(source)], to = kCodecs[static_cast<unsigned>(type)];
  size_t fromBytes = bytesOf(source), toBytes = bytesOf(type);
  std::vector<std::byte> converted(elements.size() / fromBytes * toBytes);
  for (size_t i = 0; i < converted.size() / toBytes; ++i) {
    Number number = from.load(&elements[i * fromBytes]);
    to.store(number, &converted[i * toBytes]);
    Number kept = to.load(&converted[i * toBytes]);
    if (kept != number && !(std::isnan(kept) && std::isnan(number)))
      return absl::InvalidArgumentError(fmt::format(
          "converting {} to {} would change element {}, which is {}", nameOf(source), nameOf(type), i,
          isFloat(source) ? fmt::format("{}", static_cast<double>(number)) : fmt::format("{:.0f}", number)));
  }
  return converted;
}

} // namespace tilewright
