#include "tools/tt-exec/Expect.h"

#include "tilewright/tensor/Convert.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/TensorFiles.h"
#include "tools/tt-exec/Summary.h"

#include <fmt/format.h>

#include <cmath>

namespace tilewright::exec {
namespace {

struct Difference {
  size_t position = 0;
  long double error = 0, allowed = 0;

  bool isWorseThan(const Difference &other) const { return error - allowed > other.error - other.allowed; }
};

/// NaN matches NaN, and an infinity only itself.
Difference differenceAt(size_t position, const Tensor &actual, const Tensor &expected, Tolerance tolerance) {
  long double got = numberAt(actual, position), wanted = numberAt(expected, position);
  if (got == wanted || (std::isnan(got) && std::isnan(wanted)))
    return {position};
  if (!std::isfinite(got) || !std::isfinite(wanted))
    return {position, INFINITY};
  return {position, std::abs(got - wanted),
          isFloat(actual.type) ? tolerance.absolute + tolerance.relative * std::abs(wanted) : 0};
}

std::vector<int64_t> indexOf(size_t position, std::vector<int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;)
    position /= std::exchange(shape[axis], position % shape[axis]);
  return shape;
}

} // namespace

absl::StatusOr<Tensor> readExpected(const std::string &path, const Binding &output) {
  absl::StatusOr<Tensor> tensor = readTensor(path, output);
  if (tensor.ok() && !output.admits(tensor->shape))
    return absl::InvalidArgumentError(fmt::format("{}: output '{}' is {}, but this is {}", path, output.name,
                                                  describe(output), describe(tensor->type, tensor->shape)));
  return tensor;
}

absl::Status compare(const std::string &name, const Tensor &actual, const Tensor &expected, Tolerance tolerance) {
  if (actual.shape != expected.shape)
    return absl::FailedPreconditionError(fmt::format("output '{}' is {}, and should be {}", name,
                                                     describe(actual.type, actual.shape),
                                                     describe(actual.type, expected.shape)));
  size_t count = actual.bytes.size() / bytesOf(actual.type), wrong = 0;
  Difference worst;
  for (size_t position = 0; position < count; ++position) {
    Difference difference = differenceAt(position, actual, expected, tolerance);
    wrong += difference.error > difference.allowed;
    if (difference.isWorseThan(worst))
      worst = difference;
  }
  if (wrong == 0)
    return absl::OkStatus();
  std::string excess = worst.allowed > 0
                           ? fmt::format(": off by {:.3g}, where {:.3g} is allowed", static_cast<double>(worst.error),
                                         static_cast<double>(worst.allowed))
                           : "";
  return absl::FailedPreconditionError(
      fmt::format("output '{}' differs in {} of {} elements; the worst is [{}], which is {} and should be {}{}", name,
                  wrong, count, fmt::join(indexOf(worst.position, actual.shape), ", "),
                  formatElement(actual, worst.position), formatElement(expected, worst.position), excess));
}

} // namespace tilewright::exec
