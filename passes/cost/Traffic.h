#pragma once

#include "passes/cost/Routes.h"

namespace tilewright::sched {

/// Follows a few tiles of each reader over the links, and so sees both neighbours that help and holders that all ask at
/// once. It remembers what it has seen.
class Traffic {
public:
  explicit Traffic(const Chip &chip) : chip_(chip) {}

  /// Sets the loads of each operand that is not in place.
  void sample(Step &step, const Routes &routes);

  /// A tile of an operand's source that a worker reads in one of the turns that are looked at.
  struct Read {
    std::array<int32_t, 3> tile;
    uint16_t reader, moment;
  };
  struct Sample {
    std::vector<Read> reads;
    int64_t turns = 0;
    /// The two loads, by where the source lies, and whether both NoCs serve it.
    std::map<std::pair<Placement, bool>, std::pair<double, double>> loads;
  };

private:
  const Chip &chip_;
  /// By the operand, the work's sharding, and the bits of the order and route.
  std::map<std::tuple<const Operand *, std::optional<Sharding>, unsigned>, Sample> samples_;
};

} // namespace tilewright::sched
