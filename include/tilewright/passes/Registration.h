#pragma once

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace tilewright {

/// Adds our dialects, and the upstream ones that they use, to `registry`, and registers every pass by name.
void registerTilewright(mlir::DialectRegistry &registry);

} // namespace tilewright
