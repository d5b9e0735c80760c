#include "passes/cost/Workload.h"

#include "tilewright/tt/Epilogue.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

std::vector<intptr_t> signatureOf(GenericOp generic) {
  DenseMap<Value, size_t> numbers;
  auto hashOfValue = [&](Value value) {
    return llvm::hash_combine(numbers.try_emplace(value, numbers.size()).first->second, value.getType());
  };
  llvm::hash_code scalars = generic->hashProperties();
  for (mlir::Region &region : generic->getRegions()) {
    for (Value argument : region.empty() ? ValueRange() : ValueRange(region.getArguments()))
      scalars = llvm::hash_combine(scalars, hashOfValue(argument));
    for (Operation &op : region.getOps())
      scalars = llvm::hash_combine(scalars, OperationEquivalence::computeHash(&op, hashOfValue, hashOfValue,
                                                                              OperationEquivalence::IgnoreLocations));
  }
  std::vector<intptr_t> signature{static_cast<intptr_t>(static_cast<size_t>(scalars))};
  for (Type type : generic.getResultTypes())
    signature.push_back(reinterpret_cast<intptr_t>(type.getAsOpaquePointer()));
  for (Value operand : generic->getOperands()) {
    Access access = Access::of(operand);
    appendSignature(signature, access);
    WeightsOp weights = weightsBehind(access.source);
    signature.push_back(!weights ? 0 : weights.getNorms() ? 2 + std::ssize(weights.getBiases()) : 1);
  }
  if (generic.getTiling() == Tiling::Contract)
    signature.push_back(std::ssize(Epilogue(generic).addends));
  return signature;
}

Operand describe(OpOperand &use, const TileAccess &read, uint32_t rows) {
  auto generic = cast<GenericOp>(use.getOwner());
  const Access &access = read.access;
  Operand operand{Alignment::of(use, read), Assembly::of(read)};
  size_t parallelRank = generic.getParallelShape().size();
  auto variesIn = [&](size_t from, size_t to) {
    return llvm::any_of(llvm::seq(from, to), [&](size_t dimension) { return access.dependsOn(dimension); });
  };
  operand.variesAlong = {variesIn(0, parallelRank - 2), access.dependsOn(parallelRank - 2),
                         access.dependsOn(parallelRank - 1)};
  operand.variesWithSteps = variesIn(parallelRank, read.rowDimension());
  if (!operand.isStored())
    return operand;

  operand.tileBytes = tileBytesOf(tilesOf(access.source).getFormat());
  operand.movedBytes = read.kind == ReadKind::Row
                           ? operand.tileBytes / kTileSide
                           : operand.tileBytes * llvm::product_of(facesToRead(use, read)) / (2 * 2);
  if (unsigned column = roleOf(use).axes.column;
      read.kind == ReadKind::Runs && shapeOf(use.get())[column] % kTileSide == 0)
    operand.assembly.alike = static_cast<double>(tilesAlikeOf(read, column));
  // A lone row is read once for each row that is computed.
  if (read.kind == ReadKind::Runs && read.access.shape[read.rowDimension()] == 1 &&
      roleOf(use).axes.row + 2 == parallelRank)
    operand.assembly.pieces *= rows;
  operand.assembly.repeats *= static_cast<double>(rows) / kTileSide;
  operand.isGathered = !access.indices.empty();
  if (WeightsOp weights = weightsBehind(access.source)) {
    operand.isWeights = true;
    operand.canHoldNorms = weights.getNorms() && operand.tiles()[kBatches] == 1;
  }
  if (operand.alignment.contractedAxis && clearsPadding(generic, use.getOperandNumber()))
    operand.assembly.keptColumns = generic.getDomain().back() % kTileSide;
  if (!operand.isGathered)
    std::tie(operand.coordinates, operand.domain) = std::pair(read.place.coordinates, access.shape);
  return operand;
}

/// Fills in what the vector unit spends.
class Measurement {
public:
  Measurement(GenericOp generic, ArrayRef<TileAccess> reads, VectorMeter &meter, Workload &work)
      : generic_(generic), reads_(reads), meter_(meter), work_(work) {}

  void ofMap() { work_.stepCycles = map({}, reads_, generic_.getNumResults(), copyOf(generic_.getBody())); }

  void ofReduction() {
    SmallVector<Type> sums(generic_.getCombiner().front().getTerminator()->getOperandTypes()), pairs = sums;
    pairs.append(sums);
    std::optional<tensix::Axis> axis;
    if (work_.reducedAxis)
      axis = work_.reducedAxis == kRows ? tensix::Axis::Rows : tensix::Axis::Columns;
    auto step = [&](OpBuilder &builder, ValueRange values) {
      SmallVector<Value> pair(values.take_front(sums.size()));
      pair.append(inlineScalars(builder, generic_.getBody(), values.drop_front(sums.size())));
      return inlineScalars(builder, generic_.getCombiner(), pair);
    };
    ArrayRef<TileAccess> inputs = reads_.take_front(work_.inputs);
    if (work_.isTopK) {
      work_.sortedColumns = generic_.getParallelShape().back();
      work_.stepCycles = work_.isSorted ? 0 : map({}, inputs, 1, [&](OpBuilder &builder, ValueRange values) {
        return SmallVector<Value>{inlineScalars(builder, generic_.getBody(), values).front()};
      });
      return;
    }
    work_.stepCycles = work_.combinesColumns ? 0 : map(sums, inputs, sums.size(), step, axis);
    work_.combinerCycles = map(pairs, {}, sums.size(), copyOf(generic_.getCombiner()));
    if (axis)
      work_.reductionCycles = note(meter_.measureReduction(*axis, generic_.getCombiner(), work_.rows));
    if (!generic_.getEpilogue().empty())
      work_.epilogueCycles =
          map(sums, reads_.drop_front(work_.inputs), generic_.getNumResults(), copyOf(generic_.getEpilogue()));
  }

  void ofEpilogue(const Epilogue &epilogue) {
    auto rest = [&](OpBuilder &builder, ValueRange values) { return epilogue.buildRest(builder, values); };
    if (epilogue.hasRest)
      work_.epilogueCycles = map(elementTypeOf(generic_.getInputs()[0]), reads_.drop_front(2 + epilogue.addends.size()),
                                 generic_.getNumResults(), rest);
  }

private:
  int64_t map(ArrayRef<Type> leading, ArrayRef<TileAccess> reads, size_t outputs, ScalarBuilder body,
              std::optional<tensix::Axis> reduces = {}) {
    auto inputs = llvm::map_to_vector(leading, [](Type type) { return VectorMeter::Input{type}; });
    for (const TileAccess &read : reads)
      inputs.push_back({elementTypeOf(read.access.source), read.isAlikeInRows(), read.isAlikeInColumns()});
    return note(meter_.measureMap(inputs, outputs, body, work_.rows, reduces));
  }

  int64_t note(VectorCost cost) {
    work_.spills |= cost.spills > 0;
    return cost.cycles;
  }

  GenericOp generic_;
  ArrayRef<TileAccess> reads_;
  VectorMeter &meter_;
  Workload &work_;
};

Workload describe(GenericOp generic, Circumstances circumstances, VectorMeter &meter) {
  auto [rows, isNarrow, isSafe] = circumstances;
  using enum Workload::Kind;
  Workload work{.kind = generic.getTiling() == Tiling::Contract ? Contract
                        : generic.isReduction()                 ? Reduce
                        : isPlainCopy(generic)                  ? Copy
                                                                : Map,
                .tiles = workOf(generic),
                .resultTiles = tilesIn(shapeOf(generic.getResult(0))),
                .reducedAxis = reducedAxisOf(generic),
                .steps = generic.getTiling() == Tiling::Lanewise ? llvm::product_of(generic.getReducedShape()) : 1,
                .splits = static_cast<int64_t>(generic.getSplits().value_or(1)),
                .accumulators = generic.isReduction() ? std::ssize(*generic.getIdentities()) : 0,
                .combinesColumns = combinesColumns(generic),
                .isTopK = generic.getTopK(),
                .isSorted = generic.getTopK() && generic.getCombines(),
                .isOrderFree =
                    llvm::none_of(generic.getCombiner().getOps(), llvm::IsaPred<arith::AddFOp, arith::MulFOp>),
                .rows = rows,
                .batchRank = static_cast<uint32_t>(generic.getParallelShape().size() - 2),
                .inputs = generic.getInputs().size()};
  SmallVector<TileAccess, 4> reads;
  for (OpOperand &operand : generic->getOpOperands())
    work.operands.push_back(describe(operand, reads.emplace_back(tileAccessOf(operand)), rows));
  for (Value result : generic.getResults())
    work.resultTileBytes.push_back(tileBytesOf(tilesOf(result).getFormat()));

  Measurement measurement(generic, reads, meter, work);
  if (work.kind == Contract) {
    Epilogue epilogue(generic);
    for (OpOperand *addend : epilogue.addends)
      work.operands[addend->getOperandNumber()].isAddend = true;
    measurement.ofEpilogue(epilogue);
    work.contraction = {ContractionShape(generic),
                        epilogue.largestSubblock(),
                        epilogue.slots,
                        usesMatrixUnit(generic),
                        epilogue.runsBesideMatrix(),
                        elementTypeOf(generic.getInputs()[0]).isInteger() && !isNarrow};
    return work;
  }
  if (work.inputs > 0)
    work.halo = Halo::of(generic->getOpOperand(0));
  work.matrixSteps = matrixStepsOf(generic, isSafe);
  if (int64_t length = generic.getDomain().back(); work.reducedAxis && length % kTileSide != 0)
    work.paddedSteps = 1 / static_cast<double>(tilesAlong(length));
  if (work.kind != Copy)
    work.kind == Map ? measurement.ofMap() : measurement.ofReduction();
  return work;
}

} // namespace

void appendSignature(std::vector<intptr_t> &signature, const Access &access) {
  auto append = [&](auto uniqued) { signature.push_back(reinterpret_cast<intptr_t>(uniqued.getAsOpaquePointer())); };
  append(access.source.getType());
  append(access.map);
  append(access.fill);
  llvm::append_range(signature, access.shape);
  llvm::append_range(signature, access.bounds);
  signature.push_back(std::ssize(access.guard));
  llvm::for_each(access.guard, append);
  for (const Access &index : access.indices)
    appendSignature(signature, index);
}

const Workload &Workloads::of(GenericOp generic, Circumstances circumstances) {
  std::vector<intptr_t> signature = signatureOf(generic);
  signature.insert(signature.end(), {circumstances.rows, circumstances.isNarrow, circumstances.isSafe});
  auto known = generics_.find(signature);
  return known != generics_.end()
             ? known->second
             : generics_.emplace(std::move(signature), describe(generic, circumstances, meter_)).first->second;
}

const Workload &Workloads::ofCopy(Triple tiles, int64_t tileBytes) {
  auto [entry, isNew] = copies_.try_emplace({tiles, tileBytes});
  if (isNew)
    entry->second = {.tiles = tiles,
                     .resultTiles = tiles,
                     .operands = {Operand::alike(tiles, tileBytes)},
                     .inputs = 1,
                     .resultTileBytes = {tileBytes}};
  return entry->second;
}

const std::array<Workload, 2> &Workloads::ofSplit(const Workload &reduction, int64_t splits) {
  auto [entry, isNew] = splits_.try_emplace({&reduction, splits});
  if (!isNew)
    return entry->second;
  auto &[partial, total] = entry->second = {reduction, reduction};
  int64_t wideBytes = tileBytesOf(Format::F32);
  partial.splits = splits;
  partial.operands.truncate(reduction.inputs);
  partial.resultTileBytes.assign(reduction.accumulators, wideBytes);
  partial.epilogueCycles = 0;
  if (std::optional<unsigned> axis = reduction.reducedAxis)
    partial.resultTiles[*axis] = total.tiles[*axis] =
        reduction.isTopK ? splits : tilesAlong(axis == kColumns ? 2 * splits : splits);
  else
    partial.resultTiles[kBatches] *= total.steps = splits;

  Operand part = Operand::alike(partial.resultTiles, wideBytes);
  part.alignment.interleavesAlike = false;
  part.alignment.follows[kBatches] = reduction.reducedAxis.has_value();
  total.operands.erase(total.operands.begin(), total.operands.begin() + reduction.inputs);
  total.operands.insert(total.operands.begin(), total.inputs = reduction.accumulators, part);
  total.halo.reset();
  total.matrixSteps = MatrixSteps::None;
  total.isSorted = reduction.isTopK;
  total.combinesColumns = reduction.reducedAxis == kColumns;
  total.stepCycles = total.combinesColumns ? 0 : reduction.combinerCycles;
  return entry->second;
}

} // namespace tilewright::sched
