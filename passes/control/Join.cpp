// Each segment was planned as a whole launch. Here its bindings become variables, and a barrier follows it. Every
// address stays a constant, so all rounds of a loop are alike to the static check.

#include "passes/control/Copies.h"
#include "passes/control/Manifests.h"
#include "tilewright/passes/Control.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/TileAccess.h"

#include "llvm/ADT/StringSet.h"

#include <map>

namespace tilewright {
#define GEN_PASS_DEF_JOINSEGMENTS
#include "tilewright/passes/Control.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::control {
namespace {

using tensix::BufferOp;

constexpr uint32_t kScratchArgument = 1, kFirstBindingArgument = 2;

/// A variable's name, and which of its words: one of 64 bits has two.
using Plane = std::pair<std::string, size_t>;

/// One of the bindings of a segment's own launch.
struct Port {
  Plane plane;
  bool isOutput = false, isInPlace = false;
  /// Whether it is what a round of a loop leaves to the next.
  bool isCarried = false;
  /// Where the segment's `@main` declares it, in order.
  SmallVector<BufferOp> uses;
};

std::vector<Port> portsOf(const Binary &launch, func::FuncOp main) {
  std::vector<Port> ports;
  for (const Binding &input : launch.inputs)
    for (size_t plane = 0; plane < input.planes.size(); ++plane)
      ports.push_back({{input.name, plane}});
  Operation *segment = main->getParentOp();
  bool endsRound = isa<scf::ForOp, scf::WhileOp>(segment->getParentOp()) && isa<scf::YieldOp>(segment->getNextNode());
  for (const Binding &output : launch.outputs)
    for (size_t plane = 0; plane < output.planes.size(); ++plane)
      ports.push_back({{output.feeds, plane}, true, output.isInPlace, endsRound});
  for (BufferOp buffer : main.getOps<BufferOp>())
    if (auto argument = buffer.getAddress().getDefiningOp<tensix::ArgumentOp>();
        argument && argument.getNumber() >= kFirstBindingArgument)
      ports[argument.getNumber() - kFirstBindingArgument].uses.push_back(buffer);
  return ports;
}

/// Whether all workers have done with what starts at `earlier`, or at the start of the block, when one reaches `later`.
bool isBarrierBetween(Operation *earlier, Operation *later) {
  if (earlier && later->isBeforeInBlock(earlier))
    return false;
  for (Operation *op = later; op != earlier; op = op->getPrevNode())
    if (isa<tensix::BarrierOp>(op))
      return true;
  return false;
}

class Joiner {
public:
  Joiner(ModuleOp module, ArrayRef<ModuleOp> segments)
      : module_(module), segments_(segments), chip_(tt::chipOf(module)),
        launches_(llvm::map_to_vector<0>(segments, readManifest)) {
    for (const Binary &launch : launches_)
      start_ = end_ = std::max<int64_t>(end_, launch.scratchBytesPerChannel);
    for (const Binding &input : launches_.front().inputs)
      inputs_ += input.planes.size();
    module.walk([&](tensix::DecideOp decision) {
      if (auto flag = decision->getAttrOfType<StringAttr>(tt::kFlagAttribute)) {
        decisions_.push_back(decision);
        flags_.insert(flag);
      }
    });
  }

  LogicalResult run() {
    Location location = module_.getLoc();
    Block control;
    module_.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<scf::ForOp, scf::WhileOp>(op))
        op->setAttr(tt::kRoundsAttribute, UnitAttr::get(op->getContext()));
      return op == module_ || isControlFlow(op) ? WalkResult::advance() : WalkResult::skip();
    });
    control.getOperations().splice(control.end(), module_.getBody()->getOperations());
    auto builder = OpBuilder::atBlockEnd(module_.getBody());
    main_ = func::FuncOp::create(builder, location, "main", builder.getFunctionType({}, {}));
    main_.addEntryBlock()->getOperations().splice(main_.front().end(), control.getOperations());
    builder.setInsertionPointToEnd(&main_.front());
    func::ReturnOp::create(builder, location);

    for (size_t number = 0; number < segments_.size(); ++number)
      inlineSegment(number);
    for (tensix::DecideOp decision : decisions_) {
      builder.setInsertionPoint(decision);
      auto flag = places_.find({cast<StringAttr>(decision->removeAttr(tt::kFlagAttribute)).str(), 0});
      if (flag == places_.end())
        return emitError(decision.getLoc(), "this condition has no value");
      decision.getBaseMutable().assign(declare(builder, flag->second));
    }
    if (end_ > chip_.channelBytes)
      return emitError(location, "the model is too large for the device: the tensors that its branches and loops "
                                 "hand on do not fit DRAM");
    module_->setAttr(tt::kManifestAttribute, joinManifests(segments_, start_, end_));
    for (ModuleOp segment : segments_)
      segment.erase();
    return success();
  }

private:
  /// Part of scratch memory, for a tensor like a binding.
  struct Place {
    BufferOp like;
    int64_t offset;
    tensix::Role role;
    uint32_t number;
  };

  Place allocate(BufferOp like, tensix::Role role) {
    int64_t bytes = llvm::divideCeilSigned(like.getTiles(), chip_.dramChannels) * tt::tileBytesOf(like.getFormat());
    return {like, std::exchange(end_, end_ + bytes), role, buffers_++};
  }

  static Value declare(OpBuilder &builder, Place place) {
    Location location = place.like.getLoc();
    Value scratch = tensix::ArgumentOp::create(builder, location, builder.getI32Type(), kScratchArgument);
    Value address = arith::AddIOp::create(builder, location, scratch,
                                          arith::ConstantIntOp::create(builder, location, place.offset, 32));
    return BufferOp::create(builder, location, address.getType(), place.like.getLabel(), place.role,
                            tensix::Space::Dram, place.like.getFormat(), address, place.like.getTiles(), place.number);
  }

  /// The declarations that `port` had stay behind, unused, and go with their segment.
  void redirect(const Port &port, const Place &place) {
    for (BufferOp use : port.uses) {
      OpBuilder builder(use);
      use.replaceAllUsesWith(declare(builder, place));
      replaced_.insert(use);
      replaced_.insert(use.getAddress().getDefiningOp());
    }
  }

  /// A variable that is read or carried before anything has written it starts as garbage.
  const Place &placeOf(const Port &port) {
    auto known = places_.find(port.plane);
    if (known != places_.end())
      return known->second;
    auto role = port.isOutput && !port.isInPlace && !port.isCarried ? tensix::Role::Temporary : tensix::Role::State;
    return places_.emplace(port.plane, allocate(port.uses.front(), role)).first->second;
  }

  /// Whether a worker could write the new value of a variable while another still reads the old one.
  bool overtakes(const Port &output, ArrayRef<Port> variables) const {
    const Port *input = llvm::find_if(variables, [&](const Port &port) {
      return !port.isOutput && port.plane == output.plane && !port.uses.empty();
    });
    bool isRead = input != variables.end(),
         isDecidedOn = flags_.contains(output.plane.first) && places_.contains(output.plane);
    return !output.isInPlace && (isRead || isDecidedOn) &&
           !isBarrierBetween(isRead ? input->uses.back() : BufferOp(), output.uses.front());
  }

  /// Returns the new values that must be copied to their variables afterwards.
  SmallVector<std::pair<Place, Place>> bind(size_t number, func::FuncOp main) {
    std::vector<Port> ports = portsOf(launches_[number], main);
    ArrayRef<Port> variables = ArrayRef(ports).drop_front(number == 0 ? inputs_ : 0);
    if (number + 1 == segments_.size()) {
      ArrayRef<Port> outputs = variables.drop_until([](const Port &port) { return port.isOutput; });
      variables = variables.drop_back(outputs.size());
      for (auto [index, output] : llvm::enumerate(outputs))
        for (BufferOp use : output.uses)
          use.getAddress().getDefiningOp<tensix::ArgumentOp>().setNumber(kFirstBindingArgument + inputs_ + index);
    }
    SmallVector<std::pair<Place, Place>> copies;
    for (const Port &port : variables) {
      if (port.uses.empty())
        continue;
      if (port.isOutput && overtakes(port, variables))
        redirect(port, copies.emplace_back(allocate(port.uses.front(), tensix::Role::Temporary), placeOf(port)).first);
      else
        redirect(port, placeOf(port));
    }
    return copies;
  }

  /// Keeps the names of a segment's kernels, and the numbers of its buffers and faults, apart from the others'.
  void adoptKernels(size_t number, func::FuncOp main) {
    ModuleOp segment = segments_[number];
    SymbolTable kernels(segment);
    auto nameOf = [&](StringRef kernel) { return (kernel + "_" + Twine(number)).str(); };
    main.walk([&, first = buffers_](BufferOp buffer) {
      buffer.setNumber(first + buffer.getNumber());
      buffers_ = std::max(buffers_, buffer.getNumber() + 1);
    });
    main.walk([&](func::CallOp call) {
      for (BlockArgument parameter : kernels.lookup<func::FuncOp>(call.getCallee()).getArguments()) {
        auto namesFault = [&](Operation *user) {
          return isa<tensix::CheckIndexOp>(user) && cast<tensix::CheckIndexOp>(user).getMessage() == parameter;
        };
        auto fault = call.getOperand(parameter.getArgNumber()).getDefiningOp<arith::ConstantIntOp>();
        if (llvm::any_of(parameter.getUsers(), namesFault))
          fault.setValueAttr(IntegerAttr::get(fault.getType(), faults_ + fault.value()));
      }
      call.setCallee(nameOf(call.getCallee()));
    });
    faults_ += std::ssize(launches_[number].faultMessages);
    for (func::FuncOp kernel : llvm::make_early_inc_range(segment.getOps<func::FuncOp>())) {
      if (kernel == main)
        continue;
      kernel.setName(nameOf(kernel.getName()));
      kernel->moveBefore(main_);
    }
  }

  /// Other segments take the L1 of resident weights, so they are copied each time. A loop of just this segment keeps
  /// them.
  static void loadResidentWeights(ModuleOp segment, func::FuncOp main) {
    auto questions = main.getOps<tensix::IsUnpreparedOp>();
    if (questions.empty())
      return;
    Operation *keeper = segment;
    while (isa<scf::ForOp, scf::WhileOp>(keeper->getParentOp()) && segmentsIn(keeper->getParentOp()).size() == 1)
      keeper = keeper->getParentOp();
    scf::IfOp preparation = *main.getOps<scf::IfOp>().begin();
    OpBuilder builder(keeper);
    SmallVector<BufferOp> targets;
    for (Operation &op : llvm::make_early_inc_range(preparation.thenBlock()->without_terminator())) {
      if (!isa<tensix::EndPreparationOp>(op))
        op.moveBefore(keeper);
      if (auto buffer = dyn_cast<BufferOp>(op); buffer && buffer.getSpace() == tensix::Space::L1)
        targets.push_back(buffer);
    }
    for (BufferOp target : targets)
      tensix::AwaitPrefetchOp::create(builder, target.getLoc(), target);
    Operation *comparison = preparation.getCondition().getDefiningOp();
    preparation.erase();
    comparison->erase();
    (*questions.begin()).erase();
  }

  void inlineSegment(size_t number) {
    ModuleOp segment = segments_[number];
    auto main = segment.lookupSymbol<func::FuncOp>("main");
    adoptKernels(number, main);
    loadResidentWeights(segment, main);
    SmallVector<std::pair<Place, Place>> copies = bind(number, main);
    for (Operation &op : llvm::make_early_inc_range(main.front().without_terminator()))
      if (!replaced_.contains(&op))
        op.moveBefore(segment);
    if (number + 1 == segments_.size())
      return;
    Location location = segment.getLoc();
    OpBuilder builder(segment), beforeMain(main_);
    tensix::BarrierOp::create(builder, location);
    if (copies.empty())
      return;
    SmallVector<BufferOp> tensors;
    SmallVector<Value> arguments;
    for (auto [from, to] : copies) {
      tensors.push_back(from.like);
      arguments.append({declare(builder, from), declare(builder, to)});
    }
    func::CallOp::create(builder, location,
                         buildCopyKernel(beforeMain, location, ("carry_" + Twine(number)).str(), tensors), arguments);
    tensix::BarrierOp::create(builder, location);
  }

  ModuleOp module_;
  ArrayRef<ModuleOp> segments_;
  const Chip &chip_;
  /// Each segment's manifest.
  SmallVector<Binary, 0> launches_;
  func::FuncOp main_;
  SmallVector<tensix::DecideOp> decisions_;
  llvm::StringSet<> flags_;
  std::map<Plane, Place> places_;
  DenseSet<Operation *> replaced_;
  /// Of the variables in scratch memory, which follow the segments' own tensors.
  int64_t start_ = 0, end_ = 0;
  /// How many of the launch's bindings are inputs; and how many numbers buffers and faults have taken.
  uint32_t inputs_ = 0, buffers_ = 0;
  int64_t faults_ = 0;
};

struct JoinSegmentsPass : impl::JoinSegmentsBase<JoinSegmentsPass> {
  void runOnOperation() override {
    SmallVector<ModuleOp> segments = segmentsIn(getOperation());
    for (ModuleOp segment : segments) {
      if (!segment->hasAttr(tt::kManifestAttribute)) {
        emitError(segment.getLoc(), "this segment has no kernels; run tt-lower-to-tensix on it first");
        return signalPassFailure();
      }
    }
    if (!segments.empty() && failed(Joiner(getOperation(), segments).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::control
