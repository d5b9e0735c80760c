#pragma once

#include "simulator/coprocessor/Backend.h"

namespace tilewright::simulator::coprocessor {

/// Carries out the backend's current instruction, whose source banks are ready.
void executeMatrix(Backend &backend);

} // namespace tilewright::simulator::coprocessor
