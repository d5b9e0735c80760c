#pragma once

// Copies that spare a view from being read element by element. Each is free to lie any way.

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// After how many steps along `dimension` the remainders in `access` repeat; 1 if that does not divide its extent.
int64_t periodOf(const Access &access, unsigned dimension);

/// Where two views cannot be composed, stores the inner one.
void storeNestedViews(mlir::func::FuncOp function);

/// A copy looks up each row of a gather just once, for all of its tiles and all readers.
void storeGather(ViewOp view, Choices &choices);

/// The same elements, read from a copy in which the dimensions that source coordinate `axis` depends on replace that
/// axis. Null if something else depends on them too.
mlir::Value throughCopy(mlir::OpBuilder &builder, mlir::Location location, const Access &access, unsigned axis);

/// Whether each row has indices of its own into its columns, but shares them with the same row of other batches. Those
/// batches can then lie along the columns, which pays if enough is gathered.
bool gathersAcrossBatches(const Access &access, mlir::Location location, Choices &choices);

/// The same elements as `view`, read from copies: of the view along the source's last axis alone if that can be, and
/// else of all of it. Null if they would be far larger than the source and than what the `reader` makes of them, or are
/// not chosen.
mlir::Value storeView(mlir::Value view, GenericOp reader, Choices &choices);

} // namespace tilewright::tt
