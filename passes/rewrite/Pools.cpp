#include "passes/rewrite/Pools.h"

#include "passes/rewrite/Convolution.h"
#include "passes/rewrite/Domains.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Each further phase widens the windows of all.
constexpr int64_t kLargestStride = 4;

/// Those of the windows of a reduction, along the axes of its source.
Strides stridesOf(GenericOp pool) {
  if (!pool || !pool.isReduction() || pool.getTopK() || pool.getInputs().size() != 1)
    return {};
  Access windows = Access::of(pool.getInputs()[0]);
  unsigned parallel = pool.getParallelShape().size();
  Strides strides;
  for (auto [axis, coordinate] : llvm::enumerate(windows.map.getResults())) {
    auto stepOf = [&](unsigned dimension) { return coefficientOf(coordinate, dimension).value_or(0); };
    int64_t stride = 0;
    for (unsigned position : llvm::seq(parallel))
      stride = std::max(stride, stepOf(position));
    if (stride > 1 && stride <= kLargestStride && windows.indices.empty() &&
        llvm::any_of(llvm::seq<unsigned>(parallel, windows.shape.size()), stepOf))
      strides.emplace_back(axis, stride);
  }
  return strides;
}

GenericOp producerOf(GenericOp pool) { return Access::of(pool.getInputs()[0]).source.getDefiningOp<GenericOp>(); }

/// Has a convolution compute so many neighbours along `position` from one wider window, each under filters of its own.
/// Returns the new product, or the old one if it cannot.
GenericOp splitIntoPhases(GenericOp product, unsigned position, int64_t phases) {
  std::optional<Convolution> old = Convolution::of(product);
  const Slide *slide = old ? old->slideAt(position) : nullptr;
  if (!slide || slide->dilation != 1 || !isConstant(old->weights.source) || old->extentOf(old->filter) % kFaceSide != 0)
    return product;
  Shape domain(product.getDomain());
  int64_t positions = domain[position], filters = domain[*old->filter], taps = domain[slide->tap];
  domain[position] = llvm::divideCeilSigned(positions, phases);
  domain[*old->filter] *= phases;
  domain[slide->tap] += (phases - 1) * slide->stride;
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), product.getContext()), back = index;
  AffineExpr phase = index[*old->filter].floorDiv(filters);
  index[*old->filter] = index[*old->filter] % filters;
  index[position] = index[position] * phases + phase;
  index[slide->tap] = index[slide->tap] - phase * slide->stride;

  std::vector<Access> operands = operandsOver(product, domain, index);
  requireBelow(operands[1], index[slide->tap], taps);
  requireBelow(operands[1], -index[slide->tap], 1);
  if (positions % phases != 0) {
    // Nothing reads the positions past the end, but their operands must not be read either.
    requireBelow(operands[0], index[position] * slide->stride + index[slide->tap],
                 (positions - 1) * slide->stride + taps);
    for (auto [input, operand] : llvm::zip_equal(product.getEpilogueInputs(), llvm::drop_begin(operands, 2))) {
      if (!operand.indices.empty())
        return product;
      if (Access::of(input).dependsOn(position))
        requireBelow(operand, index[position], positions);
    }
  }
  GenericOp made = cloneOver(product, domain, operands);
  back.truncate(product.getParallelShape().size());
  back[*old->filter] = back[*old->filter] + back[position] % phases * filters;
  back[position] = back[position].floorDiv(phases);
  replaceByViews(product, made, back);
  return made;
}

/// Makes each tap an input of its own, so that one whose tiles are whole is read whole.
void unroll(GenericOp pool) {
  int64_t taps = llvm::product_of(pool.getReducedShape());
  if (taps + std::ssize(pool.getEpilogueInputs()) > kValueSlots)
    return;
  OpBuilder builder(pool);
  ArrayRef<int64_t> shape = pool.getParallelShape();
  SmallVector<Value> inputs;
  for (int64_t tap : llvm::seq(taps)) {
    SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), builder.getContext());
    index.append(delinearize(builder.getAffineConstantExpr(tap), pool.getReducedShape()));
    inputs.push_back(buildView(builder, pool.getLoc(), pool.getInputs()[0],
                               AffineMap::get(shape.size(), 0, index, builder.getContext()), shape));
  }
  llvm::append_range(inputs, pool.getEpilogueInputs());
  GenericOp map = buildGeneric(builder, pool.getLoc(), shape, inputs, [&](OpBuilder &inner, ValueRange arguments) {
    SmallVector<Value> values = inlineScalars(inner, pool.getBody(), arguments.front());
    for (Value element : arguments.slice(1, taps - 1)) {
      values.append(inlineScalars(inner, pool.getBody(), element));
      values = inlineScalars(inner, pool.getCombiner(), values);
    }
    llvm::append_range(values, arguments.drop_front(taps));
    return pool.getEpilogue().empty() ? values : inlineScalars(inner, pool.getEpilogue(), values);
  });
  roundLike(map, pool);
  pool->replaceAllUsesWith(map);
  eraseWithViews(pool);
}

} // namespace

void poolOverPhases(GenericOp pool, Choices &choices) {
  // A maximum is taken axis by axis, and the last of those pools asks for all.
  auto feedsPool = [](OpOperand *read) { return !stridesOf(cast<GenericOp>(read->getOwner())).empty(); };
  if (stridesOf(pool).empty() || llvm::any_of(readersOf(pool.getResult(0)), feedsPool))
    return;
  struct Stage {
    GenericOp pool;
    Strides own, later;
  };
  SmallVector<Stage, 2> stages;
  Strides strides;
  GenericOp product = pool;
  for (; !stridesOf(product).empty(); product = producerOf(product)) {
    if (product.getParallelShape().size() != pool.getParallelShape().size())
      return;
    strides.append(stages.emplace_back(Stage{product, stridesOf(product), strides}).own);
    llvm::sort(strides);
  }
  if (!product || !product.getOperandFormat() || product.getParallelShape().size() != pool.getParallelShape().size() ||
      std::ranges::adjacent_find(strides, {}, &Strides::value_type::first) != strides.end())
    return;
  // Lines that lie apart cost less than rows that do, so the innermost axis may stay as it is.
  std::vector<std::string> options{"apart", "over phases"};
  if (strides.size() > 1)
    options.emplace_back("over the phases of lines");
  size_t answer = choices.choose("pool", pool.getLoc(), options);
  if (answer == 0)
    return;
  strides.truncate(strides.size() + 1 - answer);
  auto isSplit = [&](Strides::value_type stride) { return llvm::is_contained(strides, stride); };

  // Without windows, phases would share nothing and multiply mostly zeros.
  if (Convolution::of(product))
    for (auto [axis, stride] : strides)
      product = splitIntoPhases(product, axis, stride);
  else
    splitIntoPlanes(product, strides, 0);
  for (auto &[each, own, later] : llvm::reverse(stages)) {
    // Planes that come just before the channels can share the columns with them.
    constexpr unsigned kBeforeChannels = 1;
    llvm::erase_if(later, std::not_fn(isSplit));
    each = splitIntoPlanes(each, later, kBeforeChannels);
    if (llvm::any_of(own, isSplit))
      unroll(each);
  }
}

} // namespace tilewright::tt
