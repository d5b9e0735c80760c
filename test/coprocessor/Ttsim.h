#pragma once

#include "test/coprocessor/Program.h"

#include <optional>
#include <string>

namespace tilewright::test {

/// What the vendor's simulator makes of a program's data. Nothing if it refuses the program; it says why on stderr.
std::optional<Words> runOnTtsim(const std::string &library, const Program &program);

} // namespace tilewright::test
