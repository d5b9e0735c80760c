#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::sched {

/// Of the member that the kernel is at: a copy, an element-wise generic, or a reduction on the vector unit.
void emitVectorKernel(KernelBuilder &kernel);
/// Emits another member's work on so many columns from `first` on, to come before a subblock that has them.
using WorkBeside = llvm::function_ref<void(Word first, int64_t columns)>;
void emitContractionKernel(KernelBuilder &kernel, WorkBeside beside = nullptr);
/// Such work of an element-wise member, with the pack thread running the vector unit.
void emitMapBeside(KernelBuilder &kernel, Word first, int64_t columns);

void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update);
void emitRegionKernel(KernelBuilder &kernel, RegionOp region);
void emitCopyKernel(KernelBuilder &kernel, CopyOp copy);

} // namespace tilewright::sched
