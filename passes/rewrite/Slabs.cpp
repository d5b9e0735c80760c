#include "passes/rewrite/Slabs.h"

#include "passes/front/Decompose.h"
#include "tilewright/passes/Rewrite.h"
#include "tilewright/tt/Formats.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {
#define GEN_PASS_DEF_CUTSLABS
#include "tilewright/passes/Rewrite.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

using Ops = SetVector<Operation *>;

double bytesOf(Value tensor) { return llvm::product_of(shapeOf(tensor), 1.0) * (isRounded(tensor) ? 2 : 4); }

/// In pairs, so that each step keeps the format of the parts.
Value join(const Emitter &emit, ArrayRef<Value> parts, int64_t dimension) {
  if (parts.size() == 1)
    return parts[0];
  size_t half = parts.size() / 2;
  Value first = join(emit, parts.take_front(half), dimension);
  Value joined = concatenate(emit, {first, join(emit, parts.drop_front(half), dimension)}, dimension);
  holdLike(joined, first);
  return joined;
}

/// Generics that pass large tensors to each other, and all that lies between them.
class Cluster {
public:
  Cluster(Operation *seed, double largeBytes) {
    auto isLarge = [&](Value tensor) { return bytesOf(tensor) > largeBytes; };
    Ops core;
    core.insert(seed);
    for (size_t next = 0; next < core.size(); ++next) {
      for (Value operand : core[next]->getOperands())
        if (Value source = Access::of(operand).source; source.getDefiningOp<GenericOp>() && isLarge(source))
          core.insert(source.getDefiningOp());
      for (Value result : llvm::make_filter_range(core[next]->getResults(), isLarge)) {
        bytes += bytesOf(result);
        mostElements = std::max(mostElements, llvm::product_of(shapeOf(result), 1.0));
        addReaders(result, core);
      }
    }
    Ops before = core, after = core;
    for (size_t next = 0; next < before.size(); ++next)
      for (Value operand : before[next]->getOperands())
        if (Operation *maker = operand.getDefiningOp())
          before.insert(maker);
    for (size_t next = 0; next < after.size(); ++next)
      after.insert_range(after[next]->getUsers());
    for (Operation &op : *seed->getBlock())
      if (before.contains(&op) && after.contains(&op) && !isa<ViewOp>(op))
        members.insert(&op);
  }

  /// In the function's order.
  Ops members;
  double bytes = 0, mostElements = 0;

private:
  static void addReaders(Value tensor, Ops &readers) {
    for (Operation *user : tensor.getUsers())
      isa<ViewOp>(user) ? addReaders(user->getResult(0), readers) : void(readers.insert(user));
  }
};

/// A parallel dimension of each member, such that a stretch of it needs only the same stretch of the other members.
class Axis {
public:
  /// The one that includes this dimension of the first member, if there is one.
  static std::optional<Axis> through(const Ops &members, unsigned dimension) {
    if (!llvm::all_of(members, llvm::IsaPred<GenericOp>))
      return std::nullopt;
    Axis axis(members, cast<GenericOp>(members.front()).getDomain()[dimension]);
    axis.dimensions_[members.front()] = dimension;
    for (size_t known = 0; std::exchange(known, axis.dimensions_.size()) < axis.dimensions_.size();)
      for (Operation *member : members)
        for (Value operand : member->getOperands())
          if (!axis.follow(cast<GenericOp>(member), Access::of(operand)))
            return std::nullopt;
    return axis.dimensions_.size() == members.size() ? std::optional(axis) : std::nullopt;
  }

  int64_t extent() const { return extent_; }

  /// Replaces the members by a copy of them all for each slab, and joins what others read.
  void cut(int64_t thickness) const {
    OpBuilder builder(members_.back());
    llvm::MapVector<Value, SmallVector<Value>> slabs;
    for (int64_t start = 0; start < extent_; start += thickness)
      for (Operation *member : members_)
        addSlab(builder, cast<GenericOp>(member), start, std::min(thickness, extent_ - start), slabs);
    for (auto &[whole, parts] : slabs) {
      Emitter emit(builder, whole.getLoc());
      whole.replaceAllUsesWith(join(emit, parts, dimensions_.at(whole.getDefiningOp())));
    }
    Block &block = *builder.getBlock();
    sortTopologically(&block);
    eraseUnused(block);
  }

private:
  Axis(const Ops &members, int64_t extent) : members_(members), extent_(extent) {}

  bool isInside(Value source) const {
    while (auto view = source.getDefiningOp<ViewOp>()) {
      if (llvm::any_of(view.getIndices(), [&](Value index) { return isInside(index); }))
        return true;
      source = view.getSource();
    }
    return members_.contains(source.getDefiningOp());
  }

  /// Carries the axis over one read, from whichever end has it.
  bool follow(GenericOp reader, const Access &access) {
    if (llvm::any_of(access.indices, [&](const Access &index) { return isInside(index.source); }))
      return false;
    Operation *maker = access.source.getDefiningOp();
    if (!members_.contains(maker))
      return !isInside(access.source);
    if (!dimensions_.contains(maker) && !dimensions_.contains(reader))
      return true;
    for (auto [position, coordinate] : llvm::enumerate(access.map.getResults())) {
      auto counter = dyn_cast<AffineDimExpr>(coordinate);
      unsigned own = counter ? counter.getPosition() : 0;
      if (counter && suits(maker, position) && suits(reader, own) &&
          llvm::count_if(access.map.getResults(), [&](AffineExpr other) { return other.isFunctionOfDim(own); }) == 1) {
        dimensions_[maker] = position;
        dimensions_[reader] = own;
        return true;
      }
    }
    return false;
  }

  bool suits(Operation *member, unsigned dimension) const {
    ArrayRef<int64_t> shape = cast<GenericOp>(member).getParallelShape();
    return dimension < shape.size() && shape[dimension] == extent_ &&
           dimensions_.lookup_or(member, dimension) == dimension;
  }

  void addSlab(OpBuilder &builder, GenericOp whole, int64_t start, int64_t thickness,
               llvm::MapVector<Value, SmallVector<Value>> &slabs) const {
    unsigned dimension = dimensions_.at(whole);
    auto thinned = [&](ArrayRef<int64_t> shape) {
      Shape thin(shape);
      thin[dimension] = thickness;
      return thin;
    };
    Emitter emit(builder, whole.getLoc());
    auto operands = llvm::map_to_vector(whole->getOperands(), [&](Value operand) {
      Access access = Access::of(operand);
      Index index = emit.dimensions(access.shape.size());
      index[dimension] = index[dimension] + start;
      access = access.reindexed(emit.mapOf(index.size(), index), thinned(access.shape));
      if (Operation *maker = access.source.getDefiningOp(); members_.contains(maker)) {
        index = emit.dimensions(shapeOf(access.source).size());
        index[dimensions_.at(maker)] = index[dimensions_.at(maker)] - start;
        access = access.rebased(slabs[access.source].back(), emit.mapOf(index.size(), index));
      }
      return access.build(builder, whole.getLoc());
    });
    auto slab = cast<GenericOp>(builder.clone(*whole));
    slab->setOperands(operands);
    slab.setDomain(thinned(whole.getDomain()));
    for (auto [result, part] : llvm::zip_equal(whole.getResults(), slab.getResults())) {
      part.setType(typeOf(part).clone(thinned(shapeOf(part))));
      slabs[result].push_back(part);
    }
  }

  Ops members_;
  int64_t extent_;
  DenseMap<Operation *, unsigned> dimensions_;
};

struct CutSlabsPass : impl::CutSlabsBase<CutSlabsPass> {
  using CutSlabsBase::CutSlabsBase;

  /// Each slab has code of its own, so more would not fit a worker.
  static constexpr double kMostSlabs = 256;

  bool cut(const Cluster &cluster, double capacity) {
    // The rest of DRAM is for weights and smaller tensors.
    if (cluster.bytes <= capacity * 3 / 4 && cluster.mostElements <= kMaxStoredElements)
      return false;
    double slabs = std::ceil(cluster.bytes / (capacity / 2));
    auto first = dyn_cast<GenericOp>(cluster.members.front());
    for (unsigned dimension : llvm::seq(first && slabs <= kMostSlabs ? first.getParallelShape().size() : 0)) {
      std::optional<Axis> axis = Axis::through(cluster.members, dimension);
      if (!axis || axis->extent() < static_cast<int64_t>(slabs))
        continue;
      int64_t thickness = axis->extent() / static_cast<int64_t>(slabs);
      axis->cut(thickness > kTileSide ? llvm::alignDown(thickness, kTileSide) : thickness);
      return true;
    }
    return false;
  }

  void runOnOperation() override {
    const Chip &chip = chipOf(getOperation());
    auto capacity = static_cast<double>(dramBytes != 0 ? dramBytes : chip.channelBytes * chip.dramChannels);
    // Smaller tensors, such as a mask that all layers share, do not tie their readers together.
    double largeBytes = capacity / 6;
    DenseSet<Operation *> seen;
    auto cutOne = [&](GenericOp generic) {
      if (seen.contains(generic) || bytesOf(generic.getResult(0)) <= largeBytes)
        return false;
      Cluster cluster(generic, largeBytes);
      if (cut(cluster, capacity))
        return true;
      seen.insert_range(cluster.members);
      return false;
    };
    // A cut reorders the function, so the search starts anew.
    while (llvm::any_of(getOperation().getOps<GenericOp>(), cutOne))
      seen.clear();
  }
};

} // namespace
} // namespace tilewright::tt
