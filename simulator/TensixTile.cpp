#include "simulator/TensixTile.h"

#include "simulator/Fault.h"
#include "tilewright/chip/Disassemble.h"
#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/SoftReset.h"

namespace tilewright::simulator {
namespace {

namespace mmio = wormhole::mmio;
namespace config = wormhole::config;
using wormhole::kTensixThreads;
using wormhole::Opcode;

constexpr uint32_t kCoreB = 0, kCoreT0 = 1, kCoreNc = 4;

bool hasThread(const Core &core) { return core.index() - kCoreT0 < kTensixThreads; }
/// B counts as thread 0.
uint32_t threadOf(const Core &core) { return hasThread(core) ? core.index() - kCoreT0 : 0; }

/// The index of `address` among `count` words, or nothing.
std::optional<uint32_t> wordIn(uint32_t address, uint32_t base, uint32_t count) {
  return address - base < 4 * count ? std::optional((address - base) / 4) : std::nullopt;
}

/// B sees the scalar registers of all threads, one after the other.
std::optional<uint32_t> scalarRegister(const Core &core, uint32_t address) {
  return wordIn(address, mmio::kTensixRegisters, wormhole::kScalarRegisters * (hasThread(core) ? 1 : kTensixThreads));
}

bool isConfigOrScalar(const Access &store) {
  return store.address >= mmio::kConfig ||
         (store.address >= mmio::kTensixRegisters && store.address < mmio::kPushInstruction);
}

[[noreturn]] void failUnmapped(uint32_t address) { fail("nothing is modelled at {:#x} for this core", address); }

} // namespace

TensixTile::TensixTile(const Surroundings &surroundings, Coordinate onNoc0)
    : Tile(surroundings, onNoc0, wormhole::kL1Bytes, wormhole::kCores) {
  if (startsWithGarbage())
    fillWithGarbage(l1().bytes());
  for (uint32_t thread = 0; thread < kTensixThreads; ++thread)
    pushers_[thread] = cores()[kCoreT0 + thread].get();
}

void TensixTile::setSoftReset(uint32_t value) {
  namespace reset = wormhole::reset;
  uint32_t units = value & ~wormhole::kResetAllCores, entering = value & ~softReset();
  if (units & ~(reset::kSrcA | reset::kSrcB) && value != (reset::kAllUnits | wormhole::kResetAllCores))
    fail("soft reset {:#x} is not modelled: only the cores, SrcA and SrcB, or everything, can be reset", value);
  if (!coprocessor_ && ~value & wormhole::kResetAllCores) {
    uint64_t seed = startsWithGarbage() ? wormhole::noc::packCoordinate(translated()) : 0;
    Listener &listener = *this;
    coprocessor_ = std::make_unique<Coprocessor>(absl::MakeSpan(l1().data(), l1().size()), listener,
                                                 Coprocessor::Options{.garbageSeed = seed,
                                                                      .checkRules = events().keepsTime(),
                                                                      .keepsTime = events().keepsTime()});
  }
  for (uint32_t writer = 0; writer < kMailboxUsers; ++writer)
    if (value >> wormhole::kCores[writer].resetBit & 1)
      mailboxes_[writer] = {};
  if (units)
    isBeingDrained_ = units != reset::kAllUnits;
  if (coprocessor_) {
    coprocessor_->softReset(entering | units, events().now());
    reschedule();
  }
  Tile::setSoftReset(value);
}

uint32_t TensixTile::resetPc(const Core &core) {
  auto read = [this](wormhole::Field field) { return field.extract(coprocessor_->readConfig(field.word)); };
  if (core.index() == kCoreNc && read(config::kNcResetPcEnable))
    return read(config::kNcResetPc);
  if (hasThread(core) && read(config::kThreadResetPcEnable) >> threadOf(core) & 1)
    return read(config::threadResetPc(threadOf(core)));
  return core.facts().resetPc;
}

std::string TensixTile::describeWord(uint32_t address) {
  if (std::optional<uint32_t> index = wordIn(address, mmio::kSemaphores, wormhole::kSemaphoreCount))
    return fmt::format("semaphore {} (holds {})", *index, coprocessor_->readSemaphore(*index));
  if (Mover::hasRegister(address))
    return "the mover";
  if (const uint32_t *word = registers_.find(address))
    return fmt::format("register {:#x} (holds {:#x})", address, *word);
  return address >= mmio::kMailboxes ? "a mailbox" : Tile::describeWord(address);
}

void TensixTile::moveSamplesTo(std::vector<UnitSample> &samples) {
  if (samples_)
    samples.insert(samples.end(), samples_->begin(), samples_->end());
  samples_.emplace();
}

void TensixTile::takeSample(Time time) {
  const Coprocessor::Statistics &units = coprocessor_->statistics();
  uint32_t worker = (translated().y - wormhole::kFirstWorker.y) * wormhole::kWorkerColumns + translated().x -
                    wormhole::kFirstWorker.x;
  samples_->push_back({.worker = worker,
                       .time = time,
                       .totals = {units.matrixCycles, units.vectorCycles, units.unpackCycles, units.packCycles,
                                  cores()[kCoreB]->cyclesAwake(time), cores()[kCoreNc]->cyclesAwake(time), moved().in,
                                  moved().out, moved().dram}});
}

std::optional<Tile::Loaded> TensixTile::load(Core &core, uint32_t address) {
  if (address == mmio::kWallClockLow && samples_ && core.index() == kCoreB)
    takeSample(core.time());
  if (Mover::hasRegister(address))
    return Loaded{mover_.load(core, address), timing::kRegisterLoad, true};
  if (const uint32_t *word = registers_.find(address))
    return Loaded{*word, timing::kRegisterLoad, true};
  if (address < mmio::kMopConfig)
    return Tile::load(core, address);
  if (core.index() == kCoreNc)
    failUnmapped(address);
  if (hasThread(core)) {
    if (address == mmio::kThreadIdle || address == mmio::kMopIdle)
      return waitForIdle(core, address);
    if (std::optional<uint32_t> index = wordIn(address, mmio::kSemaphores, wormhole::kSemaphoreCount)) {
      // A loop that waited for the queue in every round would never be seen to poll.
      const Access &last = core.log().before(1);
      if ((last.address != address || last.isStore) && !core.synchronise())
        return std::nullopt;
      return Loaded{coprocessor_->readSemaphore(*index), timing::kSynchronisingLoad, true};
    }
  }
  if (address >= mmio::kConfig && address - mmio::kConfig < mmio::kConfigBytes)
    return Loaded{coprocessor_->readConfig((address - mmio::kConfig) / 4), timing::kConfigLoad, false};
  if (std::optional<uint32_t> index = scalarRegister(core, address))
    return Loaded{coprocessor_->readRegister(threadOf(core) + *index / wormhole::kScalarRegisters,
                                             *index % wormhole::kScalarRegisters),
                  timing::kConfigLoad, false};
  return readMailbox(core, address);
}

bool TensixTile::store(Core &core, uint32_t address, uint32_t value) {
  if (address == mmio::kPushInstruction && hasThread(core))
    return push(core, core.index() - kCoreT0, value);
  if (Mover::hasRegister(address))
    return mover_.store(core, address, value);
  if (registers_.find(address))
    return core.synchronise() && storeRegister(address, value);
  if (address < mmio::kMopConfig)
    return Tile::store(core, address, value);
  if (core.index() == kCoreNc)
    fail("NC cannot reach the coprocessor, its configuration or the mailboxes, as at {:#x}", address);
  if (uint32_t thread = (address - mmio::kPushInstruction) / mmio::kThreadStride;
      core.index() == kCoreB && thread < kTensixThreads)
    return push(core, thread, value);
  if (hasThread(core)) {
    if (address == mmio::kThreadIdle || address == mmio::kMopIdle)
      return true;
    if (std::optional<uint32_t> index = wordIn(address, mmio::kMopConfig, wormhole::kMopConfigWords)) {
      coprocessor_->writeMopConfig(threadOf(core), *index, value, core.pc(), core.time());
      reschedule();
      return true;
    }
    if (std::optional<uint32_t> index = wordIn(address, mmio::kSemaphores, wormhole::kSemaphoreCount)) {
      if (!core.synchronise())
        return false;
      coprocessor_->advance(events().now());
      coprocessor_->writeSemaphore(*index, value);
      reschedule();
      return true;
    }
  }
  if (address >= mmio::kConfig && address - mmio::kConfig < mmio::kConfigBytes)
    return storeToConfig(core, (address - mmio::kConfig) / 4, value);
  if (std::optional<uint32_t> index = scalarRegister(core, address)) {
    coprocessor_->writeRegister(threadOf(core) + *index / wormhole::kScalarRegisters,
                                *index % wormhole::kScalarRegisters, value);
    configLanded_[core.index()] = core.time() + timing::kStoreLands;
    return true;
  }
  return writeMailbox(core, address, value);
}

bool TensixTile::push(Core &core, uint32_t thread, uint32_t word) {
  if (events().keepsTime() && core.time() < configLanded_[core.index()])
    checkConfigStores(core, word);
  pushers_[thread] = &core;
  Time taken = coprocessor_->push(thread, word, core.pc(), core.time());
  reschedule();
  if (taken == Coprocessor::kNever) {
    core.block("room in its Tensix thread's queue");
    return false;
  }
  core.stallUntil(taken);
  return true;
}

void TensixTile::checkConfigStores(const Core &core, uint32_t word) {
  switch (wormhole::opcodeOf(word)) {
  case Opcode::STALLWAIT:
    if (hasThread(core) && word & wormhole::until::kConfigStored)
      configLanded_[core.index()] = 0;
    break;
  case Opcode::UNPACR:
  case Opcode::PACR:
  case Opcode::MVMUL:
  case Opcode::WRCFG:
  case Opcode::MOP:
    if (const Access *store = core.log().pendingStore(core.time(), isConfigOrScalar))
      hazard("the Tensix instruction can run before the store to {:#x} takes effect; load that back and use the value, "
             "or STALLWAIT for it",
             store->address);
    break;
  default:
    break;
  }
}

std::optional<Tile::Loaded> TensixTile::waitForIdle(Core &core, uint32_t address) {
  if (core.log().queuedStore(address, core.time(),
                             [](const Access &store) { return store.address == mmio::kPushInstruction; }))
    hazard("the load from {:#x} can overtake the push of a Tensix instruction; store to it first", address);
  Time idle =
      address == mmio::kThreadIdle ? coprocessor_->idleTime(threadOf(core)) : coprocessor_->mopIdleTime(threadOf(core));
  reschedule();
  if (idle == Coprocessor::kNever) {
    core.block("its Tensix thread to finish");
    return std::nullopt;
  }
  core.stallUntil(idle);
  return Loaded{0, timing::kSynchronisingLoad, false};
}

bool TensixTile::storeToConfig(Core &core, uint32_t word, uint32_t value) {
  if (word == config::kInvalidateInstructionCaches.word)
    if (const Access *store = core.log().pendingStore(
            core.time(), [](const Access &store) { return store.address < wormhole::kL1Bytes; }))
      hazard("the instruction caches can refill before the store to {:#x} takes effect; load it back and use the value "
             "first",
             store->address);
  coprocessor_->writeConfig(threadOf(core), word, value, core.pc(), core.time());
  configLanded_[core.index()] = core.time() + timing::kStoreLands;
  reschedule();
  return true;
}

std::optional<Tile::Loaded> TensixTile::readMailbox(Core &core, uint32_t address) {
  uint32_t writer = (address - mmio::kMailboxes) / mmio::kMailboxStride;
  if (writer >= kMailboxUsers)
    failUnmapped(address);
  if (!core.synchronise())
    return std::nullopt;
  std::vector<uint32_t> &mailbox = mailboxes_[writer][core.index()];
  if (bool onlyAsks = address & 4; onlyAsks)
    return Loaded{!mailbox.empty(), timing::kSynchronisingLoad, true};
  if (mailbox.empty()) {
    core.block("a word in a mailbox");
    return std::nullopt;
  }
  uint32_t value = mailbox.front();
  mailbox.erase(mailbox.begin());
  cores()[writer]->unblock();
  return Loaded{value, timing::kSynchronisingLoad, false};
}

bool TensixTile::writeMailbox(Core &core, uint32_t address, uint32_t value) {
  uint32_t reader = (address - mmio::kMailboxes) / mmio::kMailboxStride;
  if (reader >= kMailboxUsers)
    failUnmapped(address);
  if (!core.synchronise())
    return false;
  size_t waiting = 0;
  for (const std::vector<uint32_t> &mailbox : mailboxes_[core.index()])
    waiting += mailbox.size();
  if (waiting == mmio::kMailboxCapacity) {
    core.block("room in its mailboxes");
    return false;
  }
  mailboxes_[core.index()][reader].push_back(value);
  cores()[reader]->unblock();
  cores()[reader]->notice(mmio::kMailboxes + core.index() * mmio::kMailboxStride, mmio::kMailboxStride);
  return true;
}

void TensixTile::reschedule() {
  if (!events().keepsTime())
    return;
  Time next = coprocessor_->nextEvent();
  if (next == Coprocessor::kNever || (isScheduled() && due() <= std::max(next, events().now())))
    return;
  events().cancel(*this);
  events().schedule(*this, next);
}

void TensixTile::fire() {
  if (Time delay = events().jitter(timing::kL1Load))
    return events().schedule(*this, events().now() + delay);
  coprocessor_->advance(events().now());
  reschedule();
}

void TensixTile::threadProgressed(uint32_t thread) {
  cores()[kCoreT0 + thread]->unblock();
  cores()[kCoreB]->unblock();
}

void TensixTile::semaphoreChanged(uint32_t semaphore) { changed(mmio::kSemaphores + 4 * semaphore, 4); }

void TensixTile::touchesL1(uint32_t thread, uint32_t pc, uint32_t address, uint32_t bytes, bool writes) {
  if (!events().keepsTime())
    return;
  try {
    if (writes)
      l1().checkWrite("the Tensix instruction", address, bytes);
    else
      l1().checkRead("the Tensix instruction", address, bytes);
  } catch (Fault &fault) {
    fault.locate(pushers_[thread]->place(pc));
    throw;
  }
}

void TensixTile::wroteL1(uint32_t address, uint32_t bytes) { changed(address, bytes); }

void TensixTile::invalidateInstructionCaches(uint32_t mask) {
  for (const std::unique_ptr<Core> &core : cores())
    if (mask >> core->index() & 1)
      core->invalidateInstructionCache();
}

bool TensixTile::storeRegister(uint32_t address, uint32_t value) {
  if (!registers_.write(address, value))
    return false;
  changed(address, 4);
  return true;
}

bool TensixTile::tolerates(const char *rule, uint32_t thread, uint32_t pc, uint32_t word) {
  if (!toleratedHazards)
    return false;
  if (HazardCount &entry = (*toleratedHazards)[rule]; entry.count++ == 0)
    entry.first =
        fmt::format("{}: {} {}", pushers_[thread]->place(pc), word ? wormhole::disassemble(word) : "a store", rule);
  return true;
}

void TensixTile::brokenRule(uint32_t thread, uint32_t pc, std::string rule) {
  if (!isBeingDrained_)
    throw Fault{pushers_[thread]->place(pc) + ": " + rule, true};
}

} // namespace tilewright::simulator
