// Tensors fill L1 downwards, the largest first, and leave its bottom to the FIFOs of the stages that they live through.

#include "passes/mapping/PlaceTensors.h"

#include "passes/mapping/Barriers.h"
#include "passes/mapping/Prefetches.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Both ends included.
struct Span {
  size_t first, last;
};

/// Tensors of which each overwrites the one before.
struct Tenant {
  SmallVector<Value, 1> tensors;
  Span life;
  int64_t bytes;
  size_t number = 0;
};

/// Which offsets are taken during each stage.
class Ledger {
public:
  explicit Ledger(size_t stages) : taken_(stages) {}

  int64_t firstFit(Span span, int64_t bytes) const {
    std::vector<std::pair<int64_t, int64_t>> ranges;
    for (const auto &during : ArrayRef(taken_).slice(span.first, span.last + 1 - span.first))
      llvm::append_range(ranges, during);
    llvm::sort(ranges);
    int64_t offset = 0;
    for (auto [begin, end] : ranges)
      offset = begin - offset < bytes ? std::max(offset, end) : offset;
    return offset;
  }

  void take(Span span, int64_t offset, int64_t bytes) {
    for (size_t stage = span.first; stage <= span.last; ++stage)
      taken_[stage].emplace_back(offset, offset + bytes);
  }

private:
  std::vector<std::vector<std::pair<int64_t, int64_t>>> taken_;
};

class Planner {
public:
  explicit Planner(func::FuncOp function)
      : stages_(stagesOf(function)), top_(planPrefetches(function, stages_)), l1_(stages_.size()),
        scratch_(stages_.size()) {}

  int64_t run() {
    std::vector<Tenant> tenants = findTenants();
    // If all stay in L1. A tensor that keeps its space from barrier to barrier makes no further one necessary.
    std::vector<bool> barriers = findBarriers(stages_);
    for (size_t stage = 0; stage < stages_.size(); ++stage)
      around_.push_back({stage == 0 || barriers[stage] ? stage : around_.back().first, stage});
    for (size_t stage = stages_.size(); stage-- > 1;)
      around_[stage - 1].last = barriers[stage] ? stage - 1 : around_[stage].last;

    llvm::sort(tenants, [](const Tenant &a, const Tenant &b) {
      return std::pair(-a.bytes, a.number) < std::pair(-b.bytes, b.number);
    });
    // Where there is no one place for all of a tenant's life, there may be one for the rest of it.
    for (Tenant &tenant : tenants) {
      while (!tenant.tensors.empty() && !placeInL1(tenant)) {
        placeElsewhere(tenant.tensors.front());
        tenant.tensors.erase(tenant.tensors.begin());
        tenant.life.first = tenant.tensors.empty() ? 0 : lives_[tenant.tensors.front()].first;
      }
    }
    for (auto [stage, isNeeded] : llvm::zip_equal(stages_, findBarriers(stages_, fifoEnds_)))
      if (OpBuilder builder(stage.front()); isNeeded)
        BarrierOp::create(builder, stage.front()->getLoc());
    return scratchBytes_;
  }

private:
  std::vector<Tenant> findTenants() {
    for (auto [number, stage] : llvm::enumerate(stages_)) {
      int64_t &end = fifoEnds_.emplace_back(kDataStart + fifoBytesOf(stage));
      for (Operation *link : ArrayRef(stage).drop_back())
        for (Value row : link->getResults())
          setPlace(row, Memory::L1, std::exchange(end, end + shareOf(row, Memory::L1)));
      for (OpOperand *operand : operandsOf(stage))
        for (Value source : sourcesOf(operand->get()))
          if (auto life = lives_.find(source); life != lives_.end())
            life->second.last = number;
      // The runtime reads a journal after the launch.
      auto update = dyn_cast<UpdateOp>(stage.back());
      if (update)
        placeInScratch(update.getJournal(), {0, stages_.size() - 1});
      for (Value result : stage.back()->getResults()) {
        if (update || tilesOf(result).getMemory() == Memory::Binding)
          continue;
        setPlace(result, Memory::L1, 0);
        lives_[result] = {number, number};
      }
    }
    std::vector<Tenant> tenants;
    DenseMap<Value, size_t> tenantOf;
    for (auto [tensor, life] : lives_) {
      Value before = overwrittenBy(tensor);
      size_t number = before ? tenantOf.at(before) : tenants.size();
      Tenant &tenant =
          before ? tenants[number] : tenants.emplace_back(Tenant{{}, life, shareOf(tensor, Memory::L1), number});
      tenant.tensors.push_back(tensor);
      tenant.life.last = life.last;
      tenantOf[tensor] = number;
    }
    return tenants;
  }

  /// A result can take the place of an operand that dies with it, and that it reads tile for tile.
  Value overwrittenBy(Value result) {
    auto generic = result.getDefiningOp<GenericOp>();
    size_t stage = lives_[result].first;
    if (!generic || stages_[stage].size() > 1 || generic.getNumResults() != 1 || isPlainCopy(generic))
      return nullptr;
    for (Value operand : overwritableOperandsOf(generic)) {
      auto reads = [&](Value other) { return llvm::is_contained(sourcesOf(other), operand); };
      if (lives_.contains(operand) && lives_[operand].last == stage && tilesOf(result).getDeal() &&
          tilesOf(operand) == tilesOf(result) && llvm::count_if(generic->getOperands(), reads) == 1)
        return operand;
    }
    return nullptr;
  }

  Span betweenBarriers(Span life) const { return {around_[life.first].first, around_[life.last].last}; }

  bool isExchanging(size_t stage) const {
    return llvm::any_of(llvm::seq(around_[stage].first, stage + 1),
                        [&](size_t earlier) { return isa<ExchangeOp>(stages_[earlier].front()); });
  }

  bool placeInL1(const Tenant &tenant) {
    // A barrier is nothing beside the work on a large tensor, unless it waits for an exchange.
    constexpr int64_t kLargeBytes = 32 << 10;
    bool avoidsBarriers = tenant.bytes < kLargeBytes || isExchanging(tenant.life.last);
    for (Span span : {avoidsBarriers ? betweenBarriers(tenant.life) : tenant.life, tenant.life}) {
      int64_t offset = l1_.firstFit(span, tenant.bytes), address = top_ - offset - tenant.bytes;
      if (address < *llvm::max_element(ArrayRef(fifoEnds_).slice(span.first, span.last + 1 - span.first)))
        continue;
      l1_.take(span, offset, tenant.bytes);
      for (Value tensor : tenant.tensors)
        setPlace(tensor, Memory::L1, address);
      return true;
    }
    return false;
  }

  void placeElsewhere(Value tensor) {
    auto fitsAlone = [&] { return placeInL1({{tensor}, lives_[tensor], shareOf(tensor, Memory::L1)}); };
    if (fitsAlone())
      return;
    // An uneven deal may not fit where equal shares do.
    setPlace(tensor, Memory::Unplaced, 0);
    if (!fitsAlone())
      placeInScratch(tensor, lives_[tensor]);
  }

  void placeInScratch(Value tensor, Span life) {
    int64_t bytes = shareOf(tensor, Memory::Scratch), offset = scratch_.firstFit(life, bytes);
    scratch_.take(life, offset, bytes);
    scratchBytes_ = std::max(scratchBytes_, offset + bytes);
    setPlace(tensor, Memory::Scratch, offset);
  }

  std::vector<Links> stages_;
  /// The offsets of `l1_` count down from here.
  int64_t top_;
  Ledger l1_, scratch_;
  int64_t scratchBytes_ = 0;
  llvm::MapVector<Value, Span> lives_;
  /// For each stage: where the L1 ends that it takes for itself, and the stages between the barriers around it.
  std::vector<int64_t> fifoEnds_;
  std::vector<Span> around_;
};

} // namespace

int64_t placeTensors(func::FuncOp function) { return Planner(function).run(); }

} // namespace tilewright::tt
