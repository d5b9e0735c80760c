#include "simulator/L1Arbiter.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tilewright::simulator {
namespace {

constexpr Time kNoEnd = ~Time{0};

/// The ports of each client, of which it uses the first ones.
constexpr std::array<std::array<uint8_t, 4>, L1Arbiter::kClientCount> kPortsOfClients{
    {{0, 9, 10, 11}, {1, 9, 10, 11}, {8}, {1}, {2}, {3}, {2}, {3}, {6, 7}, {14, 15}, {4, 5}, {12, 13}}};

/// By client, and by how many ports it uses.
constexpr auto kPortMasks = [] {
  std::array<std::array<uint16_t, 5>, L1Arbiter::kClientCount> masks{};
  for (size_t client = 0; client < masks.size(); ++client)
    for (size_t count = 1; count < masks[client].size(); ++count)
      masks[client][count] = masks[client][count - 1] | 1U << kPortsOfClients[client][count - 1];
  return masks;
}();

} // namespace

Time L1Arbiter::admit(Access access, Time now) {
  if (access.bytes == 0)
    return 0;
  state_.run(now, state_.active);
  state_.time = now;
  access.start = std::max(access.start, now);

  Run run{access.start, (access.bytes + kUnitBytes - 1) / kUnitBytes, bankOf(access.address),
          static_cast<uint8_t>(access.ports), static_cast<uint8_t>(access.cyclesPerUnit)};
  Stream &stream = state_.streams[access.client];
  if (Run &last = stream.current.units ? stream.next : stream.current; last.units)
    last.units += run.units; // A client that is so far behind has no gaps between its accesses.
  else
    last = run;
  state_.active |= 1U << access.client;

  // A client's accesses end in order, whatever has come between their predictions.
  Time endAlone = access.start + access.cyclesAlone(), &end = promisedEnds_[access.client];
  end = std::max({end, endAlone, predictEnd(access)});
  return end - endAlone;
}

Time L1Arbiter::predictEnd(const Access &access) const {
  uint32_t bit = 1U << access.client;
  if (state_.active == bit && !state_.streams[access.client].next.units && !state_.modifying)
    return access.start + access.cyclesAlone();
  State future = state_;
  future.run(kNoEnd, bit);
  return future.streams[access.client].busyUntil;
}

void L1Arbiter::State::run(Time end, uint32_t awaited) {
  while (time < end && active & awaited) {
    uint32_t ready = 0;
    Time until = end;
    for (uint32_t rest = active; rest; rest &= rest - 1) {
      uint32_t client = std::countr_zero(rest);
      if (Time start = streams[client].current.start; start <= time)
        ready |= 1U << client;
      else
        until = std::min(until, start);
    }
    if (!ready && !modifying) {
      time = until;
    } else if (const Stream &first = streams[std::countr_zero(ready | modifying)];
               !modifying && std::has_single_bit(ready) && !first.wanted && first.current.cyclesPerUnit == 1) {
      runAlone(std::countr_zero(ready), until);
    } else {
      arbitrate(ready);
    }
  }
}

void L1Arbiter::State::runAlone(uint32_t client, Time end) {
  const Run &run = streams[client].current;
  Time cycles = std::min<Time>((run.units + run.width - 1) >> std::countr_zero(run.width), end - time);
  time += cycles;
  pass(client, cycles * run.width, time);
}

/// One cycle.
void L1Arbiter::State::arbitrate(uint32_t ready) {
  uint32_t takenBanks = 0, takenPorts = 0;
  for (uint32_t rest = modifying; rest; rest &= rest - 1) {
    uint32_t client = std::countr_zero(rest);
    if (streams[client].busyUntil <= time) {
      modifying &= ~(1U << client);
    } else {
      takenBanks |= streams[client].heldBank;
      takenPorts |= kPortMasks[client][1];
    }
  }
  ready &= ~modifying;

  bool hasRefused = false;
  uint32_t fromTurn = ready >> turn << turn;
  for (uint32_t order = fromTurn | (ready ^ fromTurn) << kClientCount; order; order &= order - 1) {
    uint32_t client = std::countr_zero(order) % kClientCount;
    Stream &stream = streams[client];
    const Run &run = stream.current;
    if (!stream.wanted)
      stream.wanted = std::rotl(static_cast<uint16_t>((1U << std::min<uint32_t>(run.width, run.units)) - 1), run.bank);
    uint32_t ports = kPortMasks[client][run.width];
    if (uint32_t granted = takenPorts & ports ? 0 : stream.wanted & ~takenBanks) {
      takenBanks |= granted;
      takenPorts |= ports;
      stream.wanted &= ~granted;
      stream.heldBank = granted;
    }
    if (!stream.wanted) {
      modifying |= uint32_t{run.cyclesPerUnit > 1} << client;
      pass(client, run.width, time + run.cyclesPerUnit);
    } else if (!std::exchange(hasRefused, true)) {
      turn = client;
    }
  }
  ++time;
}

/// The client has had up to so many units, and is done with them at `end`.
[[gnu::always_inline]] inline void L1Arbiter::State::pass(uint32_t client, uint32_t units, Time end) {
  Stream &stream = streams[client];
  stream.busyUntil = end;
  if (units < stream.current.units) {
    stream.current.units -= units;
    stream.current.bank = (stream.current.bank + units) % kBanks;
    return;
  }
  stream.current = std::exchange(stream.next, {});
  if (!stream.current.units)
    active &= ~(1U << client);
}

} // namespace tilewright::simulator
