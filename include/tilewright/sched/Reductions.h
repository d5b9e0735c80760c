#pragma once

// The reductions and additions whose steps the matrix unit takes (docs/numerics.md, "Sums and maxima").

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

enum class MatrixSteps { None, Sums, Maxima };

/// `isSafe` is as for a `sched.compute`.
MatrixSteps matrixStepsOf(GenericOp generic, bool isSafe);

} // namespace tilewright::sched
