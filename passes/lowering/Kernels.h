#pragma once

#include "passes/lowering/KernelBuilder.h"
#include "passes/mapping/RowChains.h"
#include "tilewright/tt/State.h"

namespace tilewright::tt {

/// A copy, an element-wise generic, or a reduction on the vector unit.
void emitVectorKernel(KernelBuilder &kernel);

/// A contraction, which may use kContractionChannels multicast channels from `channel` on.
void emitContractionKernel(KernelBuilder &kernel, int64_t channel);

void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update);
/// One generic, or a chain of them. Moves `channel` past the multicast channels that they take.
void emitGenerics(KernelBuilder &kernel, const Links &stage, int64_t &channel);
void emitPrefetchKernel(KernelBuilder &kernel, PrefetchOp prefetch);

} // namespace tilewright::tt
