#pragma once

#include "simulator/coprocessor/Backend.h"

namespace tilewright::simulator::coprocessor {

/// Both unpackers, which share their ports to L1.
class Unpackers {
public:
  explicit Unpackers(Backend &backend) : backend_(backend) {}

  /// The bank that must be empty before this UNPACR or UNPACR_NOP can start, or null.
  const Source::Bank *awaitedBank(uint32_t word);
  /// When the unpacker can take it.
  Time acceptsAt(uint32_t word) const { return lastStart_[field<Opcode::UNPACR, "unpacker">(word)]; }
  /// Carries out the backend's current instruction.
  void execute();

private:
  void executeNop(uint32_t index);
  /// Returns when the work is done.
  Time schedule(L1Arbiter::Access access);

  Backend &backend_;
  std::array<Time, wormhole::kUnpackers> lastStart_{}, freeAt_{};
  Time portsFreeAt_ = 0;
};

} // namespace tilewright::simulator::coprocessor
