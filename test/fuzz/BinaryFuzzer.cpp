// Reads each input as a .ttb file, and then as the header of one whose lengths and checksum are right.

#include "tilewright/binary/Binary.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace tilewright {
namespace {

/// Takes a small tensor through its planes and back.
void transfer(const Binding &binding) {
  constexpr int64_t kMostBytesPerChannel = 8192;
  for (unsigned plane = 0; plane < binding.planes.size(); ++plane) {
    const TileLayout &layout = binding.planes[plane];
    if (layout.bytesPerChannel() > kMostBytesPerChannel)
      continue;
    Tensor shard = Tensor::zeros(binding.type, binding.shardShape());
    std::vector<std::byte> tiles(std::min<int64_t>(layout.tiles(), kDramChannels) * layout.bytesPerChannel());
    tilize(binding.type, shard.bytes, plane, layout, tiles, Interleave::channels(layout.bytesPerChannel()));
    untilize(binding.type, shard.bytes, plane, layout, tiles, Interleave::channels(layout.bytesPerChannel()));
  }
}

/// Touches what the runtime would, so that the sanitizers see it.
void load(std::span<const std::byte> file) {
  absl::StatusOr<std::vector<Binary>> entryPoints = parseEntryPoints({file});
  if (!entryPoints.ok())
    return;
  [[maybe_unused]] static volatile int64_t sink = 0;
  for (const Binary &binary : *entryPoints) {
    std::vector<std::span<const std::byte>> images(binary.weights.begin(), binary.weights.end());
    for (const ChipWeights &piece : binary.chipWeights)
      images.push_back(piece.images);
    for (std::span<const std::byte> image : images)
      sink = image.empty() ? 0 : static_cast<int64_t>(image.front() ^ image.back());
    for (const std::vector<Binding> *bindings : {&binary.inputs, &binary.outputs})
      for (const Binding &binding : *bindings)
        transfer(binding);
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
