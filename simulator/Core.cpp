#include "simulator/Core.h"

#include "simulator/Encode.h"
#include "simulator/Fault.h"
#include "simulator/Tile.h"
#include "tilewright/chip/Instructions.h"

#include <bit>
#include <utility>

namespace tilewright::simulator {
namespace {

namespace mmio = wormhole::mmio;
using enum rv32::Major;
using rv32::kAlternate;
using rv32::kMultiplyOrDivide;

/// How far a core runs ahead before the others get their turn.
constexpr Time kQuantum = 1000;
constexpr uint32_t kLineBytes = 16;
constexpr size_t kHostLineBytes = 64;
constexpr uint64_t kEmptyEntry = ~uint64_t{0};

/// Every worker has its own code and data, so the host's caches seldom hold them from one turn to the next.
void prefetch(const void *start, size_t bytes = 4 * kHostLineBytes) {
#pragma unroll
  for (size_t offset = 0; offset < bytes; offset += kHostLineBytes)
    __builtin_prefetch(static_cast<const char *>(start) + offset);
}

int32_t asSigned(uint32_t value) { return static_cast<int32_t>(value); }
uint32_t immediateI(uint32_t word) { return asSigned(word) >> 20; }
uint32_t immediateS(uint32_t word) { return (immediateI(word) & ~31U) | (word >> 7 & 31); }
uint32_t immediateB(uint32_t word) { return (immediateS(word) & ~0x801U) | (word << 4 & 0x800); }
uint32_t immediateJ(uint32_t word) { return (immediateI(word) & 0xFFF007FE) | (word & 0xFF000) | (word >> 9 & 0x800); }

uint64_t cacheEntry(uint32_t address, uint32_t word) { return uint64_t{address} << 32 | word; }

[[noreturn]] void failIllegal(uint32_t word) {
  fail("{:#010x} is not an RV32IM instruction that the core can execute", word);
}

[[gnu::always_inline]] inline uint32_t compute(uint32_t function, bool alternate, uint32_t left, uint32_t right) {
  switch (function & 7) {
  case 0:
    return alternate ? left - right : left + right;
  case 1:
    return left << (right & 31);
  case 2:
    return asSigned(left) < asSigned(right);
  case 3:
    return left < right;
  case 4:
    return left ^ right;
  case 5:
    return alternate ? asSigned(left) >> (right & 31) : left >> (right & 31);
  case 6:
    return left | right;
  default:
    return left & right;
  }
}

uint32_t multiply(uint32_t function, uint32_t left, uint32_t right) {
  if (function == 0)
    return left * right;
  uint64_t wideLeft = function == 3 ? int64_t{left} : asSigned(left);
  uint64_t wideRight = function == 1 ? asSigned(right) : int64_t{right};
  return wideLeft * wideRight >> 32;
}

bool isTaken(uint32_t function, uint32_t left, uint32_t right) {
  bool holds = function < 4 ? left == right : function < 6 ? asSigned(left) < asSigned(right) : left < right;
  return holds != (function & 1);
}

/// Replaces `bytes` bytes of a word, at `address` within it.
uint32_t merge(uint32_t word, uint32_t address, uint32_t bytes, uint32_t value) {
  if (bytes == 4)
    return value;
  uint32_t mask = ((1U << bytes * 8) - 1) << address % 4 * 8;
  return (word & ~mask) | (value << address % 4 * 8 & mask);
}

} // namespace

Core::Core(Tile &tile, uint32_t index, const wormhole::CoreFacts &facts)
    : tile_(tile), events_(tile.events()), facts_(facts), index_(index) {}

std::string Core::place(uint32_t pc) const { return fmt::format("{} core {} pc {:#x}", tile_.name(), facts_.name, pc); }

std::string Core::describeWait() const {
  if (state_ == State::Blocked)
    return fmt::format("waits for {}", blockedOn_);
  std::string text;
  for (uint32_t address : watched_)
    text += (text.empty() ? "polls " : " and ") + tile_.describeWord(address);
  return text;
}

void Core::start(uint32_t pc) {
  if (privateRam_.empty()) {
    privateRam_.resize(facts_.privateRamBytes);
    if (tile_.startsWithGarbage())
      fillWithGarbage(privateRam_);
  }
  invalidateInstructionCache();
  registers_ = {};
  ready_ = {};
  log_ = {};
  pc_ = pc;
  time_ = 0;
  resume();
}

std::span<uint8_t> Core::instructionRam() {
  instructionRam_.resize(wormhole::kInstructionRamBytes + 4);
  return std::span(instructionRam_).first(wormhole::kInstructionRamBytes);
}

void Core::holdInReset() {
  events_.cancel(*this);
  state_ = State::InReset;
}

void Core::invalidateInstructionCache() {
  instructionCache_.resize(facts_.instructionCacheBytes / 4);
  std::ranges::fill(instructionCache_, kEmptyEntry);
}

void Core::resume() {
  // One that only waits for the queue to reach its time must then be on time.
  if (std::exchange(state_, State::Running) != State::Running)
    if (Time delay = events_.jitter(timing::kL1Load))
      time_ = std::max(time_, events_.now()) + delay;
  events_.schedule(*this, time_);
  if (!events_.keepsTime()) {
    constexpr uint32_t kStackPointer = 2;
    prefetch(tile_.l1().data() + pc_ % tile_.l1().size());
    prefetch(privateRam_.data(), 6 * kHostLineBytes);
    prefetch(&privateRam_[registers_[kStackPointer] & (privateRam_.size() - 1)], 2 * kHostLineBytes);
  }
}

void Core::notice(uint32_t address, uint32_t bytes) {
  if (state_ == State::Polling &&
      std::ranges::any_of(watched_, [&](uint32_t word) { return Access{0, word, 4}.overlaps(address, bytes); })) {
    slept_ += std::max(events_.now(), time_) - time_;
    resume();
  }
}

void Core::unblock() {
  if (state_ == State::Blocked)
    resume();
}

bool Core::synchronise() {
  if (time_ <= events_.now() || !events_.keepsTime())
    return true;
  resume();
  return false;
}

void Core::block(const char *reason) {
  state_ = State::Blocked;
  blockedOn_ = reason;
}

void Core::fire() {
  time_ = std::max(time_, events_.now());
  // Others have run since the checkpoint, so what was loaded before may have changed.
  acted_ = true;
  try {
    events_.keepsTime() ? run<true>() : run<false>();
  } catch (Fault &fault) {
    fault.locate(place(pc_));
    throw;
  }
}

void Core::refill() {
  const L1 &l1 = tile_.l1();
  if ((pc_ >= l1.size() && !isInInstructionRam(pc_)) || pc_ % 4)
    fail("there is no instruction at this address");
  size_t mask = instructionCache_.size() - 1;
  if (isInInstructionRam(pc_)) {
    instructionCache_[pc_ / 4 & mask] = cacheEntry(pc_, loadWord(&instructionRam_[pc_ - wormhole::kInstructionRam]));
    return;
  }
  if (instructionCache_[pc_ / 4 & mask] >> 32 == pc_)
    fail("the code has changed in L1, but the instruction cache still holds the old; reset the core or invalidate its "
         "cache first");
  uint32_t line = pc_ - pc_ % kLineBytes;
  l1.checkRead("an instruction fetch", line, kLineBytes);
  for (uint32_t address = line; address < line + kLineBytes; address += 4)
    instructionCache_[address / 4 & mask] = cacheEntry(address, loadWord(l1.data() + address));
  if (line != prefetchedLine_)
    time_ += timing::kL1Load;
  prefetchedLine_ = line + kLineBytes;
}

void Core::checkOvertaking(uint32_t address, uint32_t bytes) const {
  if (const Access *store =
          log_.queuedStore(address, time_, [&](const Access &store) { return store.overlaps(address, bytes); }))
    hazard("the {}-byte load from {:#x} can overtake the {}-byte store to {:#x}, which starts at another byte", bytes,
           address, store->bytes, store->address);
}

void Core::checkWordAccess(uint32_t address, uint32_t bytes) const {
  if (bytes != 4)
    fail("{:#x} is not in RAM, and so takes no {}-byte access", address, bytes);
}

template <bool Timed>
[[gnu::always_inline]] inline bool Core::load(uint32_t address, uint32_t bytes, uint32_t &value, Time &arrival) {
  if (address & (bytes - 1))
    fail("the {}-byte load from {:#x} is not aligned", bytes, address);
  if (Timed && (bytes != 4 || time_ < narrowStoresLanded_))
    checkOvertaking(address, bytes);
  const L1 &l1 = tile_.l1();
  if (uint32_t offset = address - mmio::kPrivateRam; offset < facts_.privateRamBytes) {
    value = loadWord(&privateRam_[offset & ~3U]);
    arrival = time_ + timing::kPrivateLoad;
    if (!Timed)
      return true;
  } else if (address < l1.size()) {
    if (Timed && l1.marks()[address / L1::kGranule] & L1::kIncomingMask)
      l1.checkRead("a load", address, bytes);
    value = loadWord(l1.data() + (address & ~3U));
    arrival = std::max(time_, l1StoresDrained_) + timing::kL1Load;
    polled_ = true;
  } else {
    checkWordAccess(address, bytes);
    std::optional<Tile::Loaded> loaded = tile_.load(*this, address);
    if (!loaded)
      return false;
    value = loaded->value;
    arrival = time_ + loaded->latency;
    (loaded->watchable ? polled_ : acted_) = true;
  }
  log_.record({arrival, address, static_cast<uint8_t>(bytes), false});
  return true;
}

template <bool Timed>
[[gnu::always_inline]] inline bool Core::storeToRegister(uint32_t address, uint32_t value) {
  if (!tile_.store(*this, address, value))
    return false;
  acted_ = true;
  if (Timed)
    log_.record({time_, address, 4, true});
  return true;
}

template <bool Timed>
[[gnu::always_inline]] inline bool Core::store(uint32_t address, uint32_t bytes, uint32_t value) {
  if (address & (bytes - 1))
    fail("the {}-byte store to {:#x} is not aligned", bytes, address);
  const L1 &l1 = tile_.l1();
  if (uint32_t offset = address - mmio::kPrivateRam; offset < facts_.privateRamBytes) {
    uint8_t *word = &privateRam_[offset & ~3U];
    uint32_t old = loadWord(word);
    value = merge(old, address, bytes, value);
    storeWord(word, value);
    uint64_t weight = (offset | 3) * 0x9E3779B97F4A7C15;
    privateDigest_ += (uint64_t{value} - old) * (weight ^ weight >> 29);
  } else if (address < l1.size()) {
    uint8_t *word = l1.data() + (address & ~3U);
    L1::Mark mark = l1.marks()[address / L1::kGranule];
    if (mark & L1::kPolled && !synchronise())
      return false;
    if (mark & ~L1::kPolled)
      l1.checkWrite("a store", address, bytes);
    value = merge(loadWord(word), address, bytes, value);
    if (value != loadWord(word)) {
      storeWord(word, value);
      acted_ = true;
      if (mark)
        tile_.changed(address, bytes);
    }
    constexpr Time kFullQueue = timing::kStoreQueueEntries * timing::kL1StoreInterval;
    l1StoresDrained_ = std::max(time_, l1StoresDrained_) + timing::kL1StoreInterval;
    if (l1StoresDrained_ > time_ + kFullQueue)
      time_ = l1StoresDrained_ - kFullQueue;
  } else {
    checkWordAccess(address, bytes);
    return storeToRegister<Timed>(address, value);
  }
  if (!Timed)
    return true;
  if (bytes != 4)
    narrowStoresLanded_ = time_ + timing::kStoreLands;
  log_.record({time_, address, static_cast<uint8_t>(bytes), true});
  return true;
}

uint32_t Core::divide(uint32_t function, uint32_t dividend, uint32_t divisor) {
  bool isSigned = !(function & 1), remainder = function & 2;
  bool overflows = isSigned && dividend == 1U << 31 && divisor == ~0U;
  if (divisor <= 1 || overflows) {
    time_ += timing::kTrivialDivide - 1;
    return divisor == 0 ? (remainder ? dividend : ~0U) : (remainder ? 0 : dividend);
  }
  uint32_t magnitude = isSigned && asSigned(dividend) < 0 ? -dividend : dividend;
  time_ += std::max<Time>(timing::kShortestDivide - 1, std::bit_width(magnitude));
  if (isSigned)
    return remainder ? asSigned(dividend) % asSigned(divisor) : asSigned(dividend) / asSigned(divisor);
  return remainder ? dividend % divisor : dividend / divisor;
}

bool Core::sleepIfPolling() {
  polled_ = false;
  uint32_t accesses = log_.count() - checkpoint_.accesses;
  if (!acted_ && pc_ == checkpoint_.pc && accesses <= AccessLog::kEntries &&
      privateDigest_ == checkpoint_.privateDigest && registers_ == checkpoint_.registers) {
    watched_.clear();
    for (uint32_t age = accesses; age > 0; --age) {
      const Access &access = log_.before(age);
      uint32_t word = access.address & ~3U;
      if (access.isStore || word - mmio::kPrivateRam < facts_.privateRamBytes ||
          std::ranges::find(watched_, word) != watched_.end())
        continue;
      watched_.push_back(word);
      if (word < tile_.l1().size())
        tile_.l1().marks()[word / L1::kGranule] |= L1::kPolled;
    }
    for (uint32_t noc = 0; noc < wormhole::noc::kCount; ++noc)
      tile_.interface(noc).checkSleep(*this, watched_);
    // The round that only showed the loop to be idle must not delay the answer to an early write.
    time_ = checkpoint_.time;
    ready_ = {};
    state_ = State::Polling;
    return true;
  }
  // Doubling the patience finds a loop however many backward branches it has.
  if (acted_ || ++checkpoint_.branches >= checkpoint_.patience) {
    uint32_t patience = acted_ ? 1 : std::min(2 * checkpoint_.patience, AccessLog::kEntries);
    checkpoint_ = {pc_, log_.count(), 0, patience, time_, privateDigest_, registers_};
    acted_ = false;
  }
  return false;
}

template <bool Timed>
void Core::run() {
  const bool inRam = isInInstructionRam(pc_);
  const uint8_t *code = inRam ? instructionRam_.data() : tile_.l1().data();
  const uint32_t codeStart = inRam ? wormhole::kInstructionRam : 0;
  const uint32_t codeBytes = inRam ? wormhole::kInstructionRamBytes : tile_.l1().size();
  const uint64_t *cache = instructionCache_.data();
  const uint32_t cacheMask = instructionCache_.size() - 1;
  const Time horizon = time_ + kQuantum;
  auto operand = [this](uint32_t index) {
    if (Timed)
      time_ = std::max(time_, ready_[index & 31]);
    return registers_[index & 31];
  };

  if (pc_ - codeStart >= codeBytes || pc_ % 4)
    refill();
  for (uint32_t pc = pc_;;) {
    const uint32_t word = loadWord(code + (pc - codeStart));
    if (Timed && cache[pc / 4 & cacheMask] != cacheEntry(pc, word))
      refill();
    const uint32_t function = word >> 12 & 7;
    uint32_t destination = word >> 7 & 31;
    uint32_t result = 0;
    uint32_t next = pc + 4;

    if (wormhole::isTensixInRiscvStream(word)) {
      if (!storeToRegister<Timed>(mmio::kPushInstruction, wormhole::fromRiscvStream(word)))
        return;
      ++time_;
      pc_ = pc = next;
      continue;
    }

    switch (word >> 2 & 31) {
    case Immediate:
      if (function % 4 == 1 && word >> 25 != 0 && (function != 5 || word >> 25 != kAlternate))
        failIllegal(word);
      result = compute(function, function == 5 && word >> 25, operand(word >> 15), immediateI(word));
      break;
    case Register: {
      uint32_t left = operand(word >> 15), right = operand(word >> 20), variant = word >> 25;
      if (variant == 0 || (variant == kAlternate && (function == 0 || function == 5))) {
        result = compute(function, variant, left, right);
      } else if (variant != kMultiplyOrDivide) {
        failIllegal(word);
      } else if (function < 4) {
        result = multiply(function, left, right);
        time_ += timing::kMultiply - 1;
      } else {
        result = divide(function, left, right);
      }
      break;
    }
    case LoadUpper:
      result = word & ~0xFFFU;
      break;
    case AddUpperToPc:
      result = pc + (word & ~0xFFFU);
      break;
    case Load: {
      uint32_t address = operand(word >> 15) + immediateI(word);
      Time arrival = 0;
      if (function == 2) {
        if (!load<Timed>(address, 4, result, arrival))
          return;
      } else {
        if (function & 2)
          failIllegal(word);
        uint32_t bytes = 1 + function % 2, unused = 32 - 8 * bytes;
        if (!load<Timed>(address, bytes, result, arrival))
          return;
        result <<= unused - address % 4 * 8;
        result = function & 4 ? result >> unused : asSigned(result) >> unused;
      }
      if (Timed) {
        ready_[destination] = arrival;
        ready_[0] = 0;
      }
      break;
    }
    case Store: {
      uint32_t address = operand(word >> 15) + immediateS(word), value = operand(word >> 20);
      if (function > 2)
        failIllegal(word);
      if (!(function == 2 ? store<Timed>(address, 4, value) : store<Timed>(address, 1 + function, value)))
        return;
      destination = 0;
      break;
    }
    case Branch: {
      if (function / 2 == 1)
        failIllegal(word);
      bool taken = isTaken(function, operand(word >> 15), operand(word >> 20));
      if (taken)
        next = pc + immediateB(word);
      // Backward branches are predicted to be taken.
      if (Timed && taken != (asSigned(word) < 0))
        time_ += timing::kMisprediction;
      destination = 0;
      break;
    }
    case Jump:
      result = next;
      next = pc + immediateJ(word);
      break;
    case JumpRegister:
      if (function != 0)
        failIllegal(word);
      result = next;
      next = (operand(word >> 15) + immediateI(word)) & ~1U;
      time_ += timing::kMisprediction;
      break;
    case Fence:
      destination = 0;
      break;
    default:
      failIllegal(word);
    }

    registers_[destination] = result;
    registers_[0] = 0;
    ++time_;
    if (next == pc + 4) {
      pc_ = pc = next;
      continue;
    }

    if (next - codeStart >= codeBytes || next % 4) {
      if (next % 4 || (next >= tile_.l1().size() && !isInInstructionRam(next)))
        fail("the jump to {:#x} leads to no instruction", next);
      pc_ = next;
      return resume();
    }
    pc_ = next;
    if (next - pc + kHostLineBytes > 2 * kHostLineBytes)
      prefetch(code + (next - codeStart));
    if (next <= pc) {
      if (next == pc && (word >> 2 & 31) != JumpRegister) {
        state_ = State::Parked;
        return;
      }
      if (polled_ && sleepIfPolling())
        return;
      if (time_ >= horizon)
        return resume();
    }
    pc = next;
  }
}

} // namespace tilewright::simulator
