#include "codegen/check/Uses.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Primitives.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright {
#define GEN_PASS_DEF_ADDGUARDS
#include "tilewright/codegen/Check.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::check {
namespace {

using namespace tensix;
using llvm::formatv;

/// The memory that an address was reached from, and must stay within.
struct Extent {
  Value start;
  /// In each worker or channel.
  uint32_t bytes = 0;
  std::optional<uint32_t> tiles;
  std::string name;
};

class Guards {
public:
  explicit Guards(ModuleOp module) : builder_(module), chip_(tt::chipOf(module)), dataEnd_(tt::dataEndOf(module)) {
    SymbolTable symbols(module);
    module.walk([&](func::CallOp call) {
      if (auto callee = symbols.lookup<func::FuncOp>(call.getCallee()); callee && !callee.isExternal())
        for (auto [argument, operand] : llvm::zip(callee.getArguments(), call.getOperands()))
          passed_[argument].push_back(operand.getDefiningOp<BufferOp>());
    });
  }

  ArrayAttr sites() { return builder_.getArrayAttr(sites_); }

  void guard(Operation *op) {
    Uses uses = usesOf(op);
    op_ = op;
    builder_.setInsertionPoint(op);
    // The math thread has a part in these, and cannot see their addresses: so they run anyway, at a harmless one.
    bool mustRun = uses.slots.has_value();
    for (const LocalUse &use : uses.local) {
      Value start = checkLocal(use);
      if (mustRun)
        use.address->set(branch(use.thread, use.address->get(), start).getResult(0));
    }
    if (mustRun || uses.empty())
      return;
    if (uses.remote)
      checkRemote(*uses.remote, uses.local.empty() ? nullptr : uses.local[0].address->get());
    Value result = op->getNumResults() == 0 ? nullptr : op->getResult(0);
    scf::IfOp guarded = branch(uses.local.empty() ? Thread::Reader : uses.local[0].thread, result, constant(0));
    op->moveBefore(guarded.thenYield());
    if (result)
      result.replaceAllUsesExcept(guarded.getResult(0), guarded.thenYield());
  }

  void addWaypoints(Operation *op) {
    op_ = op;
    builder_.setInsertionPoint(op);
    auto mark = [&](Thread thread, const std::string &text) {
      WaypointOp::create(builder_, op->getLoc(), thread, addSite(thread, text));
    };
    auto markAll = [&](const char *reader, const char *others) {
      mark(Thread::Reader, reader);
      for (Thread thread : {Thread::Unpack, Thread::Math, Thread::Pack, Thread::Writer})
        mark(thread, others);
    };
    auto fifo = op->getNumOperands() == 0 ? nullptr : op->getOperand(0).getDefiningOp<FifoOp>();
    if (isa<ReserveOp>(op))
      mark(fifo.getProducer(), formatv("has asked for a free page of FIFO {0}", fifo.getNumber()));
    if (isa<FrontOp>(op))
      mark(fifo.getConsumer(), formatv("has asked for a full page of FIFO {0}", fifo.getNumber()));
    if (isa<SendOp>(op) && fifo.getNoc() == 1)
      mark(Thread::Writer, formatv("is sending a page of FIFO {0}, once its group has room", fifo.getNumber()));
    if (isa<ForwardOp>(op))
      mark(Thread::Writer,
           formatv("is forwarding a page of FIFO {0}, once it has come and there is room", fifo.getNumber()));
    if (isa<MeetOp>(op))
      mark(Thread::Reader, "waits for its peers");
    if (isa<AcquireDstOp>(op))
      mark(Thread::Math, "has asked for a free section of Dst");
    if (isa<CommitDstOp>(op))
      mark(Thread::Pack, "has asked for a committed section of Dst");
    if (isa<BarrierOp, AwaitExchangeOp>(op))
      mark(Thread::Reader, isa<BarrierOp>(op) ? "waits at a barrier" : "waits for an exchange");
    if (isa<DecideOp>(op))
      markAll("waits for a decision", "waits for a decision");
    if (isa<AwaitPrefetchOp>(op))
      mark(Thread::Reader, "waits for a prefetch");
    if (isa<EndOp>(op) &&
        llvm::none_of(op->getBlock()->getOps<BeginOp>(), [](BeginOp begin) { return begin.getAlone(); }))
      markAll("waits for its transfers and the other threads to end", "");
    if (isa<func::ReturnOp>(op) && op->getParentOfType<func::FuncOp>().getName() == "main")
      mark(Thread::Reader, "");
  }

private:
  struct Condition {
    Value holds, shown;
    std::string text;
  };

  uint32_t placesOf(Space space) const { return placesIn(space, chip_); }

  Value constant(uint32_t value) {
    return arith::ConstantIntOp::create(builder_, op_->getLoc(), static_cast<int32_t>(value), 32);
  }
  template <typename Op>
  Value apply(Value left, Value right) {
    return builder_.createOrFold<Op>(op_->getLoc(), left, right);
  }
  Value isAtMost(Value left, Value right) {
    return builder_.createOrFold<arith::CmpIOp>(op_->getLoc(), arith::CmpIPredicate::ule, left, right);
  }

  /// A text that is empty stays so, and means that the thread has nothing to do.
  uint32_t addSite(Thread thread, const std::string &text) {
    auto function = op_->getParentOfType<func::FuncOp>();
    // A kernel's lines are those of its first call, so the region names the place better if there are several.
    auto line = dyn_cast<FileLineColLoc>(op_->getLoc());
    std::string place = line && line != function.getLoc() ? formatv(" at line {0}", line.getLine()).str() : "";
    StringAttr site = builder_.getStringAttr(
        text.empty()
            ? ""
            : formatv("{0} thread in @{1}{2}: {3}", stringifyThread(thread), function.getName(), place, text).str());
    auto [entry, isNew] = numbers_.try_emplace(site, sites_.size());
    if (isNew)
      sites_.push_back(site);
    return entry->second;
  }

  /// Calls that share a kernel may pass it different buffers. The greatest is then the bound.
  std::optional<Extent> extentOf(Value start, ArrayRef<BufferOp> buffers) const {
    if (buffers.empty() || llvm::is_contained(buffers, nullptr))
      return std::nullopt;
    Extent extent{start, 0, 0, BufferOp(buffers[0]).getLabel().str()};
    for (BufferOp buffer : buffers) {
      uint32_t share = llvm::divideCeil(buffer.getTiles(), placesOf(buffer.getSpace()));
      extent.bytes = std::max(extent.bytes, share * tileBytesOf(buffer.getFormat()));
      extent.tiles = std::max(*extent.tiles, buffer.getTiles());
      if (buffer.getLabel() != extent.name)
        extent.name = formatv("the kernel's argument {0}", cast<BlockArgument>(start).getArgNumber());
    }
    return extent;
  }

  std::optional<Extent> findExtent(Value address) {
    SetVector<Value> terms(llvm::from_range, ArrayRef(address));
    for (size_t index = 0; index < terms.size(); ++index) {
      Value term = terms[index];
      Operation *op = term.getDefiningOp();
      if (isa_and_present<arith::AddIOp, arith::SubIOp>(op))
        terms.insert_range(op->getOperands().take_front(isa<arith::AddIOp>(op) ? 2 : 1));
      if (auto fifo = isa_and_present<ReserveOp, FrontOp>(op) ? op->getOperand(0).getDefiningOp<FifoOp>() : nullptr)
        return Extent{term, fifo.getPageBytes(), std::nullopt, formatv("a page of FIFO {0}", fifo.getNumber())};
      if (auto buffer = dyn_cast_if_present<BufferOp>(op))
        return extentOf(term, buffer);
      if (std::optional<Extent> extent = extentOf(term, passed_.lookup(term)))
        return extent;
    }
    return std::nullopt;
  }

  Extent extentAround(Value address, Space space) {
    if (std::optional<Extent> extent = findExtent(address))
      return *extent;
    if (space == Space::Dram)
      return {constant(0), static_cast<uint32_t>(chip_.channelBytes), std::nullopt, "a DRAM channel"};
    return {constant(chip_.dataStart), static_cast<uint32_t>(dataEnd_ - chip_.dataStart), std::nullopt,
            "the data area in L1"};
  }

  void require(Value holds, Value shown, const std::string &text) {
    if (!matchPattern(holds, m_One()))
      conditions_.push_back({holds, shown, (op_->getName().getStringRef() + " " + text).str()});
  }

  void requireWithin(Value offset, Value bytes, uint32_t limit, const std::string &name) {
    Value holds = apply<arith::AndIOp>(isAtMost(offset, apply<arith::SubIOp>(constant(limit), bytes)),
                                       isAtMost(bytes, constant(limit)));
    require(holds, offset, "does not fit at byte {} of " + formatv("{0}, which has {1}", name, limit).str());
  }

  void requireMultiple(Value value, uint32_t unit, const std::string &what) {
    Value rest = apply<arith::AndIOp>(value, constant(unit - 1));
    require(isAtMost(rest, constant(0)), rest, what + " {} more than a multiple of " + std::to_string(unit));
  }

  /// Gives the start of the memory that it must stay within.
  Value checkLocal(const LocalUse &use) {
    Extent extent = extentAround(use.address->get(), Space::L1);
    Value count = !use.count ? constant(1) : use.unit == 1 ? use.count : apply<arith::MaxSIOp>(use.count, constant(0));
    Value offset = apply<arith::SubIOp>(use.address->get(), extent.start);
    requireWithin(offset, apply<arith::MulIOp>(count, constant(use.unit)), extent.bytes, extent.name);
    // Pages and buffers are aligned themselves, and the offset is more often a constant.
    if (use.alignment > 1)
      requireMultiple(offset, use.alignment, "has an address that is");
    return extent.start;
  }

  void checkRemote(const RemoteUse &use, Value local) {
    Extent extent = extentAround(use.base, use.space);
    uint32_t tileBytes = tileBytesOf(use.format), places = placesOf(use.space);
    Value bytes = use.bytes ? use.bytes : constant(elementBytesOf(use.format));
    Value offset = use.bytes ? use.offset : apply<arith::MulIOp>(use.offset, bytes);
    uint32_t tiles = extent.tiles.value_or(extent.bytes / tileBytes * places);
    require(isAtMost(use.tile, constant(tiles - 1)), use.tile,
            "reaches tile {} of " + formatv("{0}, which has {1}", extent.name, tiles).str());
    Value shift = apply<arith::SubIOp>(use.base, extent.start);
    APInt length;
    if (!matchPattern(shift, m_Zero()) || !matchPattern(bytes, m_ConstantInt(&length)) || length.ugt(tileBytes)) {
      Value slot = apply<arith::MulIOp>(apply<arith::DivUIOp>(use.tile, constant(places)), constant(tileBytes));
      requireWithin(apply<arith::AddIOp>(apply<arith::AddIOp>(shift, offset), slot), bytes, extent.bytes,
                    "a share of " + extent.name);
    } else {
      requireWithin(offset, bytes, tileBytes, "a tile of " + extent.name);
    }
    if (!local)
      return;
    std::optional<Extent> own = findExtent(local);
    auto fifo = own && !own->tiles ? own->start.getDefiningOp()->getOperand(0).getDefiningOp<FifoOp>() : nullptr;
    if (own && (!fifo || (fifo.getAddress() | fifo.getPageBytes()) % use.congruence(chip_) == 0))
      local = apply<arith::SubIOp>(local, own->start);
    requireMultiple(apply<arith::SubIOp>(apply<arith::AddIOp>(shift, offset), local), use.congruence(chip_),
                    "has addresses that differ by");
  }

  /// Branches on the conditions so far, and gives `right` if there is one and they all hold, else `harmless`.
  scf::IfOp branch(Thread thread, Value right, Value harmless) {
    Location location = op_->getLoc();
    Value all = arith::ConstantIntOp::create(builder_, location, 1, 1);
    for (const Condition &condition : conditions_)
      all = apply<arith::AndIOp>(condition.holds, all);
    auto yield = [&](OpBuilder &inside, Value value) {
      scf::YieldOp::create(inside, location, right ? ValueRange(value) : ValueRange());
    };
    auto report = [&](OpBuilder &inside, Location) {
      for (const Condition &condition : std::exchange(conditions_, {})) {
        auto single = scf::IfOp::create(inside, location, condition.holds, /*withElseRegion=*/true);
        OpBuilder otherwise = single.getElseBodyBuilder();
        FaultOp::create(otherwise, location, thread, addSite(thread, condition.text), condition.shown);
      }
      yield(inside, harmless);
    };
    return scf::IfOp::create(
        builder_, location, all, [&](OpBuilder &inside, Location) { yield(inside, right); }, report);
  }

  OpBuilder builder_;
  const Chip &chip_;
  uint32_t dataEnd_;
  /// For each argument of a kernel, what each call passes: a buffer, or null.
  DenseMap<Value, SmallVector<BufferOp>> passed_;
  SmallVector<Attribute> sites_;
  DenseMap<Attribute, uint32_t> numbers_;
  Operation *op_ = nullptr;
  SmallVector<Condition> conditions_;
};

struct AddGuardsPass : impl::AddGuardsBase<AddGuardsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    bool isWatched = module->hasAttr(kWatchAttribute);
    bool guardsAll = module->hasAttr(kUnprovedAttribute) || (isWatched && !module->hasAttr(kCheckedAttribute));
    bool isInUnproved = false;
    SmallVector<std::pair<Operation *, bool>> ops;
    SmallVector<BufferOp> buffers;
    module.walk([&](Operation *op) {
      if (isa<BeginOp, EndOp>(op))
        isInUnproved = op->hasAttr(kUnprovedAttribute);
      // The reader mostly sets the pace, so even the watcher trusts the proof of its accesses.
      bool isOfReader = isa<ReadOp, FetchOp, FillOp, ClearPaddingOp, PrefetchOp>(op);
      ops.emplace_back(op, guardsAll || isInUnproved || op->hasAttr(kUnprovedAttribute) || (isWatched && !isOfReader));
      if (auto buffer = dyn_cast<BufferOp>(op))
        buffers.push_back(buffer);
    });
    Guards guards(module);
    for (auto [op, isGuarded] : ops) {
      if (isWatched)
        guards.addWaypoints(op);
      if (isGuarded)
        guards.guard(op);
    }
    for (BufferOp buffer : buffers) {
      buffer.replaceAllUsesWith(buffer.getAddress());
      buffer.erase();
    }
    if (!guards.sites().empty())
      module->setAttr(kSitesAttribute, guards.sites());
  }
};

} // namespace
} // namespace tilewright::check
