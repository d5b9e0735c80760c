#include "passes/lowering/ExchangeCalls.h"
#include "passes/lowering/Kernels.h"
#include "passes/lowering/Needs.h"
#include "tilewright/passes/Lowering.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/Marks.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tensix/VectorOps.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

#include <unordered_map>

namespace tilewright {
#define GEN_PASS_DEF_LOWERTOTENSIX
#include "tilewright/passes/Lowering.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::sched {
namespace {

llvm::hash_code hashOf(func::FuncOp kernel) {
  llvm::hash_code hash = 0;
  kernel.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, OperationEquivalence::computeHash(op, OperationEquivalence::ignoreHashValue,
                                                                      OperationEquivalence::ignoreHashValue,
                                                                      OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

StringRef kindOf(RegionOp region) {
  auto members = region.getOps<ComputeOp>();
  if (!llvm::hasSingleElement(members))
    return members.empty() ? "update" : "fused";
  GenericOp generic = (*members.begin()).getGeneric();
  return generic.getTiling() == Tiling::Contract ? "contract"
         : generic.isReduction()                 ? "reduce"
         : isPlainCopy(generic)                  ? "copy"
                                                 : "map";
}

std::string labelOf(BufferOp buffer) {
  auto argument = dyn_cast_if_present<BlockArgument>(buffer.getOf());
  if (buffer.getRole() != Role::Input)
    return (buffer.getOf() && !argument ? "the weights of " : "the result of ") + placeNameOf(buffer.getLoc());
  auto name =
      buffer->getParentOfType<func::FuncOp>().getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttribute);
  return name ? "input '" + name.str() + "'" : "input " + std::to_string(argument.getArgNumber());
}

/// Tells the static check what lies at `address`.
Value declareBuffer(OpBuilder &builder, BufferOp buffer, Value address, size_t number) {
  constexpr std::array kRoles{tensix::Role::Temporary, tensix::Role::Constant, tensix::Role::Constant,
                              tensix::Role::Result, tensix::Role::State};
  layout::Layout stored = layoutOf(buffer);
  stored.tiles[kRows] += bufferTypeOf(buffer).getNorms() ? 1 : 0;
  int64_t count =
      stored.sharding ? bytesOf(buffer) / tileBytesOf(formatIn(buffer)) * stored.units : volumeOf(stored.tiles);
  auto declared = tensix::BufferOp::create(builder, address.getLoc(), address.getType(), labelOf(buffer),
                                           kRoles[llvm::to_underlying(buffer.getRole())], spaceOf(buffer),
                                           formatIn(buffer), address, count, number);
  if (stored.sharding)
    declared.setHolders(volumeOf(stored.sharding->parts));
  return declared;
}

/// Puts all that the kernel does under its region's flag.
void skipByFlag(Kernel &kernel, RegionOp region) {
  Block &body = kernel.function->front();
  Operation *end = body.getTerminator()->getPrevNode();
  OpBuilder builder(end);
  Location location = region.getLoc();
  kernel.parameters.emplace_back(Value(region.getFlag()));
  Value flag = body.addArgument(builder.getI32Type(), location);
  kernel.function->setFunctionType(builder.getFunctionType(body.getArgumentTypes(), {}));
  Operation *begin = *body.getOps<tensix::BeginOp>().begin();
  builder.setInsertionPointAfter(begin);
  Value zero = arith::ConstantIntOp::create(builder, location, 0, 32);
  Value answer = tensix::DecideOp::create(builder, location, zero.getType(), spaceOf(region.getFlag()), flag);
  auto runs = region.getFallback() ? arith::CmpIPredicate::ne : arith::CmpIPredicate::eq;
  auto branch = scf::IfOp::create(builder, location, arith::CmpIOp::create(builder, location, runs, answer, zero));
  branch.thenBlock()->getOperations().splice(branch.thenBlock()->begin(), body.getOperations(),
                                             std::next(branch->getIterator()), end->getIterator());
}

/// Builds `@main` and its kernels beside the model's function.
class ProgramBuilder {
public:
  explicit ProgramBuilder(func::FuncOp model) : builder_(model) {
    main_ = func::FuncOp::create(builder_, model.getLoc(), "main", builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToStart(main_.addEntryBlock());
    builder_.setInsertionPoint(func::ReturnOp::create(builder_, model.getLoc()));
  }

  LogicalResult add(ProgramOp program) {
    if (failed(addPreparation(program)))
      return failure();
    for (Operation &op : program.getOps()) {
      if (auto wait = dyn_cast<WaitOp>(op))
        add(wait);
      if (auto exchange = dyn_cast<ExchangeOp>(op))
        add(exchange);
      if (auto copy = dyn_cast<CopyOp>(op); copy && !copy.getResident() && failed(add(copy)))
        return failure();
      if (auto region = dyn_cast<RegionOp>(op); region && failed(add(region)))
        return failure();
    }
    awaitExchange(program.getLoc());
    return success();
  }

  SmallVector<StringRef> faultMessages() const { return llvm::to_vector_of<StringRef>(faultMessages_); }

private:
  void add(WaitOp wait) {
    Location location = wait.getLoc();
    if (wait.getScope() == Scope::Grid) {
      awaitExchange(location);
      tensix::BarrierOp::create(builder_, location);
      return;
    }
    if (wait.getScope() == Scope::Peers) {
      tensix::MeetOp::create(builder_, location, wait.getCounterAttr(), wait.getPeersAttr());
      return;
    }
    for (Value token : wait.getTokens())
      tensix::AwaitPrefetchOp::create(builder_, location, argumentFor(token.getDefiningOp<CopyOp>().getTo(), location));
  }

  void add(ExchangeOp exchange) {
    awaitExchange(exchange.getLoc());
    Value from = argumentFor(exchange.getFrom(), exchange.getLoc());
    emitExchange(builder_, exchange, from, argumentFor(exchange.getTo(), exchange.getLoc()));
    isExchanging_ = true;
  }

  void awaitExchange(Location location) {
    if (std::exchange(isExchanging_, false))
      tensix::AwaitExchangeOp::create(builder_, location);
  }

  /// Copies the resident weights, in a launch of its own.
  LogicalResult addPreparation(ProgramOp program) {
    auto residents = llvm::filter_to_vector(program.getOps<CopyOp>(), [](CopyOp copy) { return copy.getResident(); });
    if (residents.empty())
      return success();
    Location location = program.getLoc();
    Value answer = tensix::IsUnpreparedOp::create(builder_, location, builder_.getI32Type());
    Value isUnprepared =
        arith::CmpIOp::create(builder_, location, arith::CmpIPredicate::ne, answer, argumentFor(0, location));
    auto branch = scf::IfOp::create(builder_, location, isUnprepared);
    OpBuilder::InsertionGuard restore(builder_);
    builder_.setInsertionPointToStart(branch.thenBlock());
    builder_.setInsertionPoint(tensix::EndPreparationOp::create(builder_, location));
    return success(llvm::all_of(residents, [&](CopyOp copy) { return succeeded(add(copy)); }));
  }

  LogicalResult add(CopyOp copy) {
    KernelBuilder kernelBuilder(copy);
    emitCopyKernel(kernelBuilder, copy);
    return addCall(kernelBuilder, "prefetch", copy);
  }

  LogicalResult add(RegionOp region) {
    KernelBuilder kernelBuilder(region);
    emitRegionKernel(kernelBuilder, region);
    return addCall(kernelBuilder, kindOf(region), region);
  }

  LogicalResult addCall(KernelBuilder &kernelBuilder, StringRef kind, Operation *work) {
    FailureOr<Kernel> kernel = kernelBuilder.finish();
    if (failed(kernel))
      return failure();
    if (auto region = dyn_cast<RegionOp>(work); region && region.getFlag())
      skipByFlag(*kernel, region);
    auto arguments = llvm::map_to_vector(kernel->parameters, [&](const Parameter &parameter) {
      return std::visit([&](const auto &value) { return argumentFor(value, work->getLoc()); }, parameter);
    });
    auto call = func::CallOp::create(builder_, work->getLoc(), share(std::move(kernel->function), kind), arguments);
    if (auto region = dyn_cast<RegionOp>(work)) {
      declareNeeds(call, region, kernel->parameters);
      if (IntegerAttr cycles = region.getPredictedCyclesAttr())
        call->setAttr(tensix::kPredictedCyclesAttribute, cycles);
    }
    return success();
  }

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

  Value argumentFor(Value buffer, Location location) {
    size_t number = bufferNumbers_.try_emplace(buffer, bufferNumbers_.size()).first->second;
    return declareBuffer(builder_, declarationOf(buffer), addressOf(declarationOf(buffer), location), number);
  }

  Value addressOf(BufferOp buffer, Location location) {
    constexpr int64_t kWeightsArgument = 0, kScratchArgument = 1, kFirstBindingArgument = 2;
    auto at = static_cast<int64_t>(*buffer.getAt());
    if (buffer.getRole() != Role::Temporary && buffer.getRole() != Role::Weights)
      return tensix::ArgumentOp::create(builder_, location, builder_.getI32Type(), kFirstBindingArgument + at);
    Value address = argumentFor(at, location);
    if (spaceOf(buffer) == tensix::Space::L1)
      return address;
    Value base = tensix::ArgumentOp::create(builder_, location, builder_.getI32Type(),
                                            buffer.getRole() == Role::Weights ? kWeightsArgument : kScratchArgument);
    return arith::AddIOp::create(builder_, location, base, address);
  }

  OpBuilder builder_;
  func::FuncOp main_;
  std::unordered_multimap<size_t, func::FuncOp> kernels_;
  std::vector<std::string> faultMessages_;
  llvm::StringMap<int64_t> faultNumbers_;
  DenseMap<Value, size_t> bufferNumbers_;
  bool isExchanging_ = false;
};

struct LowerToTensixPass : impl::LowerToTensixBase<LowerToTensixPass> {
  LogicalResult lower(ModuleOp module) {
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    // Segments are lowered one by one.
    if (functions.empty() && !module.getOps<ModuleOp>().empty())
      return success();
    if (functions.size() != 1 || functions[0].isExternal())
      return module.emitError("needs exactly one function with a body, but has ") << functions.size() << " functions";
    func::FuncOp model = functions[0];
    ProgramOp schedule = programOf(model);
    if (!schedule || !schedule.getAllocated() || !schedule.getSynchronized())
      return model.emitError("has no program that is allocated and synchronized; run tt-schedule first");
    ProgramBuilder program(model);
    if (failed(program.add(schedule)) || failed(writeManifest(module, model, program.faultMessages())))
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
} // namespace tilewright::sched
