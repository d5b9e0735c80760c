#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::sched {

/// Of the member that the kernel is at: a copy, an element-wise generic, or a reduction on the vector unit.
void emitVectorKernel(KernelBuilder &kernel);
void emitContractionKernel(KernelBuilder &kernel);

void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update);
void emitRegionKernel(KernelBuilder &kernel, RegionOp region);
void emitCopyKernel(KernelBuilder &kernel, CopyOp copy);

} // namespace tilewright::sched
