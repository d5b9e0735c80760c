// SFPLOADMACRO.md: the instructions that a load leaves behind for the vector unit's other four sub-units.

#include "simulator/coprocessor/VectorLanes.h"

#include <utility>

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;

// A sequence has a byte for each sub-unit.
constexpr Field kChoice{0, 0, 3}, kDelay{0, 3, 3}, kUsesMacroRegister{0, 6, 1}, kLoadsIntoVb{0, 7, 1};
enum Choice : uint8_t { kNothing, kReserved, kPlainNop, kPlainStore, kFirstTemplate };
// The options. The last two have a bit for each macro, and for each sub-unit.
constexpr Field kStoreMode{0, 0, 4}, kStoresAsLoaded{0, 4, 4}, kCountsInstructions{0, 8, 4};

} // namespace

/// Loads have a sub-unit of their own, which is given as kSubUnits.
VectorUnit::SubUnit VectorUnit::subUnitOf(Opcode opcode) {
  switch (opcode) {
  case SFPLOAD:
  case SFPLOADI:
  case SFPLOADMACRO:
  case SFPNOP:
    return kSubUnits;
  case SFPADD:
  case SFPADDI:
  case SFPLUT:
  case SFPLUTFP32:
  case SFPMAD:
  case SFPMUL:
  case SFPMULI:
    return kMultiplyAdd;
  case SFPSHFT2:
  case SFP_STOCH_RND:
    return kRound;
  case SFPSTORE:
    return kStore;
  default:
    return opcode >= SFPLOAD && opcode <= SFPLUTFP32 ? kSimple : kSubUnits;
  }
}

void VectorUnit::configureMacros(uint32_t value) {
  if (vd_ < 8) {
    (vd_ < 4 ? templates_ : sequences_)[vd_ % 4] = value;
  } else if (vd_ == 8) {
    const uint32_t results[] = {value, macroOptions_ | value, macroOptions_ & value, macroOptions_ ^ value};
    macroOptions_ = results[mode_ >> 1 & 3];
  }
}

void VectorUnit::schedule(uint32_t address) {
  uint32_t macro = field<SFPLOADMACRO, "vd">(word_) / 4;
  macroThread_ = backend_.thread;
  for (SubUnit unit : {kSimple, kMultiplyAdd, kRound, kStore}) {
    uint32_t bits = sequences_[macro] >> 8 * unit, choice = kChoice.extract(bits), delay = kDelay.extract(bits);
    std::erase_if(scheduled_, [&](const Scheduled &each) { return each.unit == unit && each.delay == delay; });
    if (choice == kNothing)
      continue;
    uint32_t word = choice >= kFirstTemplate ? templates_[choice - kFirstTemplate]
                                             : static_cast<uint32_t>(choice == kPlainStore ? SFPSTORE : SFPNOP) << 24;
    bool fits = subUnitOf(wormhole::opcodeOf(word)) == unit;
    if (choice == kReserved || (unit == kStore && !fits))
      return backend_.undefined("schedules what its sub-unit cannot take");

    Operation operation = decode(fits ? word : wormhole::encode(SFPNOP));
    uint32_t result = kUsesMacroRegister.extract(bits) ? kMacroRegister : vd_;
    if (unit != kStore) {
      (kLoadsIntoVb.extract(bits) ? operation.vb : operation.vc) = vd_;
      operation.vd = result;
    } else {
      if (result == kMacroRegister || !kLoadsIntoVb.extract(bits))
        operation.vd = result;
      operation.mode = kStoresAsLoaded.extract(macroOptions_) >> macro & 1 ? mode_ : kStoreMode.extract(macroOptions_);
      operation.address = address;
    }
    scheduled_.push_back({operation, unit, delay, (kCountsInstructions.extract(macroOptions_) >> unit & 1) != 0});
  }
}

/// Runs what is due in a cycle, and holds back the results. Returns a bit for each sub-unit that this occupies.
uint32_t VectorUnit::startCycle(bool issues) {
  bool counts = issues || std::ranges::none_of(scheduled_, &Scheduled::countsInstructions);
  Unfinished unfinished = current_;
  uint32_t busy = 0;
  previous_ = {};
  runsScheduled_ = true;
  for (const Scheduled &each : scheduled_) {
    if (each.delay)
      continue;
    busy |= 1 << each.unit;
    size_t earlier = lateWrites_.size();
    Opcode opcode = wormhole::opcodeOf(each.operation.word);
    take(each.operation);
    issue(opcode);
    // write() has noted the old values, which now change places with the new.
    for (size_t index = lateWrites_.size(); index-- > earlier;) {
      LateWrite &late = lateWrites_[index];
      std::swap(late.values, registers_[late.index]);
      late.cycles = each.unit == kMultiplyAdd || opcode == SFPSWAP ? 2 : 1;
    }
  }
  runsScheduled_ = false;
  current_ = unfinished;
  std::erase_if(scheduled_, [](const Scheduled &each) { return each.delay == 0; });
  for (Scheduled &each : scheduled_)
    each.delay -= counts;
  return busy;
}

void VectorUnit::endCycle() {
  previous_ = {};
  for (LateWrite &late : lateWrites_)
    if (--late.cycles == 0)
      write(late.index, late.values, late.lanes);
  std::erase_if(lateWrites_, [](const LateWrite &late) { return late.cycles == 0; });
  ++macroTime_;
  if (scheduled_.empty() && lateWrites_.empty())
    macroThread_ = nullptr;
}

/// The cycles before `time`, in which no instruction is issued.
void VectorUnit::runScheduledUntil(Time time) {
  auto canMove = [this] {
    return !lateWrites_.empty() || std::ranges::none_of(scheduled_, &Scheduled::countsInstructions) ||
           std::ranges::count(scheduled_, 0U, &Scheduled::delay);
  };
  while (macroThread_ && macroTime_ < time && canMove()) {
    startCycle(false);
    endCycle();
  }
  Time &idleAt = backend_.thread->units[kVector].idleAt;
  idleAt = std::max(idleAt, macroTime_);
}

} // namespace tilewright::simulator::coprocessor
