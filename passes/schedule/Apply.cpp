#include "passes/schedule/Apply.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Returns the generic of the partial results. What remains of the reduction combines them, and runs the epilogue.
GenericOp split(GenericOp reduction, int64_t splits) {
  OpBuilder builder(reduction);
  MLIRContext *context = builder.getContext();
  Tiling tiling = *reduction.getTiling();

  Shape shape(reduction.getParallelShape()), domain = shape;
  domain.push_back(tiling == Tiling::ReduceColumns ? 2 * splits : reduction.getTopK() ? kTopK * splits : splits);
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), context);
  AffineExpr part = index.pop_back_val();
  if (tiling == Tiling::Lanewise) {
    shape.insert(shape.begin(), splits);
    index.insert(index.begin(), part);
  } else {
    size_t axis = shape.size() - (tiling == Tiling::ReduceRows ? 2 : 1);
    shape[axis] = domain.back();
    index[axis] = part;
  }

  GenericOp partial =
      rebuildGeneric(builder, reduction, reduction.getInputs(), copyOf(reduction.getBody()), {}, nullptr);
  partial.removeResultFormatAttr();
  partial.setTiling(tiling);
  partial.setSplits(splits);
  partial.setCombines(reduction.getCombines());
  partial.setPatches(reduction.getPatches());
  SmallVector<Value> parts;
  for (Value result : partial.getResults()) {
    Type element = elementTypeOf(result);
    // Parts are laid side by side as words, booleans too.
    Format format = element.isInteger(1) ? Format::F32 : exactFormatOf(element);
    result.setType(RankedTensorType::get(shape, element, TilesAttr::get(context, format)));
    parts.push_back(
        buildView(builder, reduction.getLoc(), result, AffineMap::get(domain.size(), 0, index, context), domain));
  }

  reduction.getInputsMutable().assign(parts);
  reduction.setDomain(domain);
  reduction.setReduced(1);
  reduction.setCombines(splits);
  reduction.removePatchesAttr();
  reduction.removeOperandFormatAttr();
  mlir::Region &body = reduction.getBody();
  body.dropAllReferences();
  body.getBlocks().clear();
  Block *block = builder.createBlock(&body, {}, llvm::map_to_vector(parts, elementTypeOf),
                                     SmallVector<Location>(parts.size(), reduction.getLoc()));
  YieldOp::create(builder, reduction.getLoc(), block->getArguments());
  return partial;
}

class Applier {
public:
  explicit Applier(const Graph &graph) : graph_(graph) {}

  Plan run(const Path &path) {
    for (auto [node, decision] : llvm::zip_equal(graph_.nodes, path.decisions)) {
      for (size_t result : node.work ? ArrayRef<size_t>() : ArrayRef(node.results))
        if (graph_.tensors[result].destination != Destination::Dram)
          plan_.placements[graph_.tensors[result].value] = {Space::L1};
      // A copy is only given up.
      for (size_t tensor : decision.evicted)
        if (!copies_.erase(tensor))
          plan_.placements.erase(graph_.tensors[tensor].value);
      if (node.work)
        apply(node, decision);
    }
    return std::move(plan_);
  }

private:
  void apply(const Graph::Node &node, const Decision &decision) {
    auto generic = cast<GenericOp>(node.op);
    const Candidate &candidate = decision.offer->candidate;
    SmallVector<Task::Read, 4> reads;
    DenseMap<size_t, Value> ownCopies;
    for (auto [number, operand, tensor] : llvm::enumerate(generic->getOpOperands(), node.operands)) {
      const Supply &supply = candidate.supplyOf(number);
      bool isHeld = candidate.isCarriedBy(number, Way::Carrier::Copy);
      reads.push_back({isHeld ? std::optional(supply.placement) : std::nullopt,
                       (decision.residentOperands >> number & 1) != 0, supply.takesBothNocs});
      if (tensor == Graph::kNoTensor || isHeld)
        continue;
      Value source = copies_.lookup_or(tensor, graph_.tensors[tensor].value);
      if (candidate.mix[number])
        (plan_.placements.contains(source) ? ownCopies : copies_)[tensor] = copy(source, generic, supply);
      Access access = Access::of(operand.get());
      if (Value copied = ownCopies.lookup_or(tensor, copies_.lookup(tensor))) {
        access.source = copied;
        replaceOperand(operand, access);
      }
    }

    for (const Step &step : candidate.steps) {
      GenericOp computing = &step == &candidate.steps.back() ? generic : split(generic, step.work->splits);
      Task &task = plan_.tasks[computing] = {step.sharding, step.blocking};
      task.isBeside = decision.isBeside;
      for (const Supply &supply : step.operands)
        task.operands.push_back({.takesBothNocs = supply.takesBothNocs});
      if (&step == &candidate.steps.front())
        std::copy_n(reads.begin(), step.operands.size(), task.operands.begin());
      for (auto [result, placement] : llvm::zip_equal(computing.getResults(), step.results))
        if (placement.isInL1())
          plan_.placements[result] = placement;
    }
  }

  Value copy(Value source, GenericOp reader, const Supply &supply) {
    OpBuilder builder(reader);
    Value copied = buildTiledCopy(builder, reader.getLoc(), Access::identity(source));
    plan_.tasks[copied.getDefiningOp()] = {supply.placement.sharding, {}, {Task::Read()}, supply.isKept};
    plan_.placements[copied] = supply.placement;
    return copied;
  }

  const Graph &graph_;
  Plan plan_;
  /// In L1, of tensors in DRAM.
  DenseMap<size_t, Value> copies_;
};

} // namespace

Plan applyPath(const Graph &graph, const Path &path) { return Applier(graph).run(path); }

} // namespace tilewright::sched
