#pragma once

#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// A matrix product reads windows by runs if their channels fill half rows. Where they do not, as in a first
/// convolution, this stores the windows of the innermost axis first. That copy and the product then each slide along
/// rows alone. Many channels are padded with zeros instead. A stride calls for the same copy, unless the images of
/// a batch are neighbouring rows.
void storeNarrowWindows(GenericOp generic, bool hasBatchInnermost);

/// Whether several products slide windows over batches that fill a quarter of a tile's rows or more.
bool slidesOverBatches(mlir::func::FuncOp function);

} // namespace tilewright::tt
