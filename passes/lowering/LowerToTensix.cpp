#include "passes/lowering/ExchangeCalls.h"
#include "passes/lowering/Kernels.h"
#include "passes/lowering/Needs.h"
#include "passes/mapping/Blocking.h"
#include "passes/mapping/LoneRows.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tensix/VectorOps.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

#include <unordered_map>

namespace tilewright {
#define GEN_PASS_DEF_LOWERTOTENSIX
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

LogicalResult checkPlanned(func::FuncOp model) {
  if (failed(checkSharded(model)))
    return failure();
  SmallVector<Value> tensors(model.getArguments());
  for (Operation &op : model.getOps())
    llvm::append_range(tensors, op.getResults());
  for (Value tensor : tensors) {
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (!type || (tilesOf(tensor) && tilesOf(tensor).getMemory() == Memory::Unplaced))
      return emitError(tensor.getLoc(), "this value has no place in memory; run tt-plan-memory first");
  }
  return success();
}

llvm::hash_code hashOf(func::FuncOp kernel) {
  llvm::hash_code hash = 0;
  kernel.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(op, OperationEquivalence::ignoreHashValue,
                                                                      OperationEquivalence::ignoreHashValue,
                                                                      OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

StringRef kindOf(GenericOp generic) {
  return generic.getTiling() == Tiling::Contract ? "contract"
         : generic.isReduction()                 ? "reduce"
         : isPlainCopy(generic)                  ? "copy"
                                                 : "map";
}

bool isStagedByReader(GenericOp copy) {
  return isPlainCopy(copy) &&
         llvm::any_of(readersOf(copy.getResult(0)), [&](OpOperand *read) { return stagingCopyOf(*read) == copy; });
}

/// The first tensor in a chain of which each overwrites the one before, tile for tile.
Value firstInPlaceOf(Value tensor) {
  auto generic = tensor.getDefiningOp<GenericOp>();
  if (generic && tilesOf(tensor).getMemory() == Memory::L1)
    for (Value operand : overwritableOperandsOf(generic))
      if (tilesOf(operand) == tilesOf(tensor))
        return firstInPlaceOf(operand);
  return tensor;
}

/// Tells the static check what lies at `address`.
Value declareBuffer(OpBuilder &builder, Value tensor, Value address, size_t number) {
  using tensix::Role;
  TilesAttr tiles = tilesOf(tensor);
  auto argument = dyn_cast<BlockArgument>(tensor);
  Role role = argument || tiles.getMemory() == Memory::Weights ? Role::Constant
              : tensor.getDefiningOp<UpdateOp>()               ? Role::State
              : tiles.getMemory() == Memory::Binding           ? Role::Result
                                                               : Role::Temporary;
  std::string label =
      (role == Role::Constant || tensor.getDefiningOp<PrefetchOp>() ? "the weights of " : "the result of ") +
      placeNameOf(tensor.getLoc());
  if (argument) {
    auto model = cast<func::FuncOp>(argument.getOwner()->getParentOp());
    auto name = model.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttribute);
    label = name ? "input '" + name.str() + "'" : "input " + std::to_string(argument.getArgNumber());
  }
  int64_t count = tiles.getDeal() ? shareOf(tensor, Memory::L1) / tileBytesOf(tiles.getFormat()) *
                                        workersOf(address.getDefiningOp())
                                  : storedTilesOf(tensor);
  auto buffer = tensix::BufferOp::create(builder, address.getLoc(), address.getType(), label, role, spaceOf(tensor),
                                         tiles.getFormat(), address, count, number);
  declareHolders(buffer, tiles.getDeal());
  return buffer;
}

/// Builds `@main` and its kernels beside the model's function.
class ProgramBuilder {
public:
  explicit ProgramBuilder(func::FuncOp model) : builder_(model) {
    main_ = func::FuncOp::create(builder_, model.getLoc(), "main", builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToStart(main_.addEntryBlock());
    builder_.setInsertionPoint(func::ReturnOp::create(builder_, model.getLoc()));
  }

  void addBarrier(Location location) {
    awaitExchange(location);
    tensix::BarrierOp::create(builder_, location);
    channel_ = 0;
  }

  /// The kernels up to the next barrier run while the exchange does.
  void addExchange(ExchangeOp exchange) {
    awaitExchange(exchange.getLoc());
    Value from = argumentFor(exchange.getInput(), exchange.getLoc());
    emitExchange(builder_, exchange, from, argumentFor(exchange.getResult(), exchange.getLoc()));
    isExchanging_ = true;
  }

  void awaitExchange(Location location) {
    if (std::exchange(isExchanging_, false))
      tensix::AwaitExchangeOp::create(builder_, location);
  }

  /// Copies the resident weights, in a launch of its own.
  LogicalResult addPreparation(func::FuncOp model) {
    auto residents = llvm::filter_to_vector(model.getOps<PrefetchOp>(), [](PrefetchOp op) { return op.getResident(); });
    if (residents.empty())
      return success();
    Location location = model.getLoc();
    Value answer = tensix::IsUnpreparedOp::create(builder_, location, builder_.getI32Type());
    Value isUnprepared =
        arith::CmpIOp::create(builder_, location, arith::CmpIPredicate::ne, answer, argumentFor(0, location));
    auto branch = scf::IfOp::create(builder_, location, isUnprepared);
    OpBuilder::InsertionGuard restore(builder_);
    builder_.setInsertionPointToStart(branch.thenBlock());
    builder_.setInsertionPoint(tensix::EndPreparationOp::create(builder_, location));
    return success(llvm::all_of(residents, [&](PrefetchOp prefetch) { return succeeded(addCall(prefetch)); }));
  }

  LogicalResult addCall(PrefetchOp prefetch) {
    KernelBuilder kernelBuilder(prefetch);
    emitPrefetchKernel(kernelBuilder, prefetch);
    return addCall(kernelBuilder, "prefetch", prefetch.getLoc());
  }

  /// A chain's call comes with its last link.
  LogicalResult addCall(GenericOp generic) {
    if (isStagedByReader(generic))
      return success();
    links_.push_back(generic);
    if (generic->hasAttr(kChainedAttribute))
      return success();
    Links stage = std::exchange(links_, {});
    Location location =
        builder_.getFusedLoc(llvm::map_to_vector(stage, [](Operation *link) { return link->getLoc(); }));
    for (OpOperand *operand : operandsOf(stage)) {
      auto prefetch = Access::of(operand->get()).source.getDefiningOp<PrefetchOp>();
      if (prefetch && !prefetch.getResident())
        tensix::SettleOp::create(builder_, location, argumentFor(Value(prefetch), location));
    }
    KernelBuilder kernelBuilder(stage.front());
    emitGenerics(kernelBuilder, stage, channel_);
    return addCall(kernelBuilder, stage.size() > 1 ? "chain" : kindOf(generic), location, stage);
  }

  LogicalResult addCall(UpdateOp update) {
    KernelBuilder kernelBuilder(update);
    emitUpdateKernel(kernelBuilder, update);
    return addCall(kernelBuilder, "update", update.getLoc());
  }

  LogicalResult addCall(KernelBuilder &kernelBuilder, StringRef kind, Location location, const Links &links = {}) {
    FailureOr<Kernel> kernel = kernelBuilder.finish();
    if (failed(kernel))
      return failure();
    auto arguments = llvm::map_to_vector(kernel->parameters, [&](const Parameter &parameter) {
      return std::visit([&](const auto &value) { return argumentFor(value, location); }, parameter);
    });
    auto call = func::CallOp::create(builder_, location, share(std::move(kernel->function), kind), arguments);
    declareNeeds(call, links, kernel->parameters);
    return success();
  }

  SmallVector<StringRef> faultMessages() const { return llvm::to_vector_of<StringRef>(faultMessages_); }

private:
  /// An earlier kernel that is the same as `kernel`, or else `kernel` itself, now in the module.
  func::FuncOp share(OwningOpRef<func::FuncOp> kernel, StringRef kind) {
    IRRewriter rewriter(builder_.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, *kernel);
    size_t hash = hashOf(*kernel);
    for (auto [key, earlier] : llvm::make_range(kernels_.equal_range(hash)))
      if (OperationEquivalence::isRegionEquivalentTo(&earlier.getBody(), &kernel->getBody(),
                                                     OperationEquivalence::IgnoreLocations))
        return earlier;
    kernel->setName((kind + Twine(kernels_.size())).str());
    OpBuilder(main_).insert(*kernel);
    return kernels_.emplace(hash, kernel.release())->second;
  }

  Value argumentFor(int64_t number, Location location) {
    return arith::ConstantIntOp::create(builder_, location, number, 32);
  }

  Value argumentFor(const std::string &message, Location location) {
    auto [entry, isNew] = faultNumbers_.try_emplace(message, faultMessages_.size());
    if (isNew)
      faultMessages_.push_back(message);
    return argumentFor(entry->second, location);
  }

  Value argumentFor(Value tensor, Location location) {
    tensor = firstInPlaceOf(tensor);
    size_t number = bufferNumbers_.try_emplace(tensor, bufferNumbers_.size()).first->second;
    return declareBuffer(builder_, tensor, addressOf(tensor, location), number);
  }

  Value addressOf(Value tensor, Location location) {
    constexpr int64_t kWeightsArgument = 0, kScratchArgument = 1, kFirstBindingArgument = 2;
    TilesAttr tiles = tilesOf(tensor);
    if (tiles.getMemory() == Memory::Binding)
      return tensix::ArgumentOp::create(builder_, location, builder_.getI32Type(),
                                        kFirstBindingArgument + tiles.getAddress());
    Value address = argumentFor(tiles.getAddress(), location);
    if (tiles.getMemory() == Memory::L1)
      return address;
    Value base = tensix::ArgumentOp::create(builder_, location, builder_.getI32Type(),
                                            tiles.getMemory() == Memory::Weights ? kWeightsArgument : kScratchArgument);
    return arith::AddIOp::create(builder_, location, base, address);
  }

  OpBuilder builder_;
  func::FuncOp main_;
  std::unordered_multimap<size_t, func::FuncOp> kernels_;
  std::vector<std::string> faultMessages_;
  llvm::StringMap<int64_t> faultNumbers_;
  DenseMap<Value, size_t> bufferNumbers_;
  Links links_;
  int64_t channel_ = 0;
  bool isExchanging_ = false;
};

struct LowerToTensixPass : impl::LowerToTensixBase<LowerToTensixPass> {
  LogicalResult lower(ModuleOp module) {
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    if (functions.size() != 1 || functions[0].isExternal())
      return module.emitError("needs exactly one function with a body, but has ") << functions.size() << " functions";
    func::FuncOp model = functions[0];
    if (failed(checkPlanned(model)))
      return failure();
    if (Attribute room = model->getAttr(kCodeRoomAttribute))
      module->setAttr(kCodeRoomAttribute, room);
    markLoneRows(model);
    ProgramBuilder program(model);
    if (failed(program.addPreparation(model)))
      return failure();
    for (Operation &op : model.getOps()) {
      if (auto prefetch = dyn_cast<PrefetchOp>(op);
          prefetch && !prefetch.getResident() && failed(program.addCall(prefetch)))
        return failure();
      if (isa<BarrierOp>(op))
        program.addBarrier(op.getLoc());
      if (auto exchange = dyn_cast<ExchangeOp>(op))
        program.addExchange(exchange);
      if (auto update = dyn_cast<UpdateOp>(op); update && failed(program.addCall(update)))
        return failure();
      if (auto generic = dyn_cast<GenericOp>(op); generic && failed(program.addCall(generic)))
        return failure();
    }
    program.awaitExchange(model.getLoc());
    if (failed(writeManifest(module, model, program.faultMessages())))
      return failure();
    model.erase();
    return success();
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tt
