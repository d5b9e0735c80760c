#pragma once

#include "passes/mapping/Deal.h"

namespace tilewright::tt {

/// How long the busiest link takes to bring a computed operand to the workers of a generic that is no contraction.
/// It follows a few tiles of each worker, and so sees both neighbours that help and holders that all ask at once.
int64_t cyclesOnLinks(const Alignment &operand, const std::optional<Deal> &deal);

} // namespace tilewright::tt
