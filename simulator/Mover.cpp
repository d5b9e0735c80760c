#include "simulator/Mover.h"

#include "simulator/Fault.h"
#include "simulator/TensixTile.h"

#include <utility>

namespace tilewright::simulator {
namespace {

namespace mover = wormhole::mover;

/// NC sees T0's base.
uint32_t baseIndexOf(const Core &core) {
  return core.index() == static_cast<uint32_t>(wormhole::Core::NC) ? 1 : core.index();
}

} // namespace

bool Mover::hasRegister(uint32_t address) {
  return (address >= mover::kSource && address <= mover::kStatus) || address == mover::kBase;
}

uint32_t Mover::freeParameterSets() const {
  return mover::kParameterSets - std::ranges::count_if(queue_, &Command::hasParameters);
}

uint32_t Mover::load(const Core &core, uint32_t address) const {
  if (address == mover::kBase)
    return bases_[baseIndexOf(core)];
  if (address != mover::kStatus)
    return 0;
  uint32_t entries = mover::kQueueEntries - queue_.size(), sets = freeParameterSets();
  return (current_.bytes ? mover::kBusy : 0) | (entries == 0 ? mover::kQueueFull : 0) |
         (queue_.empty() ? mover::kQueueEmpty : 0) | (sets == 0 ? mover::kParametersFull : 0) |
         (sets == mover::kParameterSets ? mover::kParametersEmpty : 0) | entries << mover::kFreeEntriesShift;
}

Mover::Command Mover::decode(const Core &core, uint32_t word) const {
  uint32_t opcode = word & 0xFF;
  Command command{.hasParameters = !(word & mover::kCompact), .core = &core, .pc = core.pc()};
  if (opcode == mover::kWait || opcode == mover::kNothing) {
    command.waits = opcode == mover::kWait;
    return command;
  }
  if (opcode != mover::kMove)
    fail("the mover's command {:#x} is not modelled", word);
  auto [source, destination, units, mode] = parameters_;
  if (!command.hasParameters) {
    source = bases_[baseIndexOf(core)] + (word >> 8 & 0xFF);
    destination = word >> 16 & 0xFF;
    units = word >> 24 & 0x3F;
    mode = word >> 30 & 1 ? mover::kCopy : mover::kCopyOutOfL1;
  }
  mode &= 3;
  command.clears = mode == mover::kClear;
  command.source = command.clears ? 0 : source * mover::kUnitBytes;
  command.destination = destination * mover::kUnitBytes;
  command.bytes = (units & 0xFFFF) * mover::kUnitBytes;
  command.toInstructionRam = mode == mover::kCopyOutOfL1;
  if (command.toInstructionRam)
    command.destination -= mover::kInstructionRamBase;
  if (command.toInstructionRam ? uint64_t{command.destination} + command.bytes > wormhole::kInstructionRamBytes
                               : mode != mover::kCopy && mode != mover::kClear)
    fail("outside L1, only the mover's copies to instruction RAM are modelled");
  for (uint32_t start : {command.source, command.destination})
    if (uint64_t{start} + command.bytes > tile_.l1().size())
      fail("the mover's {} bytes at {:#x} lie outside L1", command.bytes, start);
  auto isSource = [&](const Access &store) { return !command.clears && store.overlaps(command.source, command.bytes); };
  if (const Access *store = core.log().pendingStore(core.time(), isSource))
    hazard("the mover can read {:#x} before the store to it takes effect; load it back and use the value first",
           store->address);
  return command;
}

bool Mover::store(Core &core, uint32_t address, uint32_t value) {
  if (!core.synchronise())
    return false;
  if (address == mover::kBase)
    bases_[baseIndexOf(core)] = value;
  else if (address < mover::kCommand)
    parameters_[(address - mover::kSource) / 4] = value;
  if (address != mover::kCommand)
    return true;
  if (queue_.size() == mover::kQueueEntries) {
    core.block("room in the mover's queue");
    return false;
  }
  Command command = decode(core, value);
  if (command.hasParameters && freeParameterSets() == 0)
    fail("the mover already holds {} commands with parameters, and does not wait for room", mover::kParameterSets);
  queue_.push_back(command);
  takeCommands();
  return true;
}

void Mover::takeCommands() {
  for (; !queue_.empty() && !(queue_.front().waits && current_.bytes); queue_.pop_front()) {
    if (queue_.front().bytes) {
      current_ = queue_.front();
      scheduleBurst();
    }
  }
  tile_.changed(mover::kStatus, 4);
}

void Mover::scheduleBurst() {
  // Both its ports also serve a packer. The four packers' cycles are counted as they are given work.
  Time now = tile_.events().now();
  uint64_t packCycles = tile_.coprocessor()->statistics().packCycles;
  uint64_t added = (packCycles - std::exchange(packCyclesSeen_, packCycles)) / wormhole::kPackers;
  packersBusyUntil_ = std::max(packersBusyUntil_, now + std::min(added, timing::kLongestPack));
  const timing::MoverRate &rate = current_.clears ? timing::kMoverClear : timing::kMoverCopy;
  Time burst = now < packersBusyUntil_ ? rate.contended : rate.alone;
  uint32_t bytes = std::min(current_.bytes, timing::kMoverBurstBytes);
  Time cycles = (burst * bytes - 1) / timing::kMoverBurstBytes + 1;
  // The measured rates leave some room for conflicts.
  auto access = [&](uint32_t client, uint32_t address) {
    cycles = std::max(cycles, bytes / mover::kUnitBytes + tile_.waitForL1({client, now, address, bytes}));
  };
  if (!current_.clears)
    access(L1Arbiter::kMoverRead, current_.source);
  if (!current_.toInstructionRam)
    access(L1Arbiter::kMoverWrite, current_.destination);
  tile_.events().schedule(*this, now + cycles + tile_.events().jitter(burst));
}

void Mover::fire() {
  L1 &l1 = tile_.l1();
  uint32_t bytes = std::min(current_.bytes, timing::kMoverBurstBytes);
  try {
    if (!current_.toInstructionRam)
      l1.checkWrite("the mover", current_.destination, bytes);
    if (!current_.clears)
      l1.checkRead("the mover", current_.source, bytes);
  } catch (Fault &fault) {
    fault.locate(current_.core->place(current_.pc));
    throw;
  }
  uint8_t *memory = current_.toInstructionRam ? tile_.cores().back()->instructionRam().data() : l1.data();
  if (current_.clears)
    std::memset(memory + current_.destination, 0, bytes);
  else
    std::memmove(memory + current_.destination, l1.data() + current_.source, bytes);
  if (!current_.toInstructionRam)
    tile_.changed(current_.destination, bytes);
  current_.source += bytes;
  current_.destination += bytes;
  current_.bytes -= bytes;
  if (current_.bytes)
    return scheduleBurst();
  takeCommands();
  for (const std::unique_ptr<Core> &core : tile_.cores())
    core->unblock();
}

} // namespace tilewright::simulator
