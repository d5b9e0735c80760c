#include "tilewright/binary/Shapes.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilewright {
namespace {

absl::Status verifyFormulas(const Binding &binding, size_t variables) {
  auto isValid = [&](const ExtentFormula &extent) { return extent.isValid(variables); };
  if (binding.varies() &&
      (binding.extents.size() != binding.shape.size() || !std::ranges::all_of(binding.extents, isValid)))
    return absl::InvalidArgumentError(fmt::format("the extents of '{}' are malformed", binding.name));
  if (binding.isHidden && (binding.type != ElementType::I32 || !binding.shape.empty() || !binding.feeds.empty()))
    return absl::InvalidArgumentError(fmt::format("'{}' is hidden, but is not one i32", binding.name));
  return absl::OkStatus();
}

absl::Status verifyInputs(const Binary &binary) {
  size_t count = binary.dimensions.size();
  std::vector<bool> isMeasured(count);
  for (size_t number = 0; const Binding &input : binary.inputs) {
    TILEWRIGHT_TRY(verifyFormulas(input, count));
    bool suits = number++ < binary.visibleInputs().size() || (input.isHidden && input.value.isValid(count));
    for (size_t axis = 0; axis < input.extents.size(); ++axis) {
      std::optional<size_t> dimension = input.extents[axis].asVariable();
      suits &= dimension ? binary.dimensions[*dimension].highest <= input.shape[axis]
                         : input.extents[axis] == ExtentFormula::constant(input.shape[axis]);
      if (dimension)
        isMeasured[*dimension] = true;
    }
    if (!suits)
      return absl::InvalidArgumentError(fmt::format("input '{}' does not suit the dimensions", input.name));
  }
  for (size_t i = 0; i < count; ++i)
    if (const DimensionRange &range = binary.dimensions[i];
        !isMeasured[i] || range.lowest < 0 || range.lowest > range.highest)
      return absl::InvalidArgumentError(fmt::format("dimension '{}' has no input, or an empty range", range.name));
  return absl::OkStatus();
}

} // namespace

absl::Status checkShape(const Binding &input, ElementType type, std::span<const int64_t> shape) {
  if (!input.admits(shape))
    return absl::InvalidArgumentError(
        fmt::format("input '{}' must be {}, not {}", input.name, describe(input), describe(type, shape)));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> measureDimensions(const Binary &binary,
                                                       std::span<const std::vector<int64_t>> shapes) {
  std::vector<int64_t> values(binary.dimensions.size());
  std::vector<const Binding *> witnesses(values.size());
  for (size_t number = 0; const Binding &input : binary.visibleInputs()) {
    const std::vector<int64_t> &shape = shapes[number++];
    TILEWRIGHT_TRY(checkShape(input, input.type, shape));
    for (size_t axis = 0; axis < input.extents.size(); ++axis) {
      std::optional<size_t> dimension = input.extents[axis].asVariable();
      if (!dimension)
        continue;
      if (witnesses[*dimension] && values[*dimension] != shape[axis])
        return absl::InvalidArgumentError(fmt::format("dimension '{}' is {} in input '{}', but {} in input '{}'",
                                                      binary.dimensions[*dimension].name, values[*dimension],
                                                      witnesses[*dimension]->name, shape[axis], input.name));
      values[*dimension] = shape[axis];
      witnesses[*dimension] = &input;
    }
  }
  TILEWRIGHT_TRY(checkDimensions(binary, values));
  return values;
}

absl::Status checkDimensions(const Binary &binary, std::span<const int64_t> values) {
  for (size_t i = 0; i < values.size(); ++i)
    if (const DimensionRange &range = binary.dimensions[i]; values[i] < range.lowest || values[i] > range.highest)
      return absl::InvalidArgumentError(fmt::format("dimension '{}' is {}, outside its range {}..{}", range.name,
                                                    values[i], range.lowest, range.highest));
  for (const ShapeCondition &condition : binary.conditions) {
    int64_t left = condition.left.evaluate(values), right = condition.right.evaluate(values);
    if (condition.isEquality ? left != right : left > right)
      return absl::InvalidArgumentError(fmt::format("{}, but these are {} and {}", condition.text, left, right));
  }
  return absl::OkStatus();
}

std::vector<int64_t> shapeFor(const Binding &binding, std::span<const int64_t> variables) {
  std::vector<int64_t> shape = binding.shape;
  // Only a call that fails can leave the bounds.
  for (size_t axis = 0; axis < binding.extents.size(); ++axis)
    shape[axis] = std::clamp<int64_t>(binding.extents[axis].evaluate(variables), 0, shape[axis]);
  return shape;
}

absl::Status verifyExtents(const Binary &binary) {
  TILEWRIGHT_TRY(verifyInputs(binary));
  size_t count = binary.dimensions.size(), hidden = std::ranges::count(binary.outputs, true, &Binding::isHidden);
  // The next call is enqueued before this one's hidden outputs are known.
  for (const Binding &output : binary.outputs)
    TILEWRIGHT_TRY(verifyFormulas(output, output.feeds.empty() ? count + hidden : count));
  for (const ShapeCondition &condition : binary.conditions)
    if (!condition.left.isValid(count) || !condition.right.isValid(count))
      return absl::InvalidArgumentError("a condition on the dimensions is malformed");
  return absl::OkStatus();
}

} // namespace tilewright
