#pragma once

// What describes an architecture. Each has a file of its own in this folder.

#include "tilewright/target/Target.h"

#include <vector>

namespace tilewright {

struct Description {
  std::string_view name;
  Chip (*chipWith)(int64_t workerRows);
  /// The machines that are sold with it. The first has one chip.
  std::vector<Target> (*products)();
};

extern const Description kWormholeDescription;
extern const Prices kWormholePrices;
const InstructionSet &wormholeInstructions();

const Description &descriptionOf(Architecture architecture);

} // namespace tilewright
