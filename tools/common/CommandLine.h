#pragma once

// The same manners for all tools that use LLVM's parser of options.

#include "llvm/Support/CommandLine.h"

namespace tilewright {

/// Exits after help, the version or a usage error. Help and suggestions know only the options of `category`.
void parseCommandLine(int count, char **arguments, llvm::StringRef tool, llvm::StringRef overview,
                      llvm::cl::OptionCategory &category);

/// For a tool whose options MLIR declares and parses later. Exits after `help` or the version, and hides the options
/// that LLVM has declared so far, so that `--help-hidden` lists only MLIR's and the passes.
void prepareCommandLine(int count, char **arguments, llvm::StringRef tool, llvm::StringRef help);

} // namespace tilewright
