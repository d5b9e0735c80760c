#include "passes/mesh/Divisions.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Builds one chip's program beside the original one, and then removes the original.
class Localizer {
public:
  Localizer(func::FuncOp function, const Machine &machine)
      : function_(function), machine_(machine), mesh_(machine.mesh), builder_(function.getContext()) {}

  void run(ArrayRef<Step> steps, const Plan &plan) {
    Block &block = function_.front();
    unsigned arguments = block.getNumArguments();
    addArguments(plan);
    for (auto [step, choice] : llvm::zip_equal(steps, plan)) {
      builder_.setInsertionPoint(step.op);
      auto sources = llvm::map_to_vector(choice->reads, [&](const Read &read) { return pieceOf(read); });
      auto generic = dyn_cast<GenericOp>(step.op);
      SmallVector<Value> results = generic ? rewrite(generic, *choice, sources) : sources;
      for (auto [whole, piece] : llvm::zip_equal(step.op->getResults(), results))
        forms_[whole].push_back({choice->results, piece});
    }
    for (OpOperand &result : block.getTerminator()->getOpOperands()) {
      Form form = forms_.contains(result.get()) ? forms_[result.get()].front() : Form{{}, result.get()};
      if (BlockArgument fed = argumentFedBy(function_, result.getOperandNumber())) {
        builder_.setInsertionPoint(result.getOwner());
        form.partition = forms_[fed].front().partition;
        form.piece = pieceOf({result.get(), form.partition});
      }
      function_.setResultAttr(result.getOperandNumber(), kSplitsAttribute,
                              splitsAttribute(form.partition, builder_.getContext()));
      result.set(form.piece);
    }
    eraseUnused(block);
    block.eraseArguments(0, arguments);
    function_.setFunctionType(
        builder_.getFunctionType(block.getArgumentTypes(), block.getTerminator()->getOperandTypes()));
  }

private:
  struct Form {
    Splits partition;
    Value piece;
  };

  /// The host splits an argument as its readers want it, or not at all if they disagree.
  void addArguments(const Plan &plan) {
    // The two words of a 64-bit argument go together.
    auto ownerOf = [&](unsigned number) {
      return number - (number > 0 && function_.getArgAttr(number, kHighWordsAttribute) ? 1 : 0);
    };
    DenseMap<unsigned, Splits> agreed;
    for (const Choice *choice : plan)
      for (const Read &read : choice->reads)
        if (auto argument = dyn_cast<BlockArgument>(read.source))
          if (Splits &first = agreed.try_emplace(ownerOf(argument.getArgNumber()), read.wanted).first->second;
              first != read.wanted)
            first.clear();
    for (BlockArgument whole : llvm::to_vector(function_.getArguments())) {
      Splits partition = agreed.lookup(ownerOf(whole.getArgNumber()));
      Type type = typeOf(whole).clone(pieceShapeOf(shapeOf(whole), partition));
      forms_[whole].push_back({partition, function_.front().addArgument(type, whole.getLoc())});
      function_.setArgAttr(whole.getArgNumber(), kSplitsAttribute, splitsAttribute(partition, builder_.getContext()));
    }
  }

  Value pieceOf(const Read &read) {
    Emitter emit(builder_, read.source.getLoc());
    if (!forms_.contains(read.source))
      return buildConstantPiece(emit, mesh_, read.source, read.wanted);
    auto find = [&](const Splits &partition) -> std::optional<Form> {
      for (const Form &form : forms_[read.source])
        if (form.partition == partition)
          return form;
      return std::nullopt;
    };
    if (std::optional<Form> form = find(read.wanted))
      return form->piece;
    Form from = find({}).value_or(forms_[read.source].front());
    if (!from.partition.empty() && !read.wanted.empty() &&
        Move(machine_, read.source, from.partition, read.wanted).passesWhole())
      from = {{}, pieceOf({read.source, {}})};

    // An exchange starts as early as it can, so that it overlaps with the kernels that do not need it.
    OpBuilder::InsertionGuard restore(builder_);
    if (from.piece.getDefiningOp<GenericOp>())
      builder_.setInsertionPointAfterValue(from.piece);
    Value piece = Move(machine_, read.source, from.partition, read.wanted).build(emit, from.piece);
    forms_[read.source].push_back({read.wanted, piece});
    return piece;
  }

  Value positionsIn(const Emitter &emit, ArrayRef<int64_t> shape, unsigned dimension, const Split &split) {
    return emit.view(buildPositions(emit, mesh_, split), shape, builder_.getAffineDimExpr(dimension));
  }

  /// `access`, a piece of `whole`, but zero where `split` reaches past `end`.
  Access masked(const Emitter &emit, const Access &access, Value whole, const Split &split, int64_t end) {
    Compacted compact(access, split.dimension);
    ArrayRef<int64_t> shape = compact.access.shape;
    unsigned dimension = llvm::find(compact.index, builder_.getAffineDimExpr(split.dimension)) - compact.index.begin();
    Value values = compact.access.build(builder_, emit.location());
    Value cleared = emit.map(shape, {values, positionsIn(emit, shape, dimension, split)},
                             [&](Scalars x) { return (x[1] < static_cast<double>(end)).select(x[0], 0); });
    holdLike(cleared, whole);
    return Access::of(compact.expand(emit, cleared));
  }

  /// An operand on one chip. It takes its sources from the front of `sources`.
  Access localAccess(const Emitter &emit, Access access, const Splits &partition, ArrayRef<Value> &sources) {
    Shape whole = access.shape, piece = pieceShapeOf(whole, partition);
    access = access.reindexed(builder_.getMultiDimIdentityMap(piece.size()), piece);
    access.source = sources.consume_front();
    for (Access &index : access.indices) {
      index.source = sources.consume_front();
      // An index from the padding could fail the call.
      for (const Split &split : partition)
        if (overhangs(mesh_, split, whole))
          index = masked(emit, index, index.source, split, whole[split.dimension]);
    }
    return access;
  }

  /// Whether an operand reads nothing but the zeros of a `tt.piece` where `split` overhangs.
  bool endsInZeros(const Access &whole, const Access &local, const Split &split) {
    std::optional<Cut> cut = followCut(whole, split.dimension, mesh_.size(split.axes), split.extent);
    return local.source.getDefiningOp<PieceOp>() && local.isPlain() && cut && cut->dimension &&
           cut->extent == split.extent &&
           whole.map.getResult(*cut->dimension) == builder_.getAffineDimExpr(split.dimension) &&
           shapeOf(whole.source)[*cut->dimension] == whole.shape[split.dimension];
  }

  /// Each chip gathers from its own rows, and the same index then tells whose answer counts.
  Value gatherFromSplitTable(const Emitter &emit, Access access, unsigned table, const Split &split) {
    AffineExpr row = builder_.getAffineSymbolExpr(0);
    Index index(access.map.getResults());
    index[table] = row % split.extent;
    access.map = emit.mapOf(access.shape.size(), index, 1);
    access.source = buildExchange(emit, mesh_, access.build(builder_, emit.location()), Route::Gather, split.axes);
    index = emit.dimensions(access.shape.size());
    index.insert(index.begin(), row.floorDiv(split.extent));
    access.map = emit.mapOf(access.shape.size(), index, 1);
    return access.build(builder_, emit.location());
  }

  /// This chip's part of a reduction that `reduced` splits, without the epilogue. It is not rounded.
  ValueRange reducePart(const Emitter &emit, GenericOp generic, ArrayRef<int64_t> domain,
                        MutableArrayRef<Access> inputs, const Splits &reduced) {
    SmallVector<Value> positions;
    Shape ends;
    for (const Split &split : reduced) {
      if (!overhangs(mesh_, split, generic.getDomain()))
        continue;
      int64_t end = generic.getDomain()[split.dimension];
      if (!generic.isSumOfProducts()) {
        positions.push_back(positionsIn(emit, domain, split.dimension, split));
        ends.push_back(end);
        continue;
      }
      // A matrix product must stay one, so its operands are masked instead; both, since 0 * NaN is not 0.
      for (auto [operand, whole] : llvm::zip_equal(inputs, generic.getInputs()))
        if (!endsInZeros(Access::of(whole), operand, split))
          operand = masked(emit, operand, whole, split, end);
    }
    auto body = [&](OpBuilder &builder, ValueRange arguments) {
      SmallVector<Value> terms = inlineScalars(builder, generic.getBody(), arguments.take_front(inputs.size()));
      for (auto [position, end] : llvm::zip_equal(arguments.drop_front(inputs.size()), ends)) {
        Scalar counts = Scalar(builder, position) < static_cast<double>(end);
        for (auto [term, identity] : llvm::zip_equal(terms, *generic.getIdentities()))
          term = counts.select({builder, term}, counts.constant(cast<TypedAttr>(identity))).value();
      }
      return terms;
    };
    SmallVector<Value> operands = build(emit, inputs);
    operands.append(positions);
    GenericOp part = buildGeneric(builder_, emit.location(), domain, operands, body,
                                  {static_cast<int64_t>(generic.getReduced()), generic.getIdentities()->getValue(),
                                   copyOf(generic.getCombiner())});
    multiplyLike(part, generic);
    return part.getResults();
  }

  /// Every chip that finishes an element combines the same parts in the same order.
  SmallVector<Value> combineParts(const Emitter &emit, GenericOp generic, const Choice &choice, MeshAxes axes,
                                  ValueRange parts, ValueRange epilogueInputs) {
    const auto *scattered = llvm::find_if(choice.results, [&](const Split &split) { return split.axes == axes; });
    auto inputs = llvm::map_to_vector(parts, [&](Value part) {
      return emit.moveLast(scattered != choice.results.end() ? buildScatter(emit, mesh_, part, *scattered)
                                                             : buildExchange(emit, mesh_, part, Route::Gather, axes),
                           0);
    });
    auto epilogue = copyOf(generic.getEpilogue());
    GenericOp total = buildGeneric(builder_, emit.location(), shapeOf(inputs[0]), inputs,
                                   [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); },
                                   {1, generic.getIdentities()->getValue(), copyOf(generic.getCombiner()),
                                    epilogueInputs, generic.getEpilogue().empty() ? nullptr : ScalarBuilder(epilogue)});
    roundLike(total, generic);
    return total.getResults();
  }

  SmallVector<Value> build(const Emitter &emit, ArrayRef<Access> accesses) {
    return llvm::map_to_vector(accesses, [&](const Access &access) { return access.build(builder_, emit.location()); });
  }

  SmallVector<Value> rewrite(GenericOp generic, const Choice &choice, ArrayRef<Value> sources) {
    Emitter emit(builder_, generic.getLoc());
    std::vector<Access> inputs, epilogueInputs;
    for (Value input : generic.getInputs())
      inputs.push_back(localAccess(emit, Access::of(input), choice.domain, sources));
    for (Value input : generic.getEpilogueInputs())
      epilogueInputs.push_back(localAccess(emit, Access::of(input), choice.results, sources));
    Shape domain = pieceShapeOf(generic.getDomain(), choice.domain);
    Splits reduced = llvm::filter_to_vector<2>(
        choice.domain, [&](const Split &split) { return split.dimension >= generic.getParallelShape().size(); });

    if (reduced.empty()) {
      SmallVector<Value> operands = build(emit, inputs);
      operands.append(build(emit, epilogueInputs));
      auto local = cast<GenericOp>(builder_.clone(*generic));
      local->setOperands(operands);
      local.setDomain(domain);
      for (Value result : local.getResults())
        result.setType(typeOf(result).clone(local.getParallelShape()));
      return local.getResults();
    }
    if (std::optional<unsigned> table = tableDimensionOf(generic))
      return {gatherFromSplitTable(emit, inputs[0], *table, reduced[0])};
    ValueRange parts = reducePart(emit, generic, domain, inputs, reduced);
    return combineParts(emit, generic, choice, axesOf(reduced), parts, build(emit, epilogueInputs));
  }

  func::FuncOp function_;
  const Machine &machine_;
  const Mesh &mesh_;
  OpBuilder builder_;
  /// The partitions in which each tensor exists, first the one that it was made in.
  DenseMap<Value, SmallVector<Form, 1>> forms_;
};

} // namespace

void localize(func::FuncOp function, ArrayRef<Step> steps, const Plan &plan, const Machine &machine) {
  Localizer(function, machine).run(steps, plan);
}

} // namespace tilewright::tt
