#include "tools/common/Literal.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace tilewright {
namespace {

constexpr std::string_view kSeparators = "[], \t\n";

/// The count tells the extent of one dimension that varies, and any before it have extent 1.
absl::StatusOr<std::vector<int64_t>> shapeOfLiteral(const Binding &binding, int64_t count) {
  std::vector<int64_t> shape = binding.declaredShape();
  auto last = std::ranges::find(shape.rbegin(), shape.rend(), -1);
  if (last == shape.rend())
    return shape;
  std::ranges::replace(shape, -1, 1);
  int64_t step = countElements(shape).value_or(0);
  if (step == 0 || count % step)
    return absl::InvalidArgumentError(fmt::format("{} numbers cannot fill {}", count, describe(binding)));
  *last = count / step;
  return shape;
}

template <typename Number>
absl::StatusOr<Tensor> parseAs(ElementType type, std::string_view text, const Binding &binding) {
  std::vector<Number> numbers;
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != text.npos;) {
    std::string_view word = text.substr(start, text.find_first_of(kSeparators, start) - start);
    start += word.size();
    word = word == "true" ? "1" : word == "false" ? "0" : word;
    auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
    if (error != std::errc() || end != word.end())
      return absl::InvalidArgumentError(fmt::format("'{}' is no value of {}", word, nameOf(binding.type)));
  }
  TILEWRIGHT_TRY_LET(shape, shapeOfLiteral(binding, std::ssize(numbers)));
  Tensor tensor = Tensor::zeros(type, shape);
  std::span<Number> elements = tensor.elements<Number>();
  if (numbers.size() == 1)
    std::ranges::fill(elements, numbers[0]);
  else if (numbers.size() == elements.size())
    std::ranges::copy(numbers, elements.begin());
  else
    return absl::InvalidArgumentError(fmt::format("{} takes {} numbers, or one for all, not {}",
                                                  describe(binding.type, binding.shape), elements.size(),
                                                  numbers.size()));
  return tensor;
}

} // namespace

bool isLiteral(std::string_view text) { return text.starts_with('[') && text.ends_with(']'); }

absl::StatusOr<Tensor> parseLiteral(std::string_view text, const Binding &binding) {
  absl::StatusOr<Tensor> tensor = binding.type == ElementType::F64 ? parseAs<double>(ElementType::F64, text, binding)
                                  : isFloat(binding.type)          ? parseAs<float>(ElementType::F32, text, binding)
                                  : binding.type == ElementType::U64
                                      ? parseAs<uint64_t>(ElementType::U64, text, binding)
                                      : parseAs<int64_t>(ElementType::I64, text, binding);
  TILEWRIGHT_TRY(at(fmt::format("the value of '{}'", binding.name), tensor.status()));
  return tensor;
}

} // namespace tilewright
