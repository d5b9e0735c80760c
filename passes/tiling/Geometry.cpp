#include "passes/tiling/Geometry.h"

#include "tilewright/tt/Precision.h"
#include "tilewright/tt/SharedWeights.h"

#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Dimensions of the original domain, outermost first.
using Group = SmallVector<unsigned, 4>;

Group without(ArrayRef<unsigned> all, ArrayRef<unsigned> removed) {
  return llvm::filter_to_vector<4>(all, [&](unsigned dimension) { return !llvm::is_contained(removed, dimension); });
}

/// Every run of neighbours: the innermost and shortest first, and the empty one last.
SmallVector<Group> runsOf(ArrayRef<unsigned> dimensions) {
  SmallVector<Group> runs;
  for (size_t end = dimensions.size(); end > 0; --end)
    for (size_t length = 1; length <= end; ++length)
      runs.emplace_back(dimensions.slice(end - length, length));
  runs.emplace_back();
  return runs;
}

SmallVector<Group> suffixesOf(ArrayRef<unsigned> dimensions) {
  SmallVector<Group> suffixes = runsOf(dimensions);
  suffixes.truncate(std::max<size_t>(dimensions.size(), 1));
  return suffixes;
}

class Enumerator {
public:
  Enumerator(ArrayRef<int64_t> domain, unsigned reduced, MLIRContext *context)
      : domain_(domain), shape_(domain.drop_back(reduced)), context_(context) {
    for (unsigned dimension = 0; dimension < domain.size(); ++dimension)
      if (domain[dimension] != 1)
        (dimension < shape_.size() ? parallel_ : reduced_).push_back(dimension);
  }

  void addLanewise() {
    for (const Group &columns : runsOf(parallel_))
      for (const Group &rows : runsOf(without(parallel_, columns)))
        add(Tiling::Lanewise, rows, columns, singly(reduced_));
    if (shape_.size() == domain_.size() && llvm::product_of(shape_) > kTileSide)
      addFlat();
  }

  void addReductions() {
    SmallVector<Group> runs = runsOf(reduced_);
    for (const Group &inTile : llvm::drop_end(runs)) {
      SmallVector<Group> reduced = singly(without(reduced_, inTile));
      reduced.push_back(inTile);
      for (const Group &kept : runsOf(parallel_)) {
        add(Tiling::ReduceColumns, kept, {}, reduced);
        add(Tiling::ReduceRows, {}, kept, reduced);
      }
    }
  }

  void addContractions(const Access &left, const Access &right, bool swapsInputs) {
    auto only = [&](const Access &other) {
      return llvm::filter_to_vector<4>(parallel_, [&](unsigned dimension) { return !other.dependsOn(dimension); });
    };
    auto isContracted = [&](const Access &operand) {
      return llvm::any_of(reduced_, [&](unsigned dimension) { return operand.dependsOn(dimension); });
    };
    if (!isContracted(left) || !isContracted(right))
      return;
    for (unsigned innermost : llvm::reverse(reduced_)) {
      Group contracted = without(reduced_, innermost);
      contracted.push_back(innermost);
      for (const Group &rows : suffixesOf(only(right)))
        for (const Group &columns : suffixesOf(without(only(left), rows)))
          add(Tiling::Contract, rows, columns, {contracted}).swapsInputs = swapsInputs;
    }
  }

  std::vector<Geometry> geometries;

private:
  static SmallVector<Group> singly(ArrayRef<unsigned> dimensions) {
    return llvm::map_to_vector(dimensions, [](unsigned dimension) { return Group{dimension}; });
  }

  Geometry &add(Tiling tiling, const Group &rows, const Group &columns, ArrayRef<Group> reduced) {
    SmallVector<Group> groups = singly(without(without(parallel_, rows), columns));
    groups.append({rows, columns});
    size_t parallelRank = groups.size();
    llvm::append_range(groups, reduced);

    Geometry &geometry = geometries.emplace_back(Geometry{.tiling = tiling, .reduced = unsigned(reduced.size())});
    SmallVector<AffineExpr> logical(domain_.size(), getAffineConstantExpr(0, context_)), physical;
    Group order;
    for (auto [position, group] : llvm::enumerate(groups)) {
      auto extents = llvm::map_to_vector(group, [&](unsigned dimension) { return domain_[dimension]; });
      auto index =
          llvm::map_to_vector(group, [&](unsigned dimension) { return getAffineDimExpr(dimension, context_); });
      geometry.domain.push_back(llvm::product_of(extents));
      for (auto [dimension, part] : llvm::zip_equal(group, delinearize(getAffineDimExpr(position, context_), extents)))
        logical[dimension] = part;
      if (position < parallelRank) {
        physical.push_back(linearize(index, extents, context_));
        order.append(group);
      }
    }
    geometry.toLogical = AffineMap::get(groups.size(), 0, logical, context_);
    geometry.toPhysical = AffineMap::get(shape_.size(), 0, physical, context_);
    geometry.keepsOrder = llvm::is_sorted(order);
    for (const Group *group : {&rows, &columns})
      geometry.joinsBatches |= group->size() > 1 && group->front() == parallel_.front();
    return geometry;
  }

  void addFlat() {
    Shape flat{tilesAlong(llvm::product_of(shape_)), kTileSide};
    AffineExpr position = linearize(dimensionsUpTo(2, context_), flat, context_);
    geometries.push_back({.domain = flat,
                          .toLogical = AffineMap::get(2, 0, delinearize(position, shape_), context_),
                          .toPhysical = reshapeMap(shape_, flat, context_),
                          .isFlat = true,
                          .keepsOrder = true});
  }

  ArrayRef<int64_t> domain_, shape_;
  MLIRContext *context_;
  /// The dimensions of extent other than 1.
  Group parallel_, reduced_;
};

/// Those that reduce rows, with a row of the results for each of the top k.
std::vector<Geometry> withTopK(std::vector<Geometry> reductions) {
  llvm::erase_if(reductions, [](const Geometry &reduction) { return reduction.tiling != Tiling::ReduceRows; });
  for (Geometry &reduction : reductions) {
    AffineMap map = reduction.toPhysical;
    SmallVector<AffineExpr> index(map.getResults());
    index.end()[-2] = getAffineDimExpr(map.getNumDims(), map.getContext());
    reduction.toPhysical = AffineMap::get(map.getNumDims() + 1, 0, index, map.getContext());
    reduction.topKShape = Shape(reduction.resultShape());
    reduction.topKShape.end()[-2] = kTopK;
  }
  return reductions;
}

} // namespace

bool Geometry::hasTilesOf(const Geometry &other) const {
  auto matrixOf = [](const Geometry &each) { return ArrayRef(each.domain).drop_back(each.reduced).take_back(2); };
  return tiling == other.tiling && swapsInputs == other.swapsInputs && matrixOf(*this) == matrixOf(other);
}

Access Geometry::ofEpilogueInput(const Access &access) const {
  AffineMap parallel =
      AffineMap::get(parallelRank(), 0, toLogical.getResults().take_front(access.shape.size()), toLogical.getContext());
  return access.reindexed(parallel, resultShape());
}

std::vector<Geometry> geometriesOf(GenericOp generic) {
  Enumerator enumerator(generic.getDomain(), generic.getReduced(), generic.getContext());
  if (generic.isSumOfProducts()) {
    Access first = Access::of(generic.getInputs()[0]), second = Access::of(generic.getInputs()[1]);
    enumerator.addContractions(first, second, /*swapsInputs=*/false);
    bool isOrdered =
        hasOrderedOperands(generic) || (generic.getOperandFormat() && isStoredOnce(generic.getInputs()[1]));
    if (!isOrdered)
      enumerator.addContractions(second, first, /*swapsInputs=*/true);
    // The vector unit would keep bits that the matrix unit drops, but it alone is good at a lone column. And there zero
    // times infinity is not zero.
    auto hasColumns = [](const Geometry &each) { return each.resultShape().back() > 1; };
    if (generic.getSelects() || (isOrdered && llvm::any_of(enumerator.geometries, hasColumns)))
      return std::move(enumerator.geometries);
  }
  enumerator.addReductions();
  if (generic.getTopK())
    return withTopK(std::move(enumerator.geometries));
  enumerator.addLanewise();
  if (generic.getKeepsColumns())
    llvm::erase_if(enumerator.geometries, [&](const Geometry &geometry) {
      return !geometry.keepsOrder || geometry.isFlat || geometry.domain.back() != generic.getDomain().back();
    });
  return std::move(enumerator.geometries);
}

std::vector<Geometry> orderedGeometriesOf(ArrayRef<int64_t> shape, MLIRContext *context) {
  Enumerator enumerator(shape, 0, context);
  enumerator.addLanewise();
  llvm::erase_if(enumerator.geometries, [](const Geometry &geometry) { return !geometry.keepsOrder; });
  return std::move(enumerator.geometries);
}

CompactAccess::CompactAccess(const Access &original, TileAxes axes) {
  MLIRContext *context = original.map.getContext();
  Group kept = llvm::filter_to_vector<4>(llvm::seq<unsigned>(original.shape.size()), [&](unsigned dimension) {
    return dimension != axes.row && dimension != axes.column && original.dependsOn(dimension);
  });
  kept.append({axes.row, axes.column});
  AffineExpr zero = getAffineConstantExpr(0, context);
  SmallVector<AffineExpr> toOriginal(original.shape.size(), zero), toCompact(kept.size(), zero);
  Shape shape(kept.size(), 1);
  for (auto [position, dimension] : llvm::enumerate(kept)) {
    if (!original.dependsOn(dimension))
      continue;
    shape[position] = original.shape[dimension];
    toOriginal[dimension] = getAffineDimExpr(position, context);
    toCompact[position] = getAffineDimExpr(dimension, context);
  }
  access = original.reindexed(AffineMap::get(kept.size(), 0, toOriginal, context), shape);
  expansion = AffineMap::get(original.shape.size(), 0, toCompact, context);
}

} // namespace tilewright::tt
