#pragma once

#include "tilewright/target/Window.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Enums.h"

#include <bit>

#define GET_TYPEDEF_CLASSES
#include "tilewright/tensix/Types.h.inc"

#define GET_OP_CLASSES
#include "tilewright/tensix/KernelOps.h.inc"

namespace tilewright::tensix {

using WindowSweeps = std::array<WindowSweep, 3>;

/// Between a `Window` or `WindowSweeps` and its attribute, which lists the fields.
template <typename Fields>
auto numbersOf(const Fields &fields) {
  return llvm::to_vector(std::bit_cast<std::array<int32_t, sizeof(Fields) / sizeof(int32_t)>>(fields));
}
template <typename Fields>
Fields fieldsOf(llvm::ArrayRef<int32_t> numbers) {
  std::array<int32_t, sizeof(Fields) / sizeof(int32_t)> all{};
  llvm::copy(numbers.take_front(all.size()), all.begin());
  return std::bit_cast<Fields>(all);
}

/// The most bytes of a patch, from the first row of a window to the end of the last that `sweeps` move it to.
int64_t bytesUnder(const Window &window, const WindowSweeps &sweeps = {});
uint32_t windowsIn(llvm::ArrayRef<int32_t> sweeps);

} // namespace tilewright::tensix
