#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tilewright {

/// What a simulator counts for each worker: cycles for which a unit or a core was at work, and then bytes.
enum class Activity : uint8_t { Matrix, Vector, Unpack, Pack, CoreB, CoreNc, NocIn, NocOut, Dram };
inline constexpr std::size_t kActivities = static_cast<std::size_t>(Activity::Dram) + 1;

/// A worker's running totals at a moment when its core B read the wall clock.
struct UnitSample {
  uint32_t chip = 0;
  uint32_t worker = 0;
  uint64_t time = 0;
  std::array<uint64_t, kActivities> totals{};

  uint64_t &operator[](Activity activity) { return totals[static_cast<std::size_t>(activity)]; }
};

} // namespace tilewright
