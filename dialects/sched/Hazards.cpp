#include "tilewright/sched/Hazards.h"

#include "tilewright/sched/Reach.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

void appendUses(ComputeOp compute, SmallVectorImpl<Use> &uses) {
  for (ReadOp read : compute.getOps<ReadOp>()) {
    if (read.getFrom())
      uses.append({{read.getFrom(), false, false}, {read.getBuffer(), true, true}});
    uses.push_back({read.getBuffer(), false, read.getInPlace(), read});
  }
  if (Value lead = leadOf(compute))
    uses.push_back({lead, false, true});
  for (WriteOp write : compute.getOps<WriteOp>())
    uses.push_back({write.getBuffer(), true, !write.getChannel(), write});
}

SmallVector<Multicast, 0> multicastsOf(Operation *op) {
  SmallVector<Multicast, 0> multicasts;
  for (ChannelOp channel : channelsOf(op))
    if (std::optional<MulticastGroups> groups = MulticastGroups::of(channel))
      multicasts.append(groups->list());
  return multicasts;
}

} // namespace

SmallVector<Use> usesOf(Operation *op) {
  if (auto copy = dyn_cast<CopyOp>(op))
    return {{copy.getFrom(), false, false}, {copy.getTo(), true, true}};
  if (auto exchange = dyn_cast<ExchangeOp>(op))
    return {{exchange.getFrom(), false, false}, {exchange.getTo(), true, false}};
  SmallVector<Use> uses;
  if (auto region = dyn_cast<RegionOp>(op)) {
    if (region.getFlag())
      uses.push_back({region.getFlag(), false, false});
    for (ComputeOp compute : region.getOps<ComputeOp>())
      appendUses(compute, uses);
    for (UpdateOp update : region.getOps<UpdateOp>())
      uses.append({{update.getSlice(), false, false},
                   {update.getIndex(), false, false},
                   {update.getState(), true, false},
                   {update.getJournal(), true, false}});
  }
  return uses;
}

SmallVector<ChannelOp> channelsOf(Operation *op) {
  auto region = dyn_cast<RegionOp>(op);
  if (!region)
    return {};
  auto channels = llvm::to_vector(region.getOps<ChannelOp>());
  for (ComputeOp compute : region.getOps<ComputeOp>())
    llvm::append_range(channels, compute.getOps<ChannelOp>());
  return channels;
}

llvm::MapVector<Value, LiveRange> liveRangesOf(ArrayRef<Operation *> ops) {
  llvm::MapVector<Value, LiveRange> ranges;
  for (auto [position, op] : llvm::enumerate(ops))
    for (const Use &use : usesOf(op))
      if (declarationOf(use.buffer).getRole() == Role::Temporary)
        ranges.try_emplace(use.buffer, LiveRange{position}).first->second.last = position;
  for (Operation *op : ops) {
    if (auto copy = dyn_cast<CopyOp>(op); copy && copy.getResident())
      ranges[copy.getTo()] = {0, ops.size() - 1};
    // The runtime reads a journal after the launch.
    if (auto region = dyn_cast<RegionOp>(op))
      for (UpdateOp update : region.getOps<UpdateOp>())
        ranges[update.getJournal()] = {0, ops.size() - 1};
  }
  return ranges;
}

SmallVector<Hazards::Claim> Hazards::claimsOf(Operation *op) {
  using enum Claim::Resource;
  SmallVector<Claim> claims;
  if (auto wait = dyn_cast<WaitOp>(op); wait && wait.getCounter())
    return {{op, nullptr, Counters, *wait.getCounter(), *wait.getCounter() + 1, true, false}};
  for (auto [buffer, writes, isOwn, access] : usesOf(op)) {
    BufferOp declared = declarationOf(buffer);
    if (declared.getRole() == Role::Input || declared.getRole() == Role::Weights)
      continue;
    auto at = static_cast<int64_t>(declared.getAt().value_or(0));
    if (!declared.getAt())
      claims.push_back({op, buffer, Unallocated, 0, 0, writes, isOwn});
    else if (declared.getRole() != Role::Temporary)
      claims.push_back({op, buffer, Bindings, at, at + 1, writes, isOwn});
    else
      claims.push_back({op, buffer, bufferTypeOf(buffer).getSpace() == Space::L1 ? L1 : Scratch, at,
                        at + bytesOf(buffer), writes, isOwn, access});
  }
  for (ChannelOp channel : channelsOf(op)) {
    auto at = static_cast<int64_t>(channel.getAt());
    int64_t counter = channel.getFirstCounter();
    claims.push_back({op, nullptr, L1, at, at + channel.getBytes(), true, true});
    if (channel.isShared())
      claims.push_back(
          {op, nullptr, Counters, counter, counter + static_cast<int64_t>(channel.getPages()), true, false});
  }
  return claims;
}

void Hazards::forEachCollision(Operation *op, function_ref<void(const Claim &, const Claim &)> visit) const {
  for (const Claim &claim : claimsOf(op)) {
    for (const Claim &earlier :
         llvm::concat<const Claim>(ArrayRef(shared_), claim.isOwn ? ArrayRef<Claim>() : ArrayRef(own_))) {
      bool isSame = claim.buffer && claim.buffer == earlier.buffer;
      bool overlaps = claim.resource == earlier.resource && claim.begin < earlier.end && earlier.begin < claim.end;
      // Exchanges run one at a time.
      if ((isSame || overlaps) && (claim.writes || earlier.writes) &&
          !(isSame && isa<ExchangeOp>(op) && isa<ExchangeOp>(earlier.op)))
        visit(claim, earlier);
    }
  }
}

SmallVector<Hazards::Conflict> Hazards::meetingMulticastsOf(Operation *op) const {
  SmallVector<Conflict> conflicts;
  for (const Multicast &multicast : multicastsOf(op))
    for (const auto &[other, earlier] : multicasts_)
      if (multicast.canMeet(other, chip_))
        conflicts.push_back({earlier, Kind::Routers});
  return conflicts;
}

std::optional<Peers> Hazards::reachOf(const Claim &claim) const {
  if (claim.resource != Claim::Resource::L1 || !(claim.isOwn || claim.access))
    return std::nullopt;
  if (claim.isOwn) {
    Peers own(chip_.workers());
    for (auto [worker, holders] : llvm::enumerate(own))
      holders.set(worker);
    return own;
  }
  auto [entry, isNew] = reaches_.try_emplace(claim.access);
  if (isNew)
    entry->second = sched::reachOf(claim.access);
  return entry->second;
}

std::optional<Peers> Hazards::peersBetween(const Claim &later, const Claim &earlier) const {
  std::optional<Peers> now = reachOf(later), before = now ? reachOf(earlier) : std::nullopt;
  if (!before)
    return std::nullopt;
  Peers peers(chip_.workers());
  for (size_t worker = 0; worker < peers.size(); ++worker)
    for (size_t peer = 0; peer < peers.size(); ++peer)
      peers[worker][peer] = peer != worker && ((*now)[worker] & (*before)[peer]).any() &&
                            (ended_.empty() || ended_[worker][peer] <= earlier.position);
  return peers;
}

SmallVector<Hazards::Conflict> Hazards::conflictsOf(Operation *op) const {
  SmallVector<Conflict> conflicts;
  forEachCollision(op, [&](const Claim &claim, const Claim &earlier) {
    if (std::optional<Peers> peers = ended_.empty() ? std::nullopt : peersBetween(claim, earlier);
        peers && llvm::all_of(*peers, std::mem_fn(&WorkerSet::none)))
      return;
    conflicts.push_back({earlier.op, claim.resource == Claim::Resource::Counters ? Kind::Counters
                                     : claim.buffer && claim.buffer == earlier.buffer && earlier.writes
                                         ? Kind::Data
                                         : Kind::Memory});
  });
  conflicts.append(meetingMulticastsOf(op));
  return conflicts;
}

bool Hazards::addPeersFor(Operation *op, Peers &peers) const {
  bool willDo = meetingMulticastsOf(op).empty();
  forEachCollision(op, [&](const Claim &claim, const Claim &earlier) {
    std::optional<Peers> more = willDo ? peersBetween(claim, earlier) : std::nullopt;
    willDo = more.has_value();
    for (size_t worker = 0; willDo && worker < peers.size(); ++worker)
      peers[worker] |= (*more)[worker];
  });
  return willDo;
}

/// What a peer has heard of others holds too.
void Hazards::meet(const Peers &peers) {
  ended_.resize(peers.size(), std::vector<size_t>(peers.size()));
  std::vector<std::vector<size_t>> before = ended_;
  for (size_t worker = 0; worker < peers.size(); ++worker) {
    for (size_t peer = 0; peer < peers.size(); ++peer) {
      if (!peers[worker][peer])
        continue;
      for (auto [known, told] : llvm::zip_equal(ended_[worker], before[peer]))
        known = std::max(known, told);
      ended_[worker][peer] = started_;
    }
  }
}

void Hazards::start(Operation *op) {
  for (Claim &claim : claimsOf(op)) {
    claim.position = started_;
    (claim.isOwn ? own_ : shared_).push_back(claim);
  }
  ++started_;
  for (const Multicast &multicast : multicastsOf(op))
    multicasts_[multicast] = op;
  if (auto exchange = dyn_cast<ExchangeOp>(op))
    exchange_ = exchange;
}

void Hazards::pass(WaitOp wait) {
  if (wait.getScope() == Scope::Peers)
    meet(*peersIn(*wait.getPeers(), chip_.workers()));
  if (wait.getScope() != Scope::Grid)
    return;
  // The end of an exchange says nothing of the regions before it, nor the other way round.
  Operation *lastRegion = nullptr, *lastExchange = nullptr;
  for (Value token : wait.getTokens()) {
    Operation *op = token.getDefiningOp(), *&last = isa<ExchangeOp>(op) ? lastExchange : lastRegion;
    last = last && op->isBeforeInBlock(last) ? last : op;
  }
  auto hasEnded = [&](Operation *op) {
    Operation *last = isa<ExchangeOp>(op) ? lastExchange : lastRegion;
    // All have left a meeting once they are at a barrier.
    return isa<WaitOp>(op) || (last && !last->isBeforeInBlock(op));
  };
  for (std::vector<Claim> *claims : {&own_, &shared_})
    llvm::erase_if(*claims, [&](const Claim &claim) { return hasEnded(claim.op); });
  std::erase_if(multicasts_, [&](const auto &entry) { return hasEnded(entry.second); });
  if (exchange_ && hasEnded(exchange_))
    exchange_ = nullptr;
}

} // namespace tilewright::sched
