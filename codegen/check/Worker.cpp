#include "codegen/check/Worker.h"

namespace tilewright::check {
namespace {

using tensix::Role;
using tensix::Space;
using tensix::Thread;

/// What an access or a wait costs the check, in instructions of arithmetic.
constexpr int64_t kStepsOfSite = 12;

Strand strandOf(Thread thread) {
  constexpr Strand kStrandOf[] = {kReaderStrand, kComputeStrand, kComputeStrand, kPackStrand, kWriterStrand};
  return kStrandOf[static_cast<size_t>(thread)];
}

Range combine(Code code, const Range &left, const Range &right) {
  switch (code) {
  case Code::Move:
    return left;
  case Code::MoveIf:
    return left.either(right);
  case Code::Add:
    return left + right;
  case Code::Subtract:
    return left + -right;
  case Code::Multiply:
    return left * right;
  case Code::Divide:
    return left / right;
  case Code::Remainder:
    return left % right;
  case Code::Minimum:
    return left.lesser(right);
  case Code::Maximum:
    return -(-left).lesser(-right);
  default:
    return {};
  }
}

int32_t asSigned(uint32_t value) { return static_cast<int32_t>(value); }
uint32_t divideSigned(uint32_t left, uint32_t right) { return right ? int64_t{asSigned(left)} / asSigned(right) : 0; }

} // namespace

Worker::Worker(Launch &launch, uint32_t number, Trace &trace)
    : launch_(launch), trace_(trace), number_(number), actor_(static_cast<Actor>(number)),
      storage_(launch.program.constants.rbegin(), launch.program.constants.rend()), ranges_(launch.program.ranges),
      next_(&launch.program.code[launch.program.entry]) {
  storage_.push_back(number);
  storage_.resize(launch.program.constants.size() + launch.program.registers);
}

template <typename... Values>
bool Worker::fail(const Site &site, const char *format, Values... values) {
  launch_.breach = {site.op, static_cast<Actor>(number_), llvm::formatv(format, values...)};
  return false;
}

Code Worker::run() {
  uint32_t *registers = &storage_[launch_.program.constants.size()];
  for (const Instruction *at = next_;; ++at) {
    // Operands that an instruction lacks are register 0, and Ranges are only read where they are meant.
    auto left = [&] { return registers[at->left]; };
    auto right = [&] { return registers[at->right]; };
    auto give = [&](uint32_t value) { registers[at->result] = value; };
    switch (at->code) {
      // clang-format off
    case Code::Move: give(left()); continue;
    case Code::Add: give(left() + right()); continue;
    case Code::Subtract: give(left() - right()); continue;
    case Code::Multiply: give(left() * right()); continue;
    // Code that was moved out of a branch may divide by zero.
    case Code::Divide: give(right() ? left() / right() : 0); continue;
    case Code::Remainder: give(right() ? left() % right() : 0); continue;
    case Code::DivideSigned: give(divideSigned(left(), right())); continue;
    case Code::RemainderSigned: give(left() - divideSigned(left(), right()) * right()); continue;
    case Code::Minimum: give(std::min(asSigned(left()), asSigned(right()))); continue;
    case Code::Maximum: give(std::max(asSigned(left()), asSigned(right()))); continue;
    case Code::MinimumUnsigned: give(std::min(left(), right())); continue;
    case Code::MaximumUnsigned: give(std::max(left(), right())); continue;
    case Code::And: give(left() & right()); continue;
    case Code::Or: give(left() | right()); continue;
    case Code::Xor: give(left() ^ right()); continue;
    case Code::ShiftLeft: give(left() << right() % 32); continue;
    case Code::ShiftRight: give(left() >> right() % 32); continue;
    case Code::ShiftRightSigned: give(asSigned(left()) >> right() % 32); continue;
    case Code::Equal: give(left() == right()); continue;
    case Code::Unequal: give(left() != right()); continue;
    case Code::Less: give(asSigned(left()) < asSigned(right())); continue;
    case Code::LessOrEqual: give(asSigned(left()) <= asSigned(right())); continue;
    case Code::LessUnsigned: give(left() < right()); continue;
    case Code::LessOrEqualUnsigned: give(left() <= right()); continue;
    case Code::MoveIf: give(left() ? right() : registers[at->result]); continue;
    case Code::Lift: ranges_[at->result] = Range::exactly(asSigned(left())); continue;
    case Code::Below: ranges_[at->result] = Range::between(0, std::max<int64_t>(left(), 1) - 1); continue;
    case Code::JumpUnless: at += left() ? 0 : at->distance - 1; continue;
      // clang-format on
    case Code::OnRanges:
      ranges_[at->result] = combine(static_cast<Code>(at->distance), ranges_[at->left], ranges_[at->right]);
      continue;
    case Code::Loop:
      if (asSigned(registers[at->result] += right()) >= asSigned(left()))
        continue;
      [[fallthrough]];
    case Code::Jump:
      if (at->distance <= 0 && (launch_.steps += at->distance - 1) < 0)
        break;
      at += at->distance - 1;
      continue;
    case Code::Call:
      call_ = at;
      at = &launch_.program.code[at->result] - 1;
      continue;
    case Code::Return:
      at = std::exchange(call_, nullptr);
      continue;
    case Code::RequirePlain:
      // Where a FIFO lies is part of the kernel, so any arithmetic on its pages can be followed.
      if (left() < kFirstBufferOrigin)
        continue;
      break;
    case Code::GiveUp:
      break;
    case Code::Begin:
    case Code::End:
    case Code::Barrier:
    case Code::Settle:
    case Code::EndPreparation:
    case Code::Exchange:
    case Code::AwaitExchange:
    case Code::Finish:
      next_ = at;
      if (at->code == Code::End)
        return endKernel(siteOf(*at)) ? Code::End : Code::GiveUp;
      if (isInKernel_ && !fail(siteOf(*at), "stands within a kernel"))
        return Code::GiveUp;
      if (at->code == Code::Begin)
        std::tie(begin_, callOfBegin_) = std::pair(at, call_);
      return at->code;
    default:
      launch_.steps -= kStepsOfSite;
      if (perform(*at))
        continue;
    }
    next_ = at;
    return Code::GiveUp;
  }
}

void Worker::pass() {
  isInKernel_ = code() == Code::Begin;
  if (isInKernel_) {
    queues_ = {};
    llvm::for_each(placed_, std::mem_fn(&PlacedTiles::clear));
    sections_ = {};
    sectionCount_ = mlir::cast<tensix::BeginOp>(site()->op).getDstSections();
  }
  ++next_;
}

void Worker::skipKernel() {
  isInKernel_ = false;
  next_ = begin_ + siteOf(*begin_).length + 1;
  call_ = callOfBegin_;
}

bool Worker::perform(const Instruction &instruction) {
  const Site &site = siteOf(instruction);
  if (instruction.code == Code::Declare)
    return declare(site);
  if (!isInKernel_)
    return fail(site, "stands outside tensix.begin and tensix.end");
  switch (instruction.code) {
  case Code::Access:
    return access(site);
  case Code::Prefetch:
    return prefetch(site);
  case Code::Reserve:
  case Code::Front:
    return meet(site) && openPage(site, instruction.code == Code::Reserve, instruction.result);
  case Code::Push:
    return meet(site) && closePage(site, true, kPushed, strandOf(site.fifo.producer));
  case Code::Pop:
    return meet(site) && closePage(site, false, kPopped, strandOf(site.fifo.consumer));
  case Code::Send:
    return meet(site) && send(site);
  case Code::Receive:
    return meet(site) && receive(site);
  default:
    return passSection(site, instruction.code);
  }
}

bool Worker::declare(const Site &site) {
  std::vector<Buffer> &buffers = launch_.program.buffers;
  Buffer &buffer = buffers[(*this)[site.secondOrigin]];
  Origin within = (*this)[site.firstOrigin];
  uint32_t address = (*this)[site.registers[0]], argument = buffers[within].argument;
  if (buffer.isPlaced)
    return (buffer.address == address && buffer.argument == argument) ||
           fail(site, "puts {0} at {1}, but it lay at {2} before", buffer.name(), hex(address), hex(buffer.address));
  std::tie(buffer.isPlaced, buffer.address, buffer.argument) = std::tuple(true, address, argument);
  bool isInDram = within >= kFirstBufferOrigin && buffers[within].space == Space::Dram;
  if (isInDram != (buffer.space == Space::Dram))
    return fail(site, "puts {0} in DRAM without a launch argument as its base, or in L1 with one", buffer.name());
  if (address % wormhole::noc::kDramAlignment != 0)
    return fail(site, "puts {0} at {1}, which is no multiple of 32", buffer.name(), hex(address));
  uint64_t end = address + llvm::divideCeil(buffer.tiles, launch_.placesOf(buffer.space)) * uint64_t{buffer.tileBytes};
  if (isInDram ? end > wormhole::kDramChannelBytes : address < kDataStart || end > launch_.dataEnd)
    return fail(site, "puts {0} from {1} to {2}, outside the room for data", buffer.name(), hex(address), hex(end));
  return true;
}

bool Worker::endKernel(const Site &site) {
  for (auto [number, queue] : llvm::enumerate(queues_)) {
    if (number == kDstQueue && (queue.producer.isOpen || queue.producer.passed != queue.consumer.passed))
      return fail(site, "finds {0} sections of Dst acquired, {1} committed and {2} released",
                  queue.producer.passed + queue.producer.isOpen, queue.producer.passed, queue.consumer.passed);
    if (queue.sent != 0)
      return fail(site, "finds only {0} bytes of a page of FIFO {1} sent", queue.sent, number);
    if (queue.producer.passed != queue.consumer.passed)
      return fail(site, "finds {0} pages of FIFO {1} pushed, and {2} popped", queue.producer.passed, number,
                  queue.consumer.passed);
    if (const Site *first = queue.first)
      launch_.footprint.touches.push_back({static_cast<Origin>(kFirstFifoOrigin + number),
                                           static_cast<uint16_t>(number_), actor_, first->fifo.address,
                                           first->fifo.end(), first, true});
  }
  return true;
}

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
  auto block = mlir::cast<tensix::PrefetchOp>(site.op);
  auto operand = [&](size_t index) { return (*this)[site.registers[index]]; };
  uint32_t local = operand(0), base = operand(1), first = operand(2), rows = operand(3), columns = operand(4);
  if (asSigned(rows) <= 0 || asSigned(columns) <= 0)
    return true;
  const Buffer &target = launch_.program.buffers[(*this)[site.firstOrigin]];
  if (!target.declaration || local != target.address || columns > block.getLocalPitch() ||
      block.getBytes() > target.tileBytes || uint64_t{rows} * site.local->unit > wormhole::kL1Bytes)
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
    isProved &= range.lowest >= 0 && (!mustAlign || range.step >= wormhole::noc::kDramAlignment);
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
      launch_.footprint.touches.push_back({origin, 0, kAnybody, 0, buffer.tileBytes, &site, true});
  return true;
}

bool Worker::accessAt(const Site &site, const Parts &parts, Actor local) {
  destination_ = {};
  uint32_t bytes = site.local ? parts[Site::kCount] * site.local->unit : site.elementBytes;
  if (site.local && !site.remote && asSigned(parts[Site::kCount]) <= 0)
    return true;
  if (site.local && parts[Site::kCount] > (site.remote ? wormhole::noc::kMaxBytes : wormhole::kL1Bytes))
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
  if (site.local && (address - parts[Site::kAddress]) & (site.remote->congruence() - 1))
    return fail(site, "has addresses {0} and {1}, which do not agree modulo {2}", hex(parts[Site::kAddress]),
                hex(address), site.remote->congruence());
  return useRemote(site, *site.remote, (*this)[site.secondOrigin], address, parts[Site::kTile], bytes);
}

bool Worker::useLocal(const Site &site, uint32_t address, uint32_t bytes, Actor actor) {
  const LocalUse &use = *site.local;
  if (address & (use.alignment - 1))
    return fail(site, "has the address {0}, which is no multiple of {1}", hex(address), use.alignment);
  Origin origin = (*this)[site.firstOrigin];
  for (uint32_t fifo = 0; origin == kNoOrigin && fifo < kFifos; ++fifo)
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
  if (begin > wormhole::kDramChannelBytes)
    return fail(site, "reaches tile {0} from {1}, beyond all memory", asSigned(tile), hex(address));
  if (use.space == Space::Dram && origin < kFirstBufferOrigin)
    return fail(site, "reaches DRAM without a launch argument as its base");
  // A reader may gather from tiles that it has staged in a page.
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
  } else if (space == Space::L1 && (begin < kDataStart || end > launch_.dataEnd)) {
    return fail(site, "reaches {0} to {1} of L1, outside the room for data", hex(begin), hex(end));
  }
  std::tie(touch.begin, touch.end) = std::pair(begin, end);
  std::vector<Touch> &touches = launch_.footprint.touches;
  constexpr size_t kRecent = 6;
  for (Touch &recent : llvm::reverse(llvm::MutableArrayRef(touches).take_back(kRecent))) {
    if (recent.place != touch.place || recent.origin != touch.origin || recent.actor != touch.actor ||
        recent.writes != touch.writes || recent.overshoots != touch.overshoots || recent.end < touch.begin ||
        touch.end < recent.begin)
      continue;
    recent.begin = std::min(recent.begin, touch.begin);
    recent.end = std::max(recent.end, touch.end);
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
  return true;
}

void Worker::note(Strand strand, const Site &site, uint32_t queue, Counter counter, uint32_t target) {
  trace_.events[strand].push_back(
      {&site, target, static_cast<uint16_t>(number_), static_cast<uint8_t>(queue), counter});
}

/// Compares a FIFO with those that the kernel has used so far.
bool Worker::meet(const Site &site) {
  const Fifo &fifo = site.fifo;
  if (const Site *first = queues_[fifo.number].first)
    return first->fifo == fifo || fail(site, "uses a second FIFO with the number {0}", fifo.number);
  for (const Queue &other : queues_)
    if (other.first && other.first->fifo.address < fifo.end() && fifo.address < other.first->fifo.end())
      return fail(site, "uses FIFO {0}, whose pages overlap those of FIFO {1}", fifo.number, other.first->fifo.number);
  queues_[fifo.number].first = &site;
  return true;
}

bool Worker::openPage(const Site &site, bool produces, Register result) {
  const Fifo &fifo = site.fifo;
  End &end = produces ? queues_[fifo.number].producer : queues_[fifo.number].consumer;
  end.isOpen = true;
  end.ahead = site.registers.empty() ? 0 : (*this)[site.registers[0]];
  if (end.ahead >= fifo.pages)
    return fail(site, "looks {0} pages ahead in FIFO {1}, which has {2}", asSigned(end.ahead), fifo.number, fifo.pages);
  storage_[launch_.program.constants.size() + result] = end.addressIn(fifo);
  if (!produces)
    note(strandOf(fifo.consumer), site, fifo.number, kPushed, end.passed + end.ahead + 1);
  else if (end.passed >= fifo.pages)
    note(strandOf(fifo.producer), site, fifo.number, kPopped, end.passed + 1 - fifo.pages);
  return true;
}

bool Worker::closePage(const Site &site, bool produces, Counter counter, Strand strand) {
  const Fifo &fifo = site.fifo;
  Queue &queue = queues_[fifo.number];
  End &end = produces ? queue.producer : queue.consumer;
  if (!end.isOpen)
    return fail(site, "passes on a page of FIFO {0} without a tensix.{1}", fifo.number, produces ? "reserve" : "front");
  if (produces && queue.sent != 0)
    return fail(site, "passes on a page of FIFO {0} that is partly sent", fifo.number);
  end = {end.passed + 1, end.page + 1 == fifo.pages ? 0 : end.page + 1};
  if (!produces)
    placed_[fifo.number].dropBefore(end.passed);
  note(strand, site, fifo.number, counter);
  return true;
}

bool Worker::send(const Site &site) {
  using wormhole::kWorkerColumns;
  const Fifo &fifo = site.fifo;
  Queue &queue = queues_[fifo.number];
  auto operand = [&](size_t index) { return (*this)[site.registers[index]]; };
  uint32_t from = operand(0), to = operand(1), channel = operand(2), first = operand(3), last = operand(4);
  if (first >= launch_.workers || last >= launch_.workers)
    return fail(site, "is aimed at worker {0}, but the chip has {1}", asSigned(std::max(first, last)), launch_.workers);
  if (number_ < first || number_ > last || number_ % kWorkerColumns < first % kWorkerColumns ||
      number_ % kWorkerColumns > last % kWorkerColumns)
    return fail(site, "is outside its group, from worker {0} to {1}", first, last);
  if (channel >= kMulticastChannels || channel + fifo.pages > kMulticastChannels)
    return fail(site, "takes channels from {0} on, but there are only {1}", asSigned(channel), kMulticastChannels);
  if (!queue.producer.isOpen || fifo.producer != Thread::Reader)
    return fail(site, "uses FIFO {0} while the reader thread holds no page of it", fifo.number);
  if (from != queue.sent || to <= from || to > fifo.pageBytes)
    return fail(site, "sends bytes {0} to {1} of a page of FIFO {2}, which has {3} and has sent {4}", asSigned(from),
                asSigned(to), fifo.number, fifo.pageBytes, queue.sent);

  uint32_t page = queue.producer.passed;
  std::vector<SharedPage> &shared = trace_.shared[fifo.number];
  if (from == 0)
    shared.push_back({&site, page, channel, static_cast<uint16_t>(number_), static_cast<uint16_t>(first),
                      static_cast<uint16_t>(last)});
  else if (shared.back().first != first || shared.back().last != last)
    return fail(site, "changes its group within a page of FIFO {0}", fifo.number);
  queue.sent = to == fifo.pageBytes ? 0 : to;
  placed_[fifo.number].use(PlacedTiles::position(page, from), PlacedTiles::position(page, to), launch_.used);
  auto noteForOthers = [&](Counter counter, uint32_t target) {
    forEachInGroup(first, last, [&](uint32_t worker) {
      if (worker != number_)
        trace_.events[kWriterStrand].push_back(
            {&site, target, static_cast<uint16_t>(worker), static_cast<uint8_t>(fifo.number), counter});
    });
  };
  note(kReaderStrand, site, fifo.number, kHandedOver);
  note(kWriterStrand, site, fifo.number, kHandedOver, ++queue.partsSent);
  if (from == 0)
    noteForOthers(kOffered, page + 1);
  if (to != fifo.pageBytes)
    return true;
  noteForOthers(kPushed, 0);
  note(kReaderStrand, site, fifo.number, kOffered);
  return closePage(site, true, kPushed, kWriterStrand);
}

bool Worker::receive(const Site &site) {
  uint32_t channel = (*this)[site.registers[0]], sender = (*this)[site.registers[1]];
  if (sender >= launch_.workers)
    return fail(site, "is aimed at worker {0}, but the chip has {1}", asSigned(sender), launch_.workers);
  if (sender == number_ || site.fifo.producer != Thread::Reader)
    return fail(site, "needs another worker as the sender, and a FIFO that the reader fills");
  trace_.shared[site.fifo.number].push_back(
      {&site, queues_[site.fifo.number].producer.passed, channel, static_cast<uint16_t>(sender)});
  return closePage(site, true, kOffered, kReaderStrand);
}

bool Worker::passSection(const Site &site, Code code) {
  End &math = queues_[kDstQueue].producer, &pack = queues_[kDstQueue].consumer;
  if (code == Code::Release) {
    if (pack.passed++ == math.passed)
      return fail(site, "has no committed section of Dst");
    note(kPackStrand, site, kDstQueue, kPopped);
    return true;
  }
  if (math.isOpen != (code == Code::Commit))
    return fail(site, math.isOpen ? "has not committed the last section of Dst" : "has no acquired section of Dst");
  math.isOpen = code == Code::Acquire;
  if (code == Code::Commit) {
    // The pack thread moves on to the next section only when it releases one.
    if (math.passed - pack.passed >= sectionCount_)
      return fail(site, "finds no section of Dst released");
    note(kComputeStrand, site, kDstQueue, kPushed);
    note(kPackStrand, site, kDstQueue, kPushed, ++math.passed);
    return true;
  }
  sections_[math.passed & (sectionCount_ - 1)].fresh = 0;
  if (math.passed >= sectionCount_)
    note(kComputeStrand, site, kDstQueue, kPopped, math.passed + 1 - sectionCount_);
  return true;
}

} // namespace tilewright::check
