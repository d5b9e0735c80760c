#pragma once

// The reductions whose steps the matrix unit takes (docs/numerics.md, "Sums and maxima").

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

enum class MatrixSteps { None, Sums, Maxima };

/// `isNonnegative` is as for a `sched.compute`.
MatrixSteps matrixStepsOf(GenericOp generic, bool isNonnegative);

} // namespace tilewright::sched
