#pragma once

#include "simulator/Timing.h"

#include <array>

namespace tilewright::simulator {

/// Decides, cycle by cycle, who gets the banks and access ports of a worker's L1 (TensixTile/L1.md). It moves no data.
///
/// Consecutive units of 16 bytes lie in consecutive banks. A client asks for as many units at once as it has ports, and
/// goes on when it has had them all. Clients that want the same bank or port take turns.
class L1Arbiter {
public:
  enum Client : uint8_t {
    kUnpacker0,
    kUnpacker1,
    kPacker0,
    kMoverRead = kPacker0 + 4,
    kMoverWrite,
    kNoc0Read,
    kNoc1Read,
    kNoc0Write,
    kNoc1Write,
    kClientCount
  };
  static constexpr uint32_t kUnitBytes = 16, kBanks = 16;

  static uint8_t bankOf(uint32_t address) { return address / kUnitBytes % kBanks; }

  struct Access {
    uint32_t client = kUnpacker0;
    Time start = 0;
    uint32_t address = 0, bytes = 0;
    /// How many of its ports the client uses: 1, 2 or 4.
    uint32_t ports = 1;
    /// More than one, and then on one port, if each unit is read, changed and written back.
    Time cyclesPerUnit = 1;

    Time cyclesAlone() const { return (bytes + ports * kUnitBytes - 1) / (ports * kUnitBytes) * cyclesPerUnit; }
  };

  /// Queues an access behind its client's others, and returns how much later it ends than with L1 to itself.
  /// Accesses that come afterwards can still hold it up, and that delays the client's next one.
  /// `now` never decreases; a start in the past means now.
  Time admit(Access access, Time now);

private:
  /// What is left of an access.
  struct Run {
    Time start = 0;
    uint32_t units = 0;
    uint8_t bank = 0, width = 1, cyclesPerUnit = 1;
  };

  struct Stream {
    Run current, next;
    /// The banks of the units that it has asked for and not had yet.
    uint16_t wanted = 0;
    /// It has its ports, and while it modifies a unit also this bank, until `busyUntil`.
    uint16_t heldBank = 0;
    Time busyUntil = 0;
  };

  struct State {
    /// Runs until `end`, or until the streams of `awaited`, a mask, have nothing left.
    void run(Time end, uint32_t awaited);
    void runAlone(uint32_t client, Time end);
    void arbitrate(uint32_t ready);
    void pass(uint32_t client, uint32_t units, Time end);

    Time time = 0;
    /// A bit for each client that has units left, and for each that may be in the middle of modifying one.
    uint32_t active = 0, modifying = 0;
    /// Who is asked first.
    uint32_t turn = 0;
    std::array<Stream, kClientCount> streams{};
  };

  /// When the client's last access would end if no other came.
  Time predictEnd(const Access &access) const;

  State state_;
  std::array<Time, kClientCount> promisedEnds_{};
};

} // namespace tilewright::simulator
