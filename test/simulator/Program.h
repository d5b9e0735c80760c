#pragma once

#include "simulator/Encode.h"
#include "tilewright/chip/Wormhole.h"

#include <vector>

namespace tilewright::simulator {

namespace mmio = wormhole::mmio;
namespace noc = wormhole::noc;
using wormhole::Coordinate;
using Words = std::vector<uint32_t>;

/// A program stores 1 here when it is done.
inline constexpr uint32_t kDone = 0x1FFF0;

struct NocAddress {
  uint32_t high = 0, low = 0;
};

inline NocAddress in(Coordinate tile, uint64_t address) {
  return {noc::highWord(tile, address), static_cast<uint32_t>(address)};
}

struct NocCommand {
  uint32_t control = 0;
  NocAddress target, answer;
  uint32_t length = 0, data = 0;
  uint32_t noc = 0, slot = 0, transaction = 0;
};

/// Assembles code for one core. The helpers use registers 28 to 31.
class Program {
public:
  static constexpr uint32_t kBase = 28, kValue = 29, kWanted = 30, kRounds = 31;

  const Words &words() const { return words_; }
  uint32_t pc() const { return 4 * words_.size(); }

  Program &add(uint32_t word) {
    words_.push_back(word);
    return *this;
  }
  Program &set(uint32_t reg, uint32_t value) { return add(rv32::lui(reg, value + 0x800)).add(addi(reg, reg, value)); }
  Program &load(uint32_t reg, uint32_t address) {
    return add(rv32::lui(kBase, address + 0x800)).add(rv32::lw(reg, kBase, address));
  }
  Program &save(uint32_t address, uint32_t reg) {
    return add(rv32::lui(kBase, address + 0x800)).add(rv32::store(2, reg, kBase, address));
  }
  Program &store(uint32_t address, uint32_t value) { return set(kValue, value).save(address, kValue); }
  Program &copy(uint32_t to, uint32_t from) { return load(kValue, from).save(to, kValue); }
  Program &readBack(uint32_t address) { return load(kValue, address).add(addi(0, kValue, 0)); }

  Program &waitFor(uint32_t address, uint32_t value) {
    return set(kWanted, value).load(kValue, address).add(rv32::branch(1, kValue, kWanted, -4));
  }
  /// Two cycles a round.
  Program &idle(uint32_t rounds) {
    return repeat(rounds, [] {});
  }
  template <typename Body>
  Program &repeat(uint32_t rounds, Body body) {
    uint32_t head = set(kRounds, rounds).pc();
    body();
    add(addi(kRounds, kRounds, -1));
    return add(rv32::branch(1, kRounds, 0, head - pc()));
  }

  Program &prepare(const NocCommand &command) {
    uint32_t base = noc::base(command.noc, command.slot);
    return store(base + noc::kTargetLow, command.target.low)
        .store(base + noc::kTargetHigh, command.target.high)
        .store(base + noc::kReturnLow, command.answer.low)
        .store(base + noc::kReturnHigh, command.answer.high)
        .store(base + noc::kTag, noc::kTransactionId(command.transaction))
        .store(base + noc::kControl, command.control)
        .store(base + noc::kLength, command.length)
        .store(base + noc::kData, command.data);
  }
  Program &go(const NocCommand &command) { return store(noc::base(command.noc, command.slot) + noc::kGo, 1); }
  Program &goAndWait(const NocCommand &command) {
    return go(command).waitFor(noc::base(command.noc, command.slot) + noc::kGo, 0);
  }
  Program &issue(const NocCommand &command) { return prepare(command).goAndWait(command); }

  Program &park() { return add(rv32::jump(0, 0)); }
  Program &finish() { return store(kDone, 1).park(); }

  static uint32_t addi(uint32_t to, uint32_t from, uint32_t value) {
    return rv32::typeI(rv32::Immediate, 0, to, from, value);
  }

private:
  Words words_;
};

} // namespace tilewright::simulator
