// Reads each input as a .npy and as a .safetensors file. What is read must survive being converted and written.

#include "tilewright/tensor/Convert.h"
#include "tilewright/tensor/Npy.h"
#include "tilewright/tensor/Safetensors.h"

namespace tilewright {
namespace {

void exercise(const absl::StatusOr<Tensor> &tensor) {
  if (!tensor.ok())
    return;
  for (unsigned type = 0; type < kElementTypeCount; ++type)
    convertExactly(*tensor, static_cast<ElementType>(type)).IgnoreError();
  NamedTensor named{"x", &*tensor};
  std::string file = safetensorsHeader({&named, 1}).value();
  file.append(reinterpret_cast<const char *>(tensor->bytes.data()), tensor->bytes.size());
  if (Safetensors::parse({std::as_bytes(std::span(file))}).value().tensor("x").value() != *tensor)
    std::abort();
}

} // namespace
} // namespace tilewright

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { // NOLINT(readability-identifier-naming)
  using namespace tilewright;
  std::span file = std::as_bytes(std::span(data, size));
  exercise(parseNpy(file));
  if (absl::StatusOr<Safetensors> tensors = Safetensors::parse({file}); tensors.ok())
    for (const std::string &name : tensors->names())
      exercise(tensors->tensor(name));
  return 0;
}
