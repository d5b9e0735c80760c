#include "codegen/check/Memory.h"

namespace tilewright::check {
namespace {

using llvm::formatv;
using tensix::Role;

std::string nameOfActor(Actor actor) {
  return actor == kRouters ? "an exchange" : actor < 0 ? "other workers" : "worker " + std::to_string(actor);
}

bool isFifo(Origin origin) { return origin != kNoOrigin && origin < kFirstBufferOrigin; }

/// Of a touch or a visit.
template <typename Act>
WorkerSet workersIn(const Act &act) {
  return act.actor >= 0 ? WorkerSet().set(act.actor) : act.actor == kRouters ? WorkerSet().set() : act.several;
}

template <typename Pieces>
auto splitAt(Pieces &pieces, uint32_t address) {
  auto piece = std::prev(pieces.upper_bound(address));
  if (piece->first == address)
    return piece;
  auto rest = pieces.emplace_hint(std::next(piece), address, piece->second);
  piece->second.end = address;
  return rest;
}

} // namespace

void mergeTouches(std::vector<Touch> &touches) {
  // FIFOs come after the other writes, so that they spoil a tensor that they overlap.
  auto groupOf = [](const Touch &touch) {
    return uint64_t{!touch.writes} << 63 | uint64_t{isFifo(touch.origin)} << 62 | uint64_t{touch.overshoots} << 61 |
           uint64_t{touch.actor == kAnybody} << 60 | uint64_t{touch.origin} << 16 |
           (touch.actor == kAnybody ? 0 : touch.place);
  };
  llvm::sort(touches, [&](const Touch &a, const Touch &b) {
    return std::tuple(groupOf(a), a.begin, a.actor) < std::tuple(groupOf(b), b.begin, b.actor);
  });
  std::vector<Touch> merged;
  for (const Touch &touch : touches) {
    Touch *last = merged.empty() || groupOf(merged.back()) != groupOf(touch) ? nullptr : &merged.back();
    if (!last || !(last->actor == touch.actor ? last->end >= touch.begin || touch.actor == kAnybody
                                              : last->end > touch.begin && !touch.writes)) {
      merged.push_back(touch);
      continue;
    }
    last->end = std::max(last->end, touch.end);
    if (last->actor != touch.actor || touch.actor < 0)
      last->several = workersIn(*last) | workersIn(touch);
    if (last->actor != touch.actor)
      last->actor = kSeveralWorkers;
  }
  touches = std::move(merged);
}

std::string Memory::nameOf(Origin origin) const {
  return origin == kNoOrigin ? "L1"
         : isFifo(origin)    ? "the pages of FIFO " + std::to_string(origin - kFirstFifoOrigin)
                             : buffers_[origin].name();
}

Verdict Memory::apply(const Footprint &footprint, std::string name) {
  names_.push_back(std::move(name));
  for (const Touch &touch : footprint.touches)
    if (Verdict verdict = touch.actor == kAnybody ? applyAnywhere(touch) : applyAt(touch))
      return verdict;
  for (const Claim &each : footprint.claims)
    if (Verdict verdict = claim(each))
      return verdict;
  return std::nullopt;
}

void Memory::passBarrier() {
  lastBeforeBarrier_ = region();
  counters_.clear();
}

Verdict Memory::passMeeting(const Site &site) {
  auto meeting = mlir::cast<tensix::MeetOp>(site.op);
  names_.emplace_back("a meeting");
  std::vector<std::vector<uint32_t>> before = ended_;
  for (Peers all = *peersIn(meeting.getPeers(), ended_.size()); auto [worker, peers] : llvm::enumerate(all)) {
    if (std::optional<uint32_t> taker = takeCounter(worker, meeting.getCounter()))
      return Breach{site.op, static_cast<Actor>(worker),
                    formatv("takes counter {0}, but {1} has taken it since the last barrier", meeting.getCounter(),
                            names_[*taker - 1])};
    for (size_t peer = 0; peer < ended_.size(); ++peer) {
      if (!peers[peer])
        continue;
      for (auto [known, told] : llvm::zip_equal(ended_[worker], before[peer]))
        known = std::max(known, told);
      ended_[worker][peer] = region();
    }
  }
  return std::nullopt;
}

void Memory::endPreparation() {
  passBarrier();
  for (Life &life : lives_)
    life.isResident = std::exchange(life.isArriving, false);
}

void Memory::startRound(mlir::Operation *loop, bool isFirst) {
  uint32_t before = isFirst ? beforeLoops_[loop] = region() : beforeLoops_[loop];
  for (auto [buffer, life] : llvm::zip_equal(buffers_, lives_)) {
    if (buffer.role == Role::Temporary && life.firstWrite > before) {
      life.firstWrite = 0;
      life.written.reset();
    }
  }
}

void Memory::fork() { sides_.push_back({lives_, places_, lastBeforeBarrier_, counters_, ended_}); }

void Memory::takeOtherSide() {
  Side &side = sides_.back();
  std::swap(lives_, side.lives);
  std::swap(places_, side.places);
  std::swap(lastBeforeBarrier_, side.lastBeforeBarrier);
  std::swap(counters_, side.counters);
  std::swap(ended_, side.ended);
}

void Memory::joinPiece(Piece &piece, const Piece &other, uint32_t othersBarrier) {
  // A piece that one side has never written is caught by its buffer's tiles.
  if (piece.write.region == 0)
    piece.owner = other.owner;
  else if (other.write.region != 0 && other.owner != piece.owner)
    piece.owner = kNoOrigin;
  auto keep = [&](Visit visit, uint32_t barrier) {
    if (visit.region <= barrier)
      return;
    visit.region = visit.region <= lastBeforeBarrier_ ? region() : visit.region;
    if (visit != piece.write && !llvm::is_contained(piece.others, visit))
      piece.others.push_back(visit);
  };
  Visit own = piece.write;
  if (other.write.region > own.region)
    piece.write = other.write;
  keep(own, lastBeforeBarrier_);
  keep(other.write, othersBarrier);
  for (const Visit &visit : other.others)
    keep(visit, othersBarrier);
}

void Memory::join() {
  // Regions keep their order on the side with the later barrier. What the other has under way counts as one more.
  if (sides_.back().lastBeforeBarrier > lastBeforeBarrier_)
    takeOtherSide();
  Side &side = sides_.back();
  names_.emplace_back("a branch or a loop");
  for (auto &[place, others] : side.places) {
    Pieces &pieces = places_[place];
    if (pieces.empty())
      pieces[0].end = UINT32_MAX;
    for (uint32_t address : llvm::make_first_range(others))
      splitAt(pieces, address);
    for (auto &[address, piece] : pieces)
      joinPiece(piece, std::prev(others.upper_bound(address))->second, side.lastBeforeBarrier);
  }
  for (auto [life, other] : llvm::zip_equal(lives_, side.lives)) {
    if (life.firstWrite == 0 || (other.firstWrite != 0 && other.firstWrite < life.firstWrite))
      life.firstWrite = other.firstWrite;
    life.isUnknown |= other.isUnknown;
    life.isArriving |= other.isArriving;
    life.written &= other.written;
    life.holders |= other.holders;
  }
  counters_.insert_range(side.counters);
  for (auto [own, others] : llvm::zip_equal(ended_, side.ended))
    for (auto [known, told] : llvm::zip_equal(own, others))
      known = std::min(known, told);
  sides_.pop_back();
}

std::optional<uint32_t> Memory::takeCounter(uint32_t worker, uint32_t counter) {
  auto [entry, isNew] = counters_.try_emplace({worker, counter}, region());
  return isNew ? std::nullopt : std::optional(entry->second);
}

Verdict Memory::claim(const Claim &claim) {
  for (uint32_t counter = claim.counter; counter < claim.counter + claim.site->fifo.pages; ++counter)
    if (std::optional<uint32_t> taker = takeCounter(claim.sender, counter))
      return Breach{claim.site->op, static_cast<Actor>(claim.sender),
                    formatv("takes counter {0} for FIFO {1}, but {2} has taken it since the last barrier", counter,
                            claim.site->fifo.number, names_[*taker - 1])};
  return std::nullopt;
}

Verdict Memory::applyAnywhere(const Touch &touch) {
  const Buffer &buffer = buffers_[touch.origin];
  if (!buffer.declaration)
    return std::nullopt;
  Touch whole = touch;
  whole.overshoots = true;
  whole.begin = 0;
  for (whole.place = 0; whole.place < std::min(placesOf(buffer), buffer.tiles); ++whole.place) {
    whole.end = llvm::divideCeil(buffer.tiles - whole.place, placesOf(buffer)) * buffer.tileBytes;
    if (Verdict verdict = applyAt(whole))
      return verdict;
  }
  return std::nullopt;
}

Verdict Memory::applyAt(const Touch &touch) {
  const Buffer &buffer = buffers_[touch.origin];
  bool isInDram = touch.origin >= kFirstBufferOrigin && buffer.space == tensix::Space::Dram;
  Pieces &pieces = places_[{isInDram ? buffer.argument + 1 : 0, touch.place}];
  if (pieces.empty())
    pieces[0].end = UINT32_MAX;
  auto first = splitAt(pieces, buffer.address + touch.begin), end = std::next(first);
  if (first->second.end != buffer.address + touch.end)
    end = splitAt(pieces, buffer.address + touch.end);
  Visit visit{region(), touch.actor, touch.writes, touch.several};
  for (auto &[address, piece] : llvm::make_range(first, end)) {
    // What a read runs on into is dropped, whatever it holds, and whoever writes it next.
    bool isDropped = touch.overshoots && !touch.writes && piece.owner != touch.origin;
    if (isDropped && !lives_[touch.origin].isUnknown)
      continue;
    if (Verdict verdict = isDropped ? std::nullopt : checkPiece(touch, piece))
      return verdict;
    // A worker's later read stands for its earlier one.
    llvm::erase_if(piece.others, [&](const Visit &read) {
      return read.region <= lastBeforeBarrier_ ||
             (!read.writes && read.actor == touch.actor && read.several == touch.several);
    });
    piece.others.push_back(visit);
  }
  if (touch.writes) {
    first->second = {buffer.address + touch.end, touch.origin, visit};
    pieces.erase(std::next(first), end);
  }
  return buffer.declaration ? followTiles(touch) : std::nullopt;
}

bool Memory::races(const Visit &earlier, const Touch &touch) const {
  if (earlier.region <= lastBeforeBarrier_ ||
      (earlier.actor == touch.actor && (touch.actor >= 0 || touch.actor == kRouters)) ||
      (earlier.region == region() && (earlier.actor == kAnybody || touch.actor == kAnybody)))
    return false;
  // Only a barrier orders the routers.
  if (earlier.actor == kRouters || touch.actor == kRouters)
    return true;
  WorkerSet later = workersIn(touch), before = workersIn(earlier);
  for (size_t worker = 0; worker < ended_.size(); ++worker)
    for (size_t peer = 0; later[worker] && peer < ended_.size(); ++peer)
      if (before[peer] && peer != worker && ended_[worker][peer] < earlier.region)
        return true;
  return false;
}

Verdict Memory::checkPiece(const Touch &touch, const Piece &piece) const {
  auto breach = [&](const std::string &reason) {
    bool isInL1 = touch.origin < kFirstBufferOrigin || buffers_[touch.origin].space == tensix::Space::L1;
    return Breach{touch.site->op, touch.actor,
                  formatv("{0} {1} in {2} {3}, {4}", touch.writes ? "writes" : "reads", nameOf(touch.origin),
                          isInL1 ? "worker" : "DRAM channel", touch.place, reason)};
  };
  for (const Visit &visit : llvm::concat<const Visit>(llvm::ArrayRef(piece.write), piece.others))
    if ((touch.writes || visit.writes) && races(visit, touch))
      return breach(formatv("where {0} may still be {1} {2} for {3}; a barrier is missing", nameOfActor(visit.actor),
                            visit.writes ? "writing" : "reading", nameOf(piece.owner), names_[visit.region - 1]));
  if (const Life &held = lives_[piece.owner]; held.isResident && touch.writes)
    return breach(formatv("where {0} must stay for later launches", nameOf(piece.owner)));
  if (lives_[piece.owner].isArriving && lives_[piece.owner].prefetch != region() && piece.write.region != region())
    return breach(formatv("where a prefetch of {0} may not have landed; a tensix.await_prefetch is missing",
                          nameOf(piece.owner)));
  const Life &life = lives_[touch.origin];
  if (!touch.writes && buffers_[touch.origin].declaration && piece.owner != touch.origin && !life.isUnknown &&
      life.firstWrite != 0 && piece.write.region >= life.firstWrite)
    return breach(
        formatv("where {0} has put {1} in the meantime", names_[piece.write.region - 1], nameOf(piece.owner)));
  return std::nullopt;
}

Verdict Memory::followTiles(const Touch &touch) {
  const Buffer &buffer = buffers_[touch.origin];
  Life &life = lives_[touch.origin];
  life.written.resize(buffer.tiles);
  if (mlir::isa<tensix::PrefetchOp>(touch.site->op) && !std::exchange(life.isArriving, true))
    life.prefetch = region();
  if (touch.writes && life.firstWrite == 0)
    life.firstWrite = region();
  for (uint32_t slot = touch.begin / buffer.tileBytes; slot * buffer.tileBytes < touch.end; ++slot) {
    uint32_t tile = slot * placesOf(buffer) + touch.place;
    if (touch.writes)
      life.written.set(tile);
    else if (!life.written[tile] && !life.isUnknown && !touch.overshoots && buffer.role != Role::State)
      return Breach{touch.site->op, touch.actor,
                    formatv("reads tile {0} of {1}, which nothing has written", tile, buffer.name())};
  }
  return touch.writes && !touch.overshoots ? countHolder(touch) : std::nullopt;
}

Verdict Memory::countHolder(const Touch &touch) {
  const Buffer &buffer = buffers_[touch.origin];
  llvm::BitVector &holders = lives_[touch.origin].holders;
  holders.resize(placesOf(buffer));
  if (holders[touch.place])
    return std::nullopt;
  holders.set(touch.place);
  std::optional<uint64_t> most = tensix::BufferOp(buffer.declaration).getHolders();
  if (!most || holders.count() <= *most)
    return std::nullopt;
  return Breach{
      touch.site->op, touch.actor,
      formatv("writes {0} in worker {1}, though only {2} workers have a share of it, and as many others are written",
              buffer.name(), touch.place, *most)};
}

Verdict Memory::finish() const {
  for (auto [buffer, life] : llvm::zip_equal(buffers_, lives_))
    if (buffer.role == Role::Result && buffer.isPlaced && !life.isUnknown && life.written.count() < buffer.tiles)
      return Breach{tensix::BufferOp(buffer.declaration), kSeveralWorkers,
                    formatv("declares {0}, but nothing writes its tile {1}", buffer.name(),
                            std::max(life.written.find_first_unset(), 0))};
  return std::nullopt;
}

} // namespace tilewright::check
