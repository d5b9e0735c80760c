#include "test/runtime/Exchanger.h"

#include <map>

namespace tilewright {

std::span<const std::byte> exchangerImage();

namespace exchanger {

Binding tilesOnEachChip(std::string name, const Mesh &mesh, int64_t tiles, TileFormat format) {
  return {std::move(name),
          ElementType::F32,
          {mesh.chips() * tiles, kTileSide, kTileSide},
          {{tiles, kTileSide, kTileSide, format}},
          {{0, MeshAxes::Both, tiles}}};
}

Tensor randomTensor(const Binding &binding, uint32_t seed) {
  Tensor tensor = Tensor::zeros(binding.type, binding.shape);
  std::minstd_rand random(seed + 1);
  for (float &element : tensor.elements<float>())
    element = static_cast<float>(1 + random() % 127);
  return tensor;
}

BlockLayout consecutive(Argument tensor, uint32_t tiles) { return {.base = tensor, .run = tiles, .step = tiles}; }

ExchangeJob allGather(MeshAxes group, uint32_t tiles, TileFormat format) {
  return {
      ExchangePattern::Gather,    group, tiles, static_cast<uint32_t>(tileBytes(format)), consecutive(kInput, tiles),
      consecutive(kOutput, tiles)};
}

Binary makeBinary(const Target &target, std::span<const ExchangeJob> jobs, const Binding &input,
                  const Binding &output) {
  auto segment = [](uint32_t address, std::span<const std::byte> bytes) {
    return Segment{address, {bytes.begin(), bytes.end()}};
  };
  auto count = static_cast<uint32_t>(jobs.size());
  return {.target = target.name,
          .gridColumns = 1,
          .gridRows = 1,
          .segments = {segment(0, exchangerImage()), segment(kCountAddress, std::as_bytes(std::span(&count, 1))),
                       segment(kJobsAddress, std::as_bytes(jobs))},
          .argumentsAddress = kLaunchAddress,
          .inputs = {input},
          .outputs = {output},
          .mesh = target.mesh,
          .placeAddress = kPlaceAddress};
}

Tensor expectedOutput(const Mesh &mesh, std::span<const ExchangeJob> jobs, const Tensor &input, Tensor output) {
  constexpr size_t kTileBytes = kTileSide * kTileSide * sizeof(float);
  std::map<std::array<uint32_t, 3>, std::array<std::byte, kTileBytes>> elsewhere;
  Tensor source = input;
  auto tileAt = [&](const BlockLayout &layout, uint32_t chip, uint32_t block, uint32_t index) {
    uint32_t tile = block * layout.step + index / layout.run * layout.stride + index % layout.run;
    if (layout.base != kInput && layout.base != kOutput)
      return elsewhere[{layout.base, chip, tile}].data();
    std::vector<std::byte> &bytes = (layout.base == kInput ? source : output).bytes;
    return &bytes.at(chip * bytes.size() / mesh.chips() + tile * kTileBytes);
  };
  for (const ExchangeJob &job : jobs) {
    for (uint32_t pair = 0; pair < mesh.chips() * mesh.chips(); ++pair) {
      uint32_t from = pair / mesh.chips(), to = pair % mesh.chips();
      uint32_t sender = mesh.rank(from, job.group), receiver = mesh.rank(to, job.group);
      uint32_t across = job.group == MeshAxes::First;
      bool permutes = job.pattern == ExchangePattern::Permute;
      if ((job.group != MeshAxes::Both && mesh.coordinate(from, across) != mesh.coordinate(to, across)) ||
          (permutes && job.routes[sender] != receiver))
        continue;
      for (uint32_t index = 0; index < job.tiles; ++index)
        std::copy_n(tileAt(job.from, from, job.pattern == ExchangePattern::Scatter ? receiver : 0, index), kTileBytes,
                    tileAt(job.to, to, permutes ? 0 : sender, index));
    }
  }
  return output;
}

} // namespace exchanger
} // namespace tilewright
