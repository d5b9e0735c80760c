#pragma once

namespace tilewright {

/// What the cost model charges on a chip. They are fitted to the simulator (docs/scheduler.md, "Prices"), and nothing
/// but speed depends on them.
struct Prices {
#define TILEWRIGHT_PRICE(name) double name = 0;
#include "tilewright/target/Prices.def"
#undef TILEWRIGHT_PRICE
};

} // namespace tilewright
