#pragma once

#include "tools/tt-exec/Options.h"

namespace tilewright::exec {

/// Prints the devices that can be named, and what is wrong with any that cannot be used.
void listDevices();

/// Checks one chip's dispatcher, DRAM, workers and fault reports, and prints each step as it passes.
absl::Status runSelfTest(const Options &options);

} // namespace tilewright::exec
