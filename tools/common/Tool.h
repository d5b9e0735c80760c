#pragma once

// What every tool has in common.

#include <string>
#include <string_view>

namespace tilewright {

/// The answer to --version.
std::string versionOf(std::string_view tool);

/// The tools that need LLVM. A package holds them as one program, so none may have options at namespace scope.
int accuracyMain(int count, char **arguments);
int compileMain(int count, char **arguments);
int lspServerMain(int count, char **arguments);
int objdumpMain(int count, char **arguments);
int optMain(int count, char **arguments);

} // namespace tilewright
