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

private:
  const Chip &chip_;
  /// From an operand, the work's sharding, the source, and the bits of the order and route, to the two loads.
  std::map<std::tuple<const Operand *, std::optional<Sharding>, Placement, unsigned>, std::pair<double, double>> seen_;
};

} // namespace tilewright::sched
