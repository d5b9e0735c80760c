#pragma once

// The binaries of the .mlir files in this folder.

#include <cstddef>
#include <span>

namespace tilewright {

std::span<const std::byte> launchProgram();
std::span<const std::byte> streamProgram();
std::span<const std::byte> vectorProgram();
std::span<const std::byte> matmulProgram();
std::span<const std::byte> exchangeProgram();

} // namespace tilewright
