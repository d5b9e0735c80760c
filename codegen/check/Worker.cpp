#include "codegen/check/Worker.h"

namespace tilewright::check {
namespace {

using tensix::Space;
using tensix::Thread;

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

uint32_t divideSigned(uint32_t left, uint32_t right) { return right ? int64_t{asSigned(left)} / asSigned(right) : 0; }

} // namespace

Worker::Worker(Launch &launch, uint32_t number, Trace &trace)
    : launch_(launch), trace_(trace), number_(number), actor_(static_cast<Actor>(number)),
      storage_(launch.program.constants.rbegin(), launch.program.constants.rend()), ranges_(launch.program.ranges),
      next_(&launch.program.code[launch.program.entry]) {
  storage_.push_back(number);
  storage_.resize(launch.program.constants.size() + launch.program.registers);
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
    case Code::Meet:
    case Code::AwaitPrefetch:
    case Code::EndPreparation:
    case Code::Exchange:
    case Code::AwaitExchange:
    case Code::Decide:
    case Code::Fork:
    case Code::Otherwise:
    case Code::Join:
    case Code::FirstRound:
    case Code::NextRound:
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
    auto begin = mlir::cast<tensix::BeginOp>(site()->op);
    sectionCount_ = begin.getDstSections();
    sharesVector_ = begin.getSharesVector();
    hasMathUsedVector_ = false;
    vectorFreeFrom_ = 0;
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
    return compare(site) && openPage(site, instruction.code == Code::Reserve, instruction.result);
  case Code::Push:
    return compare(site) && closePage(site, true, kPushed, strandOf(site.fifo.producer));
  case Code::Pop:
    return compare(site) && closePage(site, false, kPopped, strandOf(site.fifo.consumer));
  case Code::Send:
    return compare(site) && send(site);
  case Code::Receive:
    return compare(site) && receive(site);
  case Code::Forward:
    return compare(site) && forward(site);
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
  if (address % launch_.chip.channelAlignment != 0)
    return fail(site, "puts {0} at {1}, which is no multiple of {2}", buffer.name(), hex(address),
                launch_.chip.channelAlignment);
  int64_t end = address + llvm::divideCeil(buffer.tiles, launch_.placesOf(buffer.space)) * int64_t{buffer.tileBytes};
  if (isInDram ? end > launch_.chip.channelBytes : address < launch_.chip.dataStart || end > launch_.dataEnd)
    return fail(site, "puts {0} from {1} to {2}, outside the data area", buffer.name(), hex(address), hex(end));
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
    if (queue.forwarded != 0 && queue.forwarded != queue.producer.passed)
      return fail(site, "finds only {0} of {1} pages of FIFO {2} forwarded", queue.forwarded, queue.producer.passed,
                  number);
    if (const Site *first = queue.first)
      launch_.footprint.touches.push_back({static_cast<Origin>(kFirstFifoOrigin + number),
                                           static_cast<uint16_t>(number_), actor_, first->fifo.address,
                                           first->fifo.end(), first, true});
  }
  return true;
}

void Worker::note(Strand strand, const Site &site, uint32_t queue, Counter counter, uint32_t target) {
  trace_.events[strand].push_back(
      {&site, target, static_cast<uint16_t>(number_), static_cast<uint8_t>(queue), counter});
}

/// Compares a FIFO with those that the kernel has used so far.
bool Worker::compare(const Site &site) {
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
  if (uint32_t forwarded = queues_[fifo.number].forwarded; produces && forwarded >= fifo.pages)
    note(kReaderStrand, site, fifo.number, kForwarded, forwarded + 1 - fifo.pages);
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

bool Worker::checkCounters(const Site &site, uint32_t first) {
  int64_t counters = launch_.chip.multicastCounters;
  return int64_t{first} + site.fifo.pages <= counters ||
         fail(site, "takes counters from {0} on, but there are only {1}", asSigned(first), counters);
}

bool Worker::checkPartner(const Site &site, uint32_t partner) {
  if (partner >= launch_.workers)
    return fail(site, "is aimed at worker {0}, but the chip has {1}", asSigned(partner), launch_.workers);
  return partner != number_ ||
         fail(site, "needs another worker as the {0}", mlir::isa<tensix::ForwardOp>(site.op) ? "next" : "sender");
}

bool Worker::send(const Site &site) {
  const Fifo &fifo = site.fifo;
  Queue &queue = queues_[fifo.number];
  auto operand = [&](size_t index) { return (*this)[site.registers[index]]; };
  uint32_t from = operand(0), to = operand(1), counter = operand(2), first = operand(3), last = operand(4);
  if (first >= launch_.workers || last >= launch_.workers)
    return fail(site, "is aimed at worker {0}, but the chip has {1}", asSigned(std::max(first, last)), launch_.workers);
  if (number_ < first || number_ > last || number_ % launch_.chip.workerColumns < first % launch_.chip.workerColumns ||
      number_ % launch_.chip.workerColumns > last % launch_.chip.workerColumns)
    return fail(site, "is outside its group, from worker {0} to {1}", first, last);
  if (!checkCounters(site, counter))
    return false;
  if (!queue.producer.isOpen)
    return fail(site, "uses FIFO {0} while the reader thread holds no page of it", fifo.number);
  if (from != queue.sent || to <= from || to > fifo.pageBytes)
    return fail(site, "sends bytes {0} to {1} of a page of FIFO {2}, which has {3} and has sent {4}", asSigned(from),
                asSigned(to), fifo.number, fifo.pageBytes, queue.sent);

  uint32_t page = queue.producer.passed;
  std::vector<SharedPage> &shared = trace_.shared[fifo.number];
  if (!shared.empty() && (shared.back().sender != number_ || shared.back().counter != counter))
    return fail(site, "changes the sender or the counter of FIFO {0}", fifo.number);
  if (from == 0)
    shared.push_back({&site, page, counter, static_cast<uint16_t>(number_), static_cast<uint16_t>(first),
                      static_cast<uint16_t>(last)});
  queue.sent = to == fifo.pageBytes ? 0 : to;
  placed_[fifo.number].use(PlacedTiles::position(page, from), PlacedTiles::position(page, to), launch_.used);
  Strand sending = fifo.noc == 0 ? kSendingStrand : kWriterStrand;
  auto noteForOthers = [&](Counter counter, uint32_t target) {
    forEachInGroup(first, last, launch_.chip, [&](uint32_t worker) {
      if (worker != number_)
        trace_.events[sending].push_back(
            {&site, target, static_cast<uint16_t>(worker), static_cast<uint8_t>(fifo.number), counter});
    });
  };
  note(kReaderStrand, site, fifo.number, kHandedOver);
  note(sending, site, fifo.number, kHandedOver, ++queue.partsSent);
  if (from == 0)
    noteForOthers(kOffered, page + 1);
  if (to != fifo.pageBytes)
    return true;
  noteForOthers(kPushed, 0);
  note(kReaderStrand, site, fifo.number, kOffered);
  return closePage(site, true, kPushed, sending);
}

bool Worker::receive(const Site &site) {
  uint32_t counter = (*this)[site.registers[0]], sender = (*this)[site.registers[1]];
  if (!checkPartner(site, sender))
    return false;
  trace_.shared[site.fifo.number].push_back(
      {&site, queues_[site.fifo.number].producer.passed, counter, static_cast<uint16_t>(sender)});
  return closePage(site, true, kOffered, kReaderStrand);
}

bool Worker::forward(const Site &site) {
  const Fifo &fifo = site.fifo;
  Queue &queue = queues_[fifo.number];
  uint32_t counter = (*this)[site.registers[0]], next = (*this)[site.registers[1]], page = queue.forwarded++;
  if (!checkPartner(site, next) || !checkCounters(site, counter))
    return false;
  if (queue.producer.isOpen || queue.forwarded != queue.producer.passed)
    return fail(site, "must follow each push or receive of FIFO {0}", fifo.number);
  auto group = static_cast<uint16_t>(next);
  std::vector<SharedPage> &forwarded = trace_.forwarded[fifo.number];
  if (page != 0 && (forwarded.back().first != group || forwarded.back().counter != counter))
    return fail(site, "changes the next worker or the counter of FIFO {0}", fifo.number);
  forwarded.push_back({&site, page, counter, static_cast<uint16_t>(number_), group, group});
  placed_[fifo.number].use(PlacedTiles::position(page, 0), PlacedTiles::position(page, fifo.pageBytes), launch_.used);
  note(kWriterStrand, site, fifo.number, kPushed, page + 1);
  for (auto [which, target] : {std::pair(kOffered, page + 1), std::pair(kPushed, 0U)})
    trace_.events[kWriterStrand].push_back({&site, target, group, static_cast<uint8_t>(fifo.number), which});
  note(kWriterStrand, site, fifo.number, kForwarded);
  return true;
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
