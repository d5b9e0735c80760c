#include "passes/schedule/Emit.h"

#include "passes/schedule/Conditions.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

SmallVector<OpOperand *> tiledResultsOf(Operation *function) {
  return llvm::filter_to_vector(
      llvm::make_pointer_range(function->getRegion(0).front().getTerminator()->getOpOperands()),
      [](OpOperand *result) { return tilesOf(result->get()) != nullptr; });
}

class Emitter {
public:
  Emitter(func::FuncOp function, const Plan &plan, Workloads &workloads)
      : function_(function), plan_(plan), workloads_(workloads), chip_(chipOf(function)), loneRows_(function),
        conditions_(findConditions(function)), builder_(function.front().getTerminator()), declarations_(builder_) {}

  Emission run() {
    auto results = llvm::map_to_vector(tiledResultsOf(function_), [](OpOperand *result) { return result->get(); });
    Location location = function_.getLoc();
    emission_.program = ProgramOp::create(builder_, location, ValueRange(results).getTypes(), false, false, nullptr);
    builder_.createBlock(&emission_.program.getWork());
    auto returned = ReturnOp::create(builder_, location, ValueRange());
    builder_.setInsertionPoint(returned);
    declareBindings(results);
    declareWeights();
    for (Operation &op : function_.getOps()) {
      if (auto generic = dyn_cast<GenericOp>(op); generic && !isLeftToReader(generic.getResult(0)))
        region_ &&plan_.tasks.at(generic).isLeftToReader ? emitBeforeRegion(generic) : emit(generic);
      if (auto update = dyn_cast<tt::UpdateOp>(op))
        emit(update);
      if (auto exchange = dyn_cast<tt::ExchangeOp>(op))
        ExchangeOp::create(builder_, op.getLoc(), builder_.getType<TokenType>(), bufferFor(exchange.getInput()),
                           bufferFor(exchange), exchange.getRoute(), exchange.getAlong(), exchange.getDimension(),
                           exchange.getTargetsAttr());
    }
    returned->setOperands(llvm::map_to_vector(results, [&](Value result) { return bufferFor(result); }));
    return std::move(emission_);
  }

private:
  Placement placementOf(Value tensor) const { return plan_.placements.lookup(tensor); }

  bool isLeftToReader(Value tensor) const {
    auto task = plan_.tasks.find(tensor.getDefiningOp());
    return task != plan_.tasks.end() && task->second.isLeftToReader && placementOf(tensor).sharding;
  }

  /// Buffers come first, so that copies can move anywhere.
  Value declare(Value tensor, const Placement &placement, Role role, std::optional<int64_t> at, Value of) {
    return declare(tensor.getLoc(), placement.typeFor(typeOf(tensor)), role, at, of);
  }

  Value declare(Location location, BufferType type, Role role, std::optional<int64_t> at, Value of) {
    if (lastDeclared_)
      declarations_.setInsertionPointAfter(lastDeclared_);
    else
      declarations_.setInsertionPointToStart(emission_.program.getBody());
    return lastDeclared_ = BufferOp::create(declarations_, location, type, role,
                                            at ? builder_.getI64IntegerAttr(*at) : nullptr, of, false);
  }

  void declareBindings(ArrayRef<Value> results) {
    int64_t binding = 0;
    for (BlockArgument argument : function_.getArguments())
      if (tilesOf(argument))
        buffers_[argument] = declare(argument, {}, Role::Input, binding++, argument);
    for (Value result : results) {
      auto update = result.getDefiningOp<tt::UpdateOp>();
      buffers_[result] =
          declare(result, {}, update ? Role::State : Role::Output, binding++, update ? update.getState() : Value());
    }
  }

  /// What all chips share comes first, and then each kind of weights that groups of chips share.
  void declareWeights() {
    int64_t end = 0;
    for (std::optional<MeshAxes> axes : kWeightKinds) {
      for (WeightsOp weights : weightsThatVary(function_, axes)) {
        if (weights->use_empty())
          continue;
        Value buffer = buffers_[weights] =
            declare(weights, {.hasNorms = weights.getNorms()}, Role::Weights, end, weights);
        end += bytesOf(buffer);
      }
    }
  }

  Value bufferFor(Value tensor) {
    if (Value known = buffers_.lookup(tensor))
      return known;
    WeightsOp weights = weightsBehind(tensor);
    Value buffer =
        declare(tensor, placementOf(tensor), Role::Temporary, std::nullopt, weights ? Value(weights) : Value());
    emission_.tensors[buffer] = tensor;
    return buffers_[tensor] = buffer;
  }

  void startRegion(Location location) {
    region_ = RegionOp::create(builder_, location, builder_.getType<TokenType>(), nullptr);
    region_.getWork().emplaceBlock();
    nextAddress_ = chip_.dataStart;
  }

  Value emit(OpBuilder &builder, Location location, const Channel &channel, Value from = {}) {
    SharingAttr sharing = channel.sharing ? channel.sharing->attribute(builder.getContext()) : nullptr;
    bool forwards = sharing && channel.sharing->forwards;
    return ChannelOp::create(builder, location, builder.getType<ChannelType>(), channel.cargo,
                             std::exchange(nextAddress_, nextAddress_ + channel.bytes(chip_)), channel.pages,
                             channel.pageBytes, forwards ? nullptr : sharing, forwards ? sharing : nullptr, 0, from);
  }

  void emit(tt::UpdateOp update) {
    startRegion(update.getLoc());
    auto inner = OpBuilder::atBlockEnd(std::exchange(region_, nullptr).getBody());
    emit(inner, update.getLoc(), {Cargo::Operands, 2, updatePageBytesOf(tilesOf(update.getSlice()).getFormat())});
    UpdateOp::create(inner, update.getLoc(), bufferFor(update.getResult()), bufferFor(update.getSlice()),
                     bufferFor(update.getIndex()), bufferFor(update.getJournal()), update.getAxis());
  }

  Step stepOf(GenericOp generic, const Task &task, Circumstances circumstances) {
    Step step{&workloads_.of(generic, circumstances), task.sharding, task.blocking};
    for (auto [operand, read] : llvm::zip_equal(generic->getOperands(), task.operands)) {
      Value source = Access::of(operand).source;
      step.operands.push_back({read.held.value_or(placementOf(source)),
                               isLeftToReader(source) && !buffers_.contains(source), read.takesBothNocs});
    }
    llvm::append_range(step.results,
                       llvm::map_range(generic.getResults(), [&](Value result) { return placementOf(result); }));
    step.isMember = region_ || step.results[0].isOneRow;
    return step;
  }

  void emit(GenericOp generic) {
    const Task &task = plan_.tasks.at(generic);
    Location location = generic.getLoc();
    Circumstances circumstances = circumstancesOf(generic, loneRows_);
    Step step = stepOf(generic, task, circumstances);
    Routes routes(step, chip_);
    bool isFirst = !region_;
    if (isFirst)
      startRegion(location);
    else
      region_->setLoc(builder_.getFusedLoc({region_.getLoc(), location}));
    // Members share their condition, and none that has one keeps a tensor for others.
    if (Condition condition = conditions_.lookup(generic); isFirst && buffers_.contains(condition.flag)) {
      region_.getFlagMutable().assign(bufferFor(condition.flag));
      region_.setFallback(condition.isFallback);
    }
    auto inner = OpBuilder::atBlockEnd(region_.getBody());
    if (isFirst && step.isMember)
      emit(inner, location, {Cargo::Handover, 2, kSignalPageBytes});

    MLIRContext *context = builder_.getContext();
    auto compute = ComputeOp::create(
        inner, location, attributeOf(step.sharding, context),
        step.work->contraction ? step.blocking.attribute(context) : nullptr, orderOf(step, routes, chip_, context),
        circumstances.rows, readsInFlightOf(step, routes, chip_), circumstances.isNarrow,
        step.work->matrixSteps == MatrixSteps::Sums, task.isBeside && routes.channels.empty());
    inner.createBlock(&compute.getWork());
    for (const Channel &channel : routes.channels) {
      WeightsOp normed = channel.cargo == Cargo::RightNorms ? rightWeightsOf(generic) : nullptr;
      bool isLed = channel.cargo == Cargo::Right && step.blocking.lead != 0;
      emit(inner, location, channel,
           isLed    ? copyLead(generic, *routes.nest, task.operands[1].isResident)
           : normed ? bufferFor(normed)
                    : Value());
    }
    auto channelFor = [&](std::optional<Cargo> cargo) { return cargo ? Value(findChannel(compute, *cargo)) : Value(); };

    SmallVector<Value> operands;
    for (auto [operand, own, supply, route] :
         llvm::zip_equal(generic->getOperands(), task.operands, step.operands, routes.operands)) {
      const Operand &facts = step.work->operands[operands.size()];
      operands.push_back(cloneViews(inner, operand, [&, &own = own, &supply = supply, &route = route](Value source) {
        Value buffer = own.held ? hold(weightsBehind(source), own, facts.assembly.kind == ReadKind::Row, location)
                                : bufferFor(source);
        Value from = supply.isKept ? bufferFor(source.getDefiningOp()->getOperand(0)) : Value();
        return ReadOp::create(inner, location, source.getType(), buffer, channelFor(route.cargo), from, route.isInPlace,
                              route.isSteady, supply.takesBothNocs);
      }));
    }
    Operation *copy = inner.clone(*generic);
    copy->setOperands(operands);
    for (auto [result, copied, isInPlace] :
         llvm::zip_equal(generic.getResults(), copy->getResults(), routes.areResultsInPlace))
      WriteOp::create(inner, location, copied, bufferFor(result), isInPlace ? Value() : channelFor(Cargo::Results));
    if (!step.results[0].isOneRow)
      region_ = nullptr;
  }

  /// For a copy that a member was to keep, had L1 had the space.
  void emitBeforeRegion(GenericOp copy) {
    OpBuilder::InsertionGuard restore(builder_);
    builder_.setInsertionPoint(region_);
    llvm::SaveAndRestore region(region_, RegionOp());
    llvm::SaveAndRestore address(nextAddress_);
    emit(copy);
  }

  /// `tensor` anew, from what `read` gives for its source.
  Value cloneViews(OpBuilder &builder, Value tensor, function_ref<Value(Value)> read) {
    Operation *op = tensor.getDefiningOp();
    if (!isa_and_present<ViewOp, IotaOp>(op))
      return read(tensor);
    auto readIndices = [&](Value indices) -> Value {
      return ReadOp::create(builder, op->getLoc(), indices.getType(), bufferFor(indices), Value(), Value(), false,
                            false, false);
    };
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(cloneViews(builder, operand, operands.empty() ? read : readIndices));
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    return copy->getResult(0);
  }

  /// Into a new buffer, before the region.
  Value copy(Value weights, BufferType type, Value of, bool isResident, bool needsFirstRows, Location location) {
    Value buffer = declare(location, type, Role::Temporary, std::nullopt, of);
    OpBuilder before(region_);
    CopyOp::create(before, location, before.getType<TokenType>(), bufferFor(weights), buffer, isResident,
                   needsFirstRows);
    return buffer;
  }

  Value hold(Value weights, const Task::Read &read, bool needsFirstRows, Location location) {
    return copy(weights, read.held->typeFor(typeOf(weights)), weights, read.isResident, needsFirstRows, location);
  }

  Value copyLead(GenericOp contraction, const LoopNest &nest, bool isResident) {
    Value weights = weightsBehind(Access::of(contraction.getInputs()[1]).source);
    auto [workers, rows, columns] = nest.leadTiles(chip_.workers());
    RankedTensorType pages = typeOf(weights).clone({workers, rows * kTileSide, columns * kTileSide});
    return copy(weights, nest.leadPlacement(workers).typeFor(pages), nullptr, isResident, false, contraction.getLoc());
  }

  func::FuncOp function_;
  const Plan &plan_;
  Workloads &workloads_;
  const Chip &chip_;
  LoneRows loneRows_;
  Conditions conditions_;
  OpBuilder builder_, declarations_;
  BufferOp lastDeclared_;
  Emission emission_;
  DenseMap<Value, Value> buffers_;
  /// While it has members to come.
  RegionOp region_;
  int64_t nextAddress_ = 0;
};

} // namespace

Emission emitProgram(func::FuncOp function, const Plan &plan, Workloads &workloads) {
  return Emitter(function, plan, workloads).run();
}

void adoptProgram(ProgramOp program) {
  for (auto [result, value] : llvm::zip_equal(tiledResultsOf(program->getParentOp()), program.getResults()))
    result->set(value);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*program->getBlock())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace tilewright::sched
