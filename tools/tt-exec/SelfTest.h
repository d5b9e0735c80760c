#pragma once

#include "tools/tt-exec/Options.h"

namespace tilewright::exec {

/// Prints the devices that can be named, and what is wrong with any that cannot be used.
void listDevices();

/// Goes from reading a register to an exchange between two chips, prints each step as it passes, and stops at the first
/// that fails. Either way it writes a report.
absl::Status runSelfTest(const Options &options);

} // namespace tilewright::exec
