// Reads each input as a .ttb file, and then as the header of one whose lengths and checksum are right.

#include "tilewright/binary/Binary.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace tilewright {
namespace {

/// Touches what the runtime would, so that the sanitizers see it.
void load(std::span<const std::byte> file) {
  absl::StatusOr<std::vector<Binary>> entryPoints = parseEntryPoints({file});
  if (!entryPoints.ok())
    return;
  static volatile int64_t sink = 0;
  for (const Binary &binary : *entryPoints) {
    std::vector<std::span<const std::byte>> images(binary.weights.begin(), binary.weights.end());
    for (const ChipWeights &piece : binary.chipWeights)
      images.push_back(piece.images);
    for (std::span<const std::byte> image : images)
      sink = image.empty() ? 0 : static_cast<int64_t>(image.front() ^ image.back());
    for (const std::vector<Binding> *bindings : {&binary.inputs, &binary.outputs})
      for (const Binding &binding : *bindings)
        for (const TileLayout &plane : binding.planes)
          sink = sink ^ plane.bytesPerChannel();
  }
}

std::vector<std::byte> wrap(std::span<const std::byte> header) {
  constexpr size_t kPreambleBytes = 24, kPageBytes = 4096;
  constexpr uint32_t kWeightBytes = 4096;
  std::vector<std::byte> file((kPreambleBytes + header.size() + kPageBytes - 1) / kPageBytes * kPageBytes +
                              size_t{kWeightBytes} * kDramChannels);
  std::ranges::copy(header, file.begin() + kPreambleBytes);
  uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef *>(&file[kPreambleBytes]), file.size() - kPreambleBytes);
  const uint32_t preamble[] = {0x42545489, 0x0A1A0A0D, 1, checksum, static_cast<uint32_t>(header.size()), kWeightBytes};
  std::memcpy(file.data(), preamble, sizeof preamble);
  return file;
}

} // namespace
} // namespace tilewright

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { // NOLINT(readability-identifier-naming)
  std::span file = std::as_bytes(std::span(data, size));
  tilewright::load(file);
  tilewright::load(tilewright::wrap(file.subspan(std::min<size_t>(24, size))));
  return 0;
}
