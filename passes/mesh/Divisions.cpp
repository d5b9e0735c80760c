#include "passes/mesh/Divisions.h"

#include <map>
#include <set>

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// For the extent of a dimension and a number of parts, the extents of pieces that some reader asks for. Twelve heads
/// of 64 columns on eight chips want pieces of 128 columns, where an even split would give 96.
using WantedExtents = std::map<std::pair<int64_t, int64_t>, std::set<int64_t>>;

/// False if the dimension is split already.
bool addSplit(Splits &partition, const Split &split) {
  if (llvm::any_of(partition, [&](const Split &other) { return other.dimension == split.dimension; }))
    return false;
  partition.insert(split.axes == MeshAxes::First ? partition.begin() : partition.end(), split);
  return true;
}

class Enumerator {
public:
  Enumerator(GenericOp generic, const Machine &machine, WantedExtents &wanted)
      : generic_(generic), machine_(machine), wanted_(wanted), domain_(generic.getDomain()),
        parallelRank_(generic.getParallelShape().size()), table_(tableDimensionOf(generic)) {
    for (OpOperand &operand : generic->getOpOperands()) {
      Access access = Access::of(operand.get());
      operands_.push_back(accesses_.size());
      accesses_.push_back(access);
      llvm::append_range(accesses_, access.indices);
      if (operand.getOperandNumber() < generic.getInputs().size())
        bodyAccesses_ = accesses_.size();
    }
    if (table_)
      domain_.push_back(shapeOf(accesses_[0].source)[*table_]);
  }

  std::vector<Choice> run() {
    add({});
    std::array<Splits, kMeshAxesCount> singles;
    for (MeshAxes axes : {MeshAxes::Both, MeshAxes::First, MeshAxes::Second})
      if (machine_.effective(axes) == axes)
        for (unsigned dimension = 0; dimension < domain_.size(); ++dimension)
          for (const Split &split : splitsOf(dimension, axes))
            if (add({split}))
              singles[static_cast<unsigned>(axes)].push_back(split);
    for (const Split &first : singles[0])
      for (const Split &second : singles[1])
        if (first.dimension != second.dimension)
          add({first, second});
    return std::move(choices_);
  }

  int64_t cyclesOfPart(unsigned dimension, int64_t parts) {
    Choice choice;
    if (parts > 1)
      choice.results = choice.domain = {{dimension, MeshAxes::First, domain_[dimension] / parts}};
    for (const Access &access : accesses_) {
      Read &read = choice.reads.emplace_back(Read{access.source});
      for (const Split &split : choice.domain)
        if (std::optional<Cut> cut = followCut(access, dimension, parts, split.extent); cut && cut->dimension)
          read.wanted = {{*cut->dimension, split.axes, cut->extent}};
    }
    return workCycles(choice);
  }

private:
  Splits splitsOf(unsigned dimension, MeshAxes axes) {
    int64_t extent = domain_[dimension], parts = machine_.mesh.size(axes);
    if (extent < 2)
      return {};
    std::set<int64_t> &pieces = wanted_[{extent, parts}];
    pieces.insert(pieceExtentOf(extent, parts));
    Splits splits;
    for (int64_t piece : pieces)
      splits.push_back({dimension, axes, piece});
    return splits;
  }

  /// What a split of the domain does to one source.
  std::optional<Cut> follow(size_t number, const Split &split) {
    const Access &access = accesses_[number];
    if (split.dimension == access.shape.size())
      return number == 0 ? Cut{table_, split.extent} : Cut{};
    if (!access.dependsOn(split.dimension))
      return Cut{};
    int64_t parts = machine_.mesh.size(split.axes);
    auto [entry, isNew] = cuts_.try_emplace({number, split.dimension, parts, split.extent});
    if (isNew)
      entry->second = followCut(access, split.dimension, parts, split.extent);
    std::optional<Cut> cut = entry->second;
    if (!cut || !cut->dimension || isConstant(access.source) || access.source.getDefiningOp<IotaOp>())
      return cut;
    // The pieces of any other tensor must hold all of it.
    int64_t extent = shapeOf(access.source)[*cut->dimension];
    if (cut->extent * parts < extent || cut->extent > extent)
      return std::nullopt;
    wanted_[{extent, parts}].insert(cut->extent);
    return cut;
  }

  /// False if some operand cannot be split like that.
  bool add(const Splits &domain) {
    Splits parallel, reduced;
    for (const Split &split : domain)
      (split.dimension < parallelRank_ ? parallel : reduced).push_back(split);
    if (!fitsDst(reduced) || !add(domain, parallel, reduced))
      return false;
    for (unsigned dimension = 0; !reduced.empty() && !table_ && dimension < parallelRank_; ++dimension)
      for (const Split &split : splitsOf(dimension, axesOf(reduced)))
        if (Splits results = parallel; addSplit(results, split))
          add(domain, results, reduced);
    return true;
  }

  bool add(const Splits &domain, const Splits &results, const Splits &reduced) {
    Choice choice{domain, results};
    for (auto [number, access] : llvm::enumerate(accesses_)) {
      Read &read = choice.reads.emplace_back(Read{access.source});
      for (const Split &split : number < bodyAccesses_ ? domain : results) {
        std::optional<Cut> cut = follow(number, split);
        if (!cut || (cut->dimension && !addSplit(read.wanted, {*cut->dimension, split.axes, cut->extent})))
          return false;
      }
    }
    // A split must gain something, and a ragged one a little more.
    constexpr int64_t kSplitCycles = 4;
    choice.cycles = workCycles(choice) + combineCycles(choice, reduced);
    for (const Split &split : domain)
      choice.cycles += kSplitCycles * (overhangs(machine_.mesh, split, domain_) ? 2 : 1);
    choices_.push_back(std::move(choice));
    return true;
  }

  /// Combining takes two sets of values, and masking takes the positions unless the generic reads them anyway.
  bool fitsDst(const Splits &reduced) {
    if (reduced.empty() || table_)
      return true;
    size_t accumulators = generic_.getIdentities()->size(), inputs = generic_.getInputs().size();
    for (const Split &split : reduced)
      inputs += overhangs(machine_.mesh, split, domain_) && llvm::none_of(accesses_, [&](const Access &access) {
                  return access.source.getDefiningOp<IotaOp>() && access.isPlain() &&
                         access.map.getResult(0) == getAffineDimExpr(split.dimension, generic_.getContext());
                });
    return accumulators + std::max(accumulators, inputs) <= kValueSlots;
  }

  int64_t productCycles(ArrayRef<int64_t> domain) {
    const Access &left = accesses_[operands_[0]], &right = accesses_[operands_[1]];
    int64_t batches = 1, rows = 1, columns = 1;
    for (unsigned dimension = 0; dimension < parallelRank_; ++dimension)
      (!right.dependsOn(dimension) ? rows : !left.dependsOn(dimension) ? columns : batches) *= domain[dimension];
    bool onMatrixUnit = generic_.getOperandFormat().has_value();
    return divideCeilSigned(batches * tilesAlong(rows) * tilesAlong(columns), machine_.workers) *
           (tilesAlong(llvm::product_of(domain.drop_front(parallelRank_))) *
                (onMatrixUnit ? 2 * machine_.estimates->matrixProduct : machine_.estimates->vectorProduct) +
            machine_.estimates->latency);
  }

  int64_t workCycles(const Choice &choice) {
    Shape domain = pieceShapeOf(generic_.getDomain(), choice.domain);
    // Neighbours will be fused, so most of a generic's tiles never move.
    int64_t compute = divideCeilSigned(tilesFor(domain), machine_.workers) *
                      (machine_.estimates->cyclesOf(generic_.getBody()) +
                       machine_.estimates->cyclesOf(generic_.getCombiner()) + machine_.estimates->tileMove);
    // A sum of one product is a map.
    if (generic_.isSumOfProducts() && llvm::product_of(ArrayRef(domain).drop_front(parallelRank_)) > 1)
      compute = generic_.getOperandFormat() ? productCycles(domain) : std::min(productCycles(domain), 2 * compute);
    int64_t bytes = 0;
    for (auto [read, access] : llvm::zip_equal(choice.reads, accesses_)) {
      if (read.source.getDefiningOp<IotaOp>())
        continue;
      Shape piece = pieceShapeOf(shapeOf(read.source), read.wanted);
      ArrayRef<int64_t> shape = tilesFor(piece) < tilesFor(domain) ? piece : domain;
      // Tensors in L1 mostly lie with the workers that read them, unless a view rearranges them.
      bool rearranges = !isConstant(read.source) && !access.map.isProjectedPermutation(/*allowZeroInResults=*/true);
      bytes += bytesOf(shape, formatOf(read.source)) /
               (isInDram(read.source) || rearranges ? 1 : std::llround(machine_.estimates->chip.prices.l1Advantage));
      compute += rearranges ? tilesFor(shape) * machine_.estimates->cyclesOf(ReadKind::Runs) / machine_.workers : 0;
    }
    for (Value result : generic_.getResults())
      if (llvm::any_of(result.getUsers(), llvm::IsaPred<func::ReturnOp, ShardOp>))
        bytes += bytesOf(pieceShapeOf(shapeOf(result), choice.results), formatOf(result));
    int64_t traffic = machine_.estimates->crossingCycles(bytes);
    return std::max(compute, traffic) + std::min(compute, traffic) / 4;
  }

  static bool isInDram(Value tensor) {
    auto pin = tensor.getDefiningOp<ShardOp>();
    return isGiven(pin ? pin.getInput() : tensor);
  }

  int64_t combineCycles(const Choice &choice, const Splits &reduced) {
    if (reduced.empty())
      return 0;
    MeshAxes axes = axesOf(reduced);
    bool scatters = choice.results.size() + reduced.size() > choice.domain.size();
    Shape block = pieceShapeOf(generic_.getParallelShape(), choice.results);
    int64_t cycles = machine_.estimates->region;
    for (Type element : generic_.getBody().front().getTerminator()->getOperandTypes())
      cycles += machine_.exchangeCycles(scatters ? Route::Scatter : Route::Gather, axes,
                                        bytesOf(block, exactFormatOf(element))) +
                divideCeilSigned(tilesFor(block), machine_.workers) * machine_.mesh.size(axes) * 2 *
                    machine_.estimates->tileMove;
    return cycles;
  }

  GenericOp generic_;
  const Machine &machine_;
  WantedExtents &wanted_;
  Shape domain_;
  unsigned parallelRank_;
  std::optional<unsigned> table_;
  /// In the order of Choice::reads. Those of the epilogue come last.
  std::vector<Access> accesses_;
  size_t bodyAccesses_ = 0;
  SmallVector<size_t> operands_;
  std::map<std::tuple<size_t, unsigned, int64_t, int64_t>, std::optional<Cut>> cuts_;
  std::vector<Choice> choices_;
};

} // namespace

bool isGiven(Value tensor) {
  return isa<BlockArgument>(tensor) || isConstant(tensor) || tensor.getDefiningOp<IotaOp>();
}

std::optional<unsigned> tableDimensionOf(GenericOp generic) {
  Block &body = generic.getBody().front();
  if (generic.isReduction() || body.getNumArguments() != 1 || generic.getNumResults() != 1 ||
      body.getTerminator()->getOperand(0) != body.getArgument(0))
    return std::nullopt;
  Access access = Access::of(generic.getInputs()[0]);
  ArrayRef<AffineExpr> index = access.map.getResults();
  const auto *picked = llvm::find(index, getAffineSymbolExpr(0, generic.getContext()));
  if (access.indices.size() != 1 || !access.guard.empty() || picked == index.end() ||
      llvm::count_if(index, [](AffineExpr coordinate) { return coordinate.isFunctionOfSymbol(0); }) != 1)
    return std::nullopt;
  return picked - index.begin();
}

int64_t workCyclesOf(GenericOp generic, const Machine &machine, unsigned dimension, int64_t parts) {
  WantedExtents wanted;
  return Enumerator(generic, machine, wanted).cyclesOfPart(dimension, parts);
}

std::vector<Step> stepsOf(func::FuncOp function, const Machine &machine) {
  WantedExtents wanted;
  std::vector<Step> steps;
  // Readers come first, so that their wishes are known.
  for (Operation &op : llvm::reverse(function.front())) {
    if (auto generic = dyn_cast<GenericOp>(op)) {
      steps.push_back({&op, Enumerator(generic, machine, wanted).run()});
    } else if (auto pin = dyn_cast<ShardOp>(op)) {
      Splits partition =
          machine.resolve(*parsePin(pin.getSpec(), shapeOf(pin).size(), [&] { return pin.emitError(); }), shapeOf(pin));
      steps.push_back({&op, {Choice{.results = partition, .reads = {{pin.getInput(), partition}}}}});
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

Compacted::Compacted(const Access &original, std::optional<unsigned> kept) : shape(original.shape) {
  MLIRContext *context = original.map.getContext();
  Index toOriginal(shape.size(), getAffineConstantExpr(0, context));
  Shape compact;
  for (unsigned dimension = 0; dimension < shape.size(); ++dimension) {
    if (dimension != kept && !original.dependsOn(dimension))
      continue;
    toOriginal[dimension] = getAffineDimExpr(compact.size(), context);
    compact.push_back(shape[dimension]);
    index.push_back(getAffineDimExpr(dimension, context));
  }
  access = original.reindexed(AffineMap::get(compact.size(), 0, toOriginal, context), compact);
}

} // namespace tilewright::tt
