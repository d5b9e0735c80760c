#include "passes/rewrite/Convolution.h"

#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

std::optional<Direction> directionOf(const Access &access, unsigned dimension) {
  Direction direction;
  for (AffineExpr expression : llvm::concat<const AffineExpr>(access.map.getResults(), access.guard)) {
    std::optional<int64_t> step = coefficientOf(expression, dimension);
    if (!step)
      return std::nullopt;
    direction.push_back(*step);
  }
  return direction;
}

std::optional<Slide> slideOf(const Access &image, unsigned position, unsigned tap) {
  std::optional<Direction> along = directionOf(image, position), within = directionOf(image, tap);
  if (!along || !within)
    return std::nullopt;
  auto *moving = llvm::find_if(*along, [](int64_t each) { return each != 0; });
  int64_t other = moving == along->end() ? 0 : (*within)[moving - along->begin()];
  if (other == 0)
    return std::nullopt;
  int64_t unit = std::gcd(*moving, other) * (*moving < 0 ? -1 : 1);
  Slide slide{position, tap, *moving / unit, other / unit};
  for (auto [far, near] : llvm::zip_equal(*along, *within)) {
    slide.step.push_back(far / slide.stride);
    if (far * slide.dilation != near * slide.stride)
      return std::nullopt;
  }
  return slide;
}

bool isFilledWithZero(const Access &access) {
  return access.indices.empty() && (access.guard.empty() || bitsOf(access.fill) == 0);
}

bool pairWithPosition(Convolution &found, unsigned tap) {
  for (unsigned position : llvm::reverse(found.positions)) {
    if (std::optional<Slide> slide = found.slideAt(position) ? std::nullopt : slideOf(found.image, position, tap)) {
      found.slides.insert(found.slides.begin(), *slide);
      return true;
    }
  }
  return false;
}

} // namespace

std::optional<Convolution> Convolution::of(GenericOp product) {
  if (!product.getOperandFormat())
    return std::nullopt;
  Convolution found{Access::of(product.getInputs()[0]), Access::of(product.getInputs()[1])};
  ArrayRef<int64_t> domain = product.getDomain();
  unsigned parallel = product.getParallelShape().size();
  if (!isFilledWithZero(found.image) || !isFilledWithZero(found.weights) || isConstant(found.image.source))
    return std::nullopt;
  for (unsigned dimension : llvm::reverse(llvm::seq(parallel))) {
    if (domain[dimension] > 1 && !found.weights.dependsOn(dimension))
      found.positions.insert(found.positions.begin(), dimension);
    else if (domain[dimension] > 1 &&
             std::exchange(found.image.dependsOn(dimension) ? found.group : found.filter, dimension))
      return std::nullopt;
  }
  for (unsigned tap : llvm::reverse(llvm::seq<unsigned>(parallel, domain.size())))
    if (domain[tap] > 1 && !pairWithPosition(found, tap) && std::exchange(found.channel, tap))
      return std::nullopt;
  return found.slides.empty() ? std::nullopt : std::optional(found);
}

const Slide *Convolution::slideAt(unsigned position) const {
  const Slide *slide = llvm::find_if(slides, [&](const Slide &each) { return each.position == position; });
  return slide == slides.end() ? nullptr : slide;
}

} // namespace tilewright::tt
