// What a worker's reads and writes must keep to, in pages, tensors and Dst.

#include "codegen/check/Worker.h"

namespace tilewright::check {

using tensix::Role;
using tensix::Space;
using tensix::Thread;

bool Worker::access(const Site &site) {
  if (site.slots && !useSlots(site))
    return false;
  if (site.isVague)
    return accessVaguely(site);
  Parts parts;
  for (size_t part = 0; part < Site::kParts; ++part)
    parts[part] = (*this)[site.registers[part]];
  return accessAt(site, parts, actor_);
}

bool Worker::prefetch(const Site &site) {
  destination_ = {};
  auto block = mlir::cast<tensix::PrefetchOp>(site.op);
  auto operand = [&](size_t index) { return (*this)[site.registers[index]]; };
  uint32_t local = operand(0), base = operand(1), first = operand(2), rows = operand(3), columns = operand(4);
  if (asSigned(rows) <= 0 || asSigned(columns) <= 0)
    return true;
  const Buffer &target = launch_.program.buffers[(*this)[site.firstOrigin]];
  if (!target.declaration || local != target.address || columns > block.getLocalPitch() ||
      block.getBytes() > target.tileBytes || std::cmp_greater(uint64_t{rows} * site.local->unit, launch_.chip.l1Bytes))
    return fail(site, "needs the start of a buffer, and a block that fits it");
  RemoteUse use{Space::Dram, block.getFormat()};
  return useLocal(site, local, rows * site.local->unit, actor_) &&
         llvm::all_of(std::array{first, first + (rows - 1) * block.getPitch() + columns - 1}, [&](uint32_t tile) {
           return useRemote(site, use, (*this)[site.secondOrigin], base, tile, block.getBytes());
         });
}

/// Every bound grows with each part, so it is enough to try the least and the greatest of all.
bool Worker::accessVaguely(const Site &site) {
  Parts least, greatest;
  bool isProved = true;
  for (size_t part = 0; part < Site::kParts; ++part) {
    const Range &range = ranges_[site.registers[part]];
    std::tie(least[part], greatest[part]) = std::pair(range.lowest, range.highest);
    bool mustAlign = site.local && part != Site::kTile && part != Site::kCount;
    isProved &= range.lowest >= 0 && (!mustAlign || range.step >= launch_.chip.channelAlignment);
  }
  // A gather's own end of the transfer does not depend on data.
  bool isLocalExact =
      least[Site::kAddress] == greatest[Site::kAddress] && least[Site::kCount] == greatest[Site::kCount];
  Actor own = std::exchange(actor_, kAnybody), local = isLocalExact ? own : kAnybody;
  isProved &= accessAt(site, least, local);
  isProved &= accessAt(site, greatest, local);
  actor_ = own;
  launch_.breach.reset();
  if (!isProved)
    launch_.unproved.insert(site.op);
  for (Register origin : {site.firstOrigin, site.secondOrigin})
    launch_.used.addAny((*this)[origin]);
  // Its guard keeps it within its buffer.
  if (Origin origin = (*this)[site.secondOrigin]; !isProved && site.remote && site.remote->writes)
    if (const Buffer &buffer = launch_.program.buffers[origin]; buffer.declaration)
      launch_.footprint.touches.push_back(
          {origin, 0, kAnybody, 0, buffer.tileBytes, &site, true, false, WorkerSet().set(number_)});
  return true;
}

bool Worker::accessAt(const Site &site, const Parts &parts, Actor local) {
  destination_ = {};
  uint32_t bytes = site.local ? parts[Site::kCount] * site.local->unit : site.elementBytes;
  if (site.local && !site.remote && asSigned(parts[Site::kCount]) <= 0)
    return true;
  if (site.local && parts[Site::kCount] > (site.remote ? launch_.chip.packetBytes : launch_.chip.l1Bytes))
    return fail(site, "moves {0} bytes, which is too many at once", uint64_t{parts[Site::kCount]} * site.local->unit);
  if (bytes == 0)
    return true;
  if (site.local && !useLocal(site, parts[Site::kAddress], bytes, local))
    return false;
  if (!site.remote)
    return true;
  uint64_t offset = uint64_t{parts[Site::kOffset]} * (site.local ? 1 : site.elementBytes);
  if (offset != 0 && offset + bytes > site.tileBytes)
    return fail(site, "reaches bytes {0} to {1} of a tile of {2}", offset, offset + bytes, site.tileBytes);
  uint32_t address = parts[Site::kBase] + offset;
  if (site.local && (address - parts[Site::kAddress]) & (site.remote->congruence(launch_.chip) - 1))
    return fail(site, "has addresses {0} and {1}, which do not agree modulo {2}", hex(parts[Site::kAddress]),
                hex(address), site.remote->congruence(launch_.chip));
  return useRemote(site, *site.remote, (*this)[site.secondOrigin], address, parts[Site::kTile], bytes);
}

bool Worker::useLocal(const Site &site, uint32_t address, uint32_t bytes, Actor actor) {
  const LocalUse &use = *site.local;
  if (address & (use.alignment - 1))
    return fail(site, "has the address {0}, which is no multiple of {1}", hex(address), use.alignment);
  Origin origin = (*this)[site.firstOrigin];
  for (uint32_t fifo = 0; origin == kNoOrigin && fifo < kMostFifos; ++fifo)
    if (const Site *first = queues_[fifo].first;
        first && address < first->fifo.end() && address + bytes > first->fifo.address)
      origin = kFirstFifoOrigin + fifo;
  if (origin != kNoOrigin && origin < kFirstBufferOrigin)
    return usePage(site, origin - kFirstFifoOrigin, address, bytes);
  return useMemory({origin, static_cast<uint16_t>(number_), actor, address, 0, &site, use.writes, use.overshoots},
                   Space::L1, bytes);
}

bool Worker::usePage(const Site &site, uint32_t number, uint32_t address, uint32_t bytes) {
  const Queue &queue = queues_[number];
  const LocalUse &use = *site.local;
  if (!queue.first)
    return fail(site, "uses a page from an earlier kernel");
  const Fifo &fifo = queue.first->fifo;
  const End &end = use.writes ? queue.producer : queue.consumer;
  if (use.thread != (use.writes ? fifo.producer : fifo.consumer) || !end.isOpen)
    return fail(site, "uses FIFO {0} while the {1} thread holds no page of it", fifo.number,
                stringifyThread(use.thread));
  int64_t from = int64_t{address} - end.addressIn(fifo);
  if (from < 0 || from + bytes > fifo.pageBytes)
    return fail(site, "reaches bytes {0} to {1} of a page of FIFO {2}, which has {3}", from, from + bytes, fifo.number,
                fifo.pageBytes);
  if (use.writes && from < queue.sent)
    return fail(site, "changes a part of a page of FIFO {0} that is being sent", fifo.number);
  PlacedTiles &placed = placed_[number];
  uint64_t position = PlacedTiles::position(end.passed, from);
  if (use.writes) {
    // The threads run at once, so the consumer's operations may stand first in the program.
    if (!site.isVague && queue.consumer.passed + queue.consumer.isOpen <= end.passed)
      destination_ = {&placed, position};
    return true;
  }
  if (site.isVague)
    std::tie(position, bytes) = std::pair(PlacedTiles::position(end.passed, 0), fifo.pageBytes);
  placed.use(position, position + bytes, launch_.used);
  if (use.thread == Thread::Unpack)
    for (uint64_t edge : {position, position + bytes})
      if (const PlacedTiles::Tile *tile = placed.around(edge))
        return fail(site, "takes bytes {0} to {1} of a page of FIFO {2}, which cuts a tile of {3} in two", from,
                    from + bytes, number, launch_.program.buffers[tile->id.origin].name());
  return true;
}

/// Takes a read of `bytes` from `begin` on, within the share whose first tile is `first`. A whole tile that goes into a
/// page counts only once the consumer has taken it.
bool Worker::useTiles(const Site &site, TileId first, uint32_t begin, uint32_t bytes) {
  uint32_t tileBytes = launch_.program.buffers[first.origin].tileBytes;
  uint32_t slot = begin / tileBytes, count = (begin + bytes - 1) / tileBytes + 1 - slot;
  if (!destination_.tiles || bytes != count * tileBytes) {
    launch_.used.add({first.origin, first.number + slot}, count);
    return true;
  }
  for (uint64_t position = destination_.position; count-- > 0; position += tileBytes) {
    TileId id{first.origin, first.number + slot++};
    const PlacedTiles::Tile *earlier = destination_.tiles->place({position, position + tileBytes, id});
    if (earlier && !earlier->isUsed)
      return fail(site, "puts a tile at byte {0} of a page, over one of {1} that nothing has taken",
                  static_cast<uint32_t>(position), launch_.program.buffers[earlier->id.origin].name());
    if (earlier)
      launch_.used.add(id);
  }
  return true;
}

bool Worker::useRemote(const Site &site, const RemoteUse &use, Origin origin, uint32_t address, uint32_t tile,
                       uint32_t bytes) {
  uint32_t places = launch_.placesOf(use.space);
  uint64_t begin = address + uint64_t{tile / places} * tileBytesOf(use.format);
  if (std::cmp_greater(begin, launch_.chip.channelBytes))
    return fail(site, "reaches tile {0} from {1}, beyond all memory", asSigned(tile), hex(address));
  if (use.space == Space::Dram && origin < kFirstBufferOrigin)
    return fail(site, "reaches DRAM without a launch argument as its base");
  // A reader may gather from tiles that it has put in a page.
  if (origin != kNoOrigin && origin < kFirstBufferOrigin)
    placed_[origin - kFirstFifoOrigin].use(0, UINT64_MAX, launch_.used);
  return useMemory({origin < kFirstBufferOrigin ? kNoOrigin : origin, static_cast<uint16_t>(tile % places), actor_,
                    static_cast<uint32_t>(begin), 0, &site, use.writes},
                   use.space, bytes);
}

bool Worker::exchangeTile(const RemoteUse &use, Origin origin, uint32_t base, uint32_t tile) {
  Actor own = std::exchange(actor_, kRouters);
  bool isRight = useRemote(*site(), use, origin, base, tile, tileBytesOf(use.format));
  actor_ = own;
  return isRight;
}

/// `touch` comes with the address in its `begin`.
bool Worker::useMemory(Touch touch, Space space, uint32_t bytes) {
  const Site &site = *touch.site;
  const Buffer &buffer = launch_.program.buffers[touch.origin];
  if (touch.origin != kNoOrigin && buffer.space != space)
    return fail(site, "looks for {0} in the wrong memory", buffer.name());
  int64_t begin = int64_t{touch.begin} - buffer.address, end = begin + bytes;
  if (buffer.declaration) {
    uint32_t last = static_cast<uint32_t>(end - 1) / buffer.tileBytes;
    int64_t tile = int64_t{last} * launch_.placesOf(space) + touch.place;
    if (begin < 0)
      return fail(site, "starts {0} bytes before {1}", -begin, buffer.name());
    if (tile >= buffer.tiles)
      return fail(site, "reaches tile {0} of {1}, which has {2}", tile, buffer.name(), buffer.tiles);
    uint32_t share = llvm::divideCeil(buffer.tiles, launch_.placesOf(space));
    if (!touch.writes && touch.actor >= 0 && !useTiles(site, {touch.origin, touch.place * share}, begin, bytes))
      return false;
    if (buffer.role == Role::Constant)
      return !touch.writes || fail(site, "changes {0}, which is constant", buffer.name());
    if (site.remote && site.tileBytes != buffer.tileBytes)
      return fail(site, "takes {0} for another format", buffer.name());
    // The many small reads of one tile then merge.
    if (!touch.writes) {
      begin -= static_cast<uint32_t>(begin) % buffer.tileBytes;
      end = int64_t{last + 1} * buffer.tileBytes;
    }
  } else if (space == Space::L1 && (begin < launch_.chip.dataStart || end > launch_.dataEnd)) {
    return fail(site, "reaches {0} to {1} of L1, outside the data area", hex(begin), hex(end));
  }
  std::tie(touch.begin, touch.end) = std::pair(begin, end);
  touch.several[number_] = touch.actor == kAnybody;
  std::vector<Touch> &touches = launch_.footprint.touches;
  constexpr size_t kRecent = 6;
  for (Touch &recent : llvm::reverse(llvm::MutableArrayRef(touches).take_back(kRecent))) {
    if (recent.place != touch.place || recent.origin != touch.origin || recent.actor != touch.actor ||
        recent.writes != touch.writes || recent.overshoots != touch.overshoots || recent.end < touch.begin ||
        touch.end < recent.begin)
      continue;
    recent.begin = std::min(recent.begin, touch.begin);
    recent.end = std::max(recent.end, touch.end);
    recent.several |= touch.several;
    return true;
  }
  launch_.steps -= 2 * kStepsOfSite;
  touches.push_back(touch);
  return true;
}

bool Worker::useSlots(const Site &site) {
  const Queue &dst = queues_[kDstQueue];
  const SlotUse &use = *site.slots;
  bool packs = site.packs;
  if (packs ? dst.producer.passed == dst.consumer.passed : !dst.producer.isOpen)
    return fail(site, packs ? "has no committed section of Dst" : "has no acquired section of Dst");
  Section &section = sections_[(packs ? dst.consumer : dst.producer).passed & (sectionCount_ - 1)];
  // Operands may stay in a section from its last turn, but results and sums are of this one.
  bool adds = site.local && use.reads != 0;
  if (uint32_t missing = use.reads & ~(adds ? section.fresh : section.defined))
    return fail(site, "uses slot {0} of Dst, which nothing has filled", llvm::countr_zero(missing));
  section.defined = (section.defined & ~use.spoils) | use.writes;
  section.fresh = (section.fresh & ~use.spoils) | use.writes;
  return site.local || mlir::isa<tensix::ClearOp, tensix::SpreadOp>(site.op) || useVectorUnit(site);
}

bool Worker::useVectorUnit(const Site &site) {
  const Queue &dst = queues_[kDstQueue];
  if (site.packs)
    vectorFreeFrom_ = dst.consumer.passed + sectionCount_;
  else if (dst.producer.passed < vectorFreeFrom_)
    return fail(site, "needs the vector unit while the pack thread may have it");
  hasMathUsedVector_ |= !site.packs;
  return sharesVector_ || !hasMathUsedVector_ || vectorFreeFrom_ == 0 ||
         fail(site, "needs the vector unit on a second thread, in a kernel that does not share it");
}

} // namespace tilewright::check
