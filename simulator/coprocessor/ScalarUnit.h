#pragma once

#include "simulator/coprocessor/Backend.h"

namespace tilewright::simulator::coprocessor {

// The units that keep no state of their own. Each carries out the backend's current instruction.

void executeScalar(Backend &backend);
void executeConfiguration(Backend &backend);
void executeMiscellaneous(Backend &backend);

} // namespace tilewright::simulator::coprocessor
