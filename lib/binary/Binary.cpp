#include "tilewright/binary/Binary.h"

#include "tilewright/binary/Journal.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/binary/Shapes.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Rank.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <set>

namespace tilewright {
namespace {

template <typename... Arguments>
absl::Status invalid(fmt::format_string<Arguments...> text, Arguments &&...arguments) {
  return absl::InvalidArgumentError(fmt::format(text, std::forward<Arguments>(arguments)...));
}

absl::Status verifyL1(const Binary &binary, size_t planes) {
  if (size_t count = binary.segments.size() + (binary.placeAddress != 0); count > kMaxSegments)
    return invalid("there are {} segments, but a launch can write only {}", count, kMaxSegments);
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  ranges.emplace_back(binary.argumentsAddress, sizeof(LaunchArguments) + planes * sizeof(uint32_t));
  if (binary.placeAddress)
    ranges.emplace_back(binary.placeAddress, sizeof(ChipPlace));
  for (const Segment &segment : binary.segments)
    if (!segment.bytes.empty())
      ranges.emplace_back(segment.address, segment.bytes.size());
  std::sort(ranges.begin(), ranges.end());
  uint64_t end = 0, l1Bytes = binary.machine().chip.l1Bytes;
  for (auto [address, size] : ranges) {
    if (address % kSegmentAlignment || address + size > l1Bytes)
      return invalid("{} bytes at {:#x} are misaligned or outside L1", size, address);
    if (address < end)
      return invalid("the segment or launch arguments at {:#x} overlap what comes before", address);
    end = address + size;
  }
  auto startsCoreB = [](const Segment &segment) { return segment.address == 0 && !segment.bytes.empty(); };
  if (std::none_of(binary.segments.begin(), binary.segments.end(), startsCoreB))
    return invalid("no segment is at address 0, where core B starts");
  return absl::OkStatus();
}

absl::Status verifySplits(const Binding &binding) {
  uint32_t axesTaken = 0;
  uint64_t dimensionsTaken = 0;
  for (const Split &split : binding.splits) {
    auto axes = static_cast<uint32_t>(split.axes);
    if (split.dimension >= binding.shape.size() || axes >= kMeshAxesCount || split.extent < 0 ||
        (split.extent == 0) != (binding.shape[split.dimension] == 0))
      return invalid("{} cannot be split along dimension {}", describe(binding.type, binding.shape), split.dimension);
    // One more than its number has a bit for each axis of a MeshAxes.
    if (axesTaken & (axes + 1) || dimensionsTaken >> split.dimension & 1)
      return invalid("two splits name the same dimension or mesh axis");
    axesTaken |= axes + 1;
    dimensionsTaken |= uint64_t{1} << split.dimension;
  }
  return absl::OkStatus();
}

absl::Status verifyChipWeights(const Binary &binary) {
  for (const ChipWeights &piece : binary.chipWeights) {
    if (piece.images.size() % (size_t{kDramChannels} * kChannelAlignment) || piece.address % kChannelAlignment ||
        piece.address < binary.weightBytesPerChannel())
      return invalid("the chips' own weights at {:#x} are misaligned, or overlap the shared ones", piece.address);
    if (piece.chips >> (binary.mesh.chips() - 1) > 1)
      return invalid("the weights at {:#x} are for a chip that a {} mesh lacks", piece.address, binary.mesh.shape());
  }
  return absl::OkStatus();
}

absl::Status verifyJournal(const Binary &binary, const Binding &output) {
  auto [address, entries] = output.journal;
  if (entries == 0)
    return absl::OkStatus();
  if (!output.isInPlace || output.planes.size() != 1 || address % kChannelAlignment)
    return invalid("output '{}' cannot have a journal", output.name);
  TileLayout layout{int64_t{entries} * kTilesPerJournalEntry, kTileSide, kTileSide, output.planes[0].format};
  if (address + layout.bytesPerChannel() > binary.scratchBytesPerChannel)
    return invalid("the journal of output '{}' lies outside the scratch memory", output.name);
  return absl::OkStatus();
}

absl::Status verifyProbe(const Binary &binary) {
  const Binary &probe = *binary.probe;
  if (probe.probe || !probe.schedules.empty() || probe.outputs.size() != 1 ||
      probe.outputs[0].type != ElementType::I32 ||
      probe.outputs[0].shape != std::vector<int64_t>{std::ssize(binary.lookouts)})
    return invalid("its probe does not give one i32 for each of {} lookouts", binary.lookouts.size());
  return at("its probe", verify(probe));
}

absl::Status verifySchedules(const Binary &binary) {
  if (binary.schedules.size() >= kMaxSchedules)
    return invalid("an entry point has at most {} schedules, not {}", kMaxSchedules, binary.schedules.size() + 1);
  auto isAlike = [](const Binding &a, const Binding &b) {
    return a.name == b.name && a.type == b.type && a.shape.size() == b.shape.size() && a.feeds == b.feeds;
  };
  auto takesAlike = [&](const Binding &a, const Binding &b) {
    return isAlike(a, b) && a.extents == b.extents && a.declaredShape() == b.declaredShape();
  };
  for (const Binary &schedule : binary.schedules) {
    TILEWRIGHT_TRY(at("a schedule", verify(schedule)));
    if (!schedule.schedules.empty() || schedule.dimensions.size() != binary.dimensions.size() ||
        !std::ranges::equal(schedule.visibleInputs(), binary.visibleInputs(), takesAlike) ||
        !std::ranges::equal(schedule.visibleOutputs(), binary.visibleOutputs(), isAlike))
      return invalid("a schedule has other dimensions, inputs or outputs than its entry point");
  }
  return absl::OkStatus();
}

std::span<const Binding> withoutHidden(std::span<const Binding> bindings) {
  return {bindings.begin(), std::ranges::find(bindings, true, &Binding::isHidden)};
}

absl::Status verifyInPlace(const Binary &binary) {
  std::set<std::string_view> fed;
  for (const Binding &output : binary.outputs) {
    if (!output.feeds.empty() && !fed.insert(output.feeds).second)
      return invalid("two outputs feed input '{}'", output.feeds);
    TILEWRIGHT_TRY(verifyJournal(binary, output));
    if (!output.isInPlace)
      continue;
    std::optional<size_t> input = findBinding(binary.inputs, output.feeds);
    if (output.feeds.empty() || !input || !binary.inputs[*input].isStoredLike(output))
      return invalid("output '{}' is written in place, but no input '{}' is stored like it", output.name, output.feeds);
  }
  return absl::OkStatus();
}

bool haveSameWeights(const Binary &first, const Binary &second) {
  auto isSame = [](std::span<const std::byte> a, std::span<const std::byte> b) {
    return a.size() == b.size() && (a.empty() || a.data() == b.data());
  };
  return std::ranges::equal(first.weights, second.weights, isSame) &&
         std::ranges::equal(first.chipWeights, second.chipWeights, [&](const ChipWeights &a, const ChipWeights &b) {
           return a.chips == b.chips && a.address == b.address && isSame(a.images, b.images);
         });
}

} // namespace

std::optional<size_t> findBinding(std::span<const Binding> bindings, std::string_view name) {
  auto found = std::ranges::find(bindings, name, &Binding::name);
  return found == bindings.end() ? std::nullopt : std::optional<size_t>(found - bindings.begin());
}

absl::StatusOr<size_t> findEntryPoint(std::span<const Binary> entryPoints, std::string_view name) {
  if (auto found = std::ranges::find(entryPoints, name, &Binary::name); found != entryPoints.end())
    return found - entryPoints.begin();
  std::string names;
  for (const Binary &entry : entryPoints)
    names += (names.empty() ? "" : ", ") + entry.name;
  return absl::NotFoundError(fmt::format("there is no entry point '{}'; the binary has: {}", name, names));
}

bool Binding::isStoredLike(const Binding &other) const {
  return type == other.type && shape == other.shape && planes == other.planes && splits == other.splits;
}

std::vector<int64_t> Binding::declaredShape() const {
  std::vector<int64_t> declared = shape;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    declared[axis] = extents[axis].isConstant() ? extents[axis].evaluate({}) : -1;
  return declared;
}

bool Binding::admits(std::span<const int64_t> given) const {
  return std::ranges::equal(varies() ? declaredShape() : shape, given,
                            [](int64_t declared, int64_t extent) { return declared < 0 || declared == extent; });
}

std::string describe(const Binding &binding) {
  std::vector<std::string> extents;
  for (int64_t extent : binding.declaredShape())
    extents.push_back(extent < 0 ? "?" : std::to_string(extent));
  return fmt::format("{}[{}]", nameOf(binding.type), fmt::join(extents, ", "));
}

std::span<const Binding> Binary::visibleInputs() const { return withoutHidden(inputs); }
std::span<const Binding> Binary::visibleOutputs() const { return withoutHidden(outputs); }

std::vector<int64_t> Binding::shardShape() const {
  std::vector<int64_t> shard = shape;
  for (const Split &split : splits)
    shard[split.dimension] = split.extent;
  return shard;
}

std::array<std::span<const std::byte>, kDramChannels> ChipWeights::channels() const {
  std::array<std::span<const std::byte>, kDramChannels> channels;
  for (size_t channel = 0; channel < kDramChannels; ++channel)
    channels[channel] = images.subspan(channel * bytesPerChannel(), bytesPerChannel());
  return channels;
}

size_t Binary::weightSpacePerChannel() const {
  size_t bytes = weightBytesPerChannel();
  for (const ChipWeights &piece : chipWeights)
    bytes = std::max(bytes, piece.address + piece.bytesPerChannel());
  return bytes;
}

bool Binary::hasNocRaces() const {
  // The routine that sent shared pages. The multicasts of barriers could meet none but those.
  return predatesNocRules && std::ranges::find(symbols, "multicast", &MemoryRange::name) != symbols.end();
}

void Binary::setWeights(std::vector<std::byte> images) {
  assert(images.size() % kDramChannels == 0);
  auto owner = std::make_shared<std::vector<std::byte>>(std::move(images));
  size_t imageBytes = owner->size() / kDramChannels;
  for (size_t channel = 0; channel < kDramChannels; ++channel)
    weights[channel] = std::span(*owner).subspan(channel * imageBytes, imageBytes);
  weightsOwner = std::move(owner);
}

void Binary::shareWeightsOf(const Binary &other) {
  weights = other.weights;
  weightsOwner = other.weightsOwner;
  chipWeights = other.chipWeights;
}

absl::Status verify(const Binding &binding) {
  if (static_cast<unsigned>(binding.type) >= kElementTypeCount)
    return invalid("unknown element type {}", static_cast<unsigned>(binding.type));
  std::optional<int64_t> count = countElements(binding.shape);
  if (!count || binding.shape.size() > kMaxRank)
    return invalid("{} is not a possible shape", describe(binding.type, binding.shape));
  TILEWRIGHT_TRY(verifySplits(binding));
  if (count = countElements(binding.shardShape()); !count)
    return invalid("{} is not a possible shard", describe(binding.type, binding.shardShape()));
  // The device holds an f64 as its bits.
  ElementType stored = binding.type == ElementType::F64 ? ElementType::U64 : binding.type;
  if (size_t expected = *count ? planesOf(stored) : 0; binding.planes.size() != expected)
    return invalid("{} takes {} planes, not {}", describe(binding.type, binding.shape), expected,
                   binding.planes.size());
  for (const TileLayout &plane : binding.planes) {
    if (static_cast<unsigned>(plane.format) >= kTileFormatCount || !canHold(plane.format, stored))
      return invalid("its tile format cannot hold {}", nameOf(binding.type));
    if (countElements(std::array{plane.batch, plane.rows, plane.columns}) < count)
      return invalid("a layout of {} x {} x {} cannot hold {}", plane.batch, plane.rows, plane.columns,
                     describe(binding.type, binding.shardShape()));
  }
  return absl::OkStatus();
}

absl::Status verify(const Binding &binding, const Mesh &mesh) {
  TILEWRIGHT_TRY(verify(binding));
  for (const Split &split : binding.splits)
    if (int64_t chips = mesh.size(split.axes); (binding.shape[split.dimension] + chips - 1) / chips > split.extent)
      return invalid("{} shards of {} do not cover dimension {} of {}", chips, split.extent, split.dimension,
                     describe(binding.type, binding.shape));
  return absl::OkStatus();
}

absl::Status verify(const Binary &binary) {
  if (!findArchitecture(nameOf(binary.architecture)))
    return invalid("the binary is for an unknown architecture; this release knows only {}", listArchitectures());
  TILEWRIGHT_TRY(verify(binary.mesh));
  if (binary.gridColumns == 0 || binary.gridRows == 0)
    return invalid("the worker grid is empty");
  size_t planes = 0;
  for (auto [role, bindings] : {std::pair{"input", &binary.inputs}, std::pair{"output", &binary.outputs}}) {
    for (const Binding &binding : *bindings) {
      TILEWRIGHT_TRY(at(fmt::format("{} '{}'", role, binding.name), verify(binding, binary.mesh)));
      planes += binding.planes.size();
    }
  }
  if (planes > kMaxPlanes)
    return invalid("the inputs and outputs have {} planes, but a launch can bind only {}", planes, kMaxPlanes);
  for (std::span<const std::byte> image : binary.weights)
    if (image.size() != binary.weightBytesPerChannel() || image.size() % kChannelAlignment)
      return invalid("the channels' weights are not all the same multiple of {} bytes", kChannelAlignment);
  TILEWRIGHT_TRY(verifyChipWeights(binary));
  TILEWRIGHT_TRY(verifyInPlace(binary));
  TILEWRIGHT_TRY(verifyExtents(binary));
  TILEWRIGHT_TRY(verifySchedules(binary));
  if (binary.probe)
    TILEWRIGHT_TRY(verifyProbe(binary));
  if (size_t bytes = binary.weightSpacePerChannel() + binary.scratchBytesPerChannel; bytes > kChannelBytes)
    return invalid("too large for the device: weights and scratch take {} bytes of each DRAM channel's {}", bytes,
                   kChannelBytes);
  return verifyL1(binary, planes);
}

absl::Status verify(std::span<const Binary> entryPoints) {
  if (entryPoints.empty() || entryPoints.size() > kMaxEntryPoints)
    return invalid("a binary has 1 to {} entry points, not {}", kMaxEntryPoints, entryPoints.size());
  if (entryPoints.size() == 1)
    return verify(entryPoints[0]);
  std::set<std::string_view> names;
  for (const Binary &entry : entryPoints) {
    TILEWRIGHT_TRY(at(fmt::format("entry point '{}'", entry.name), verify(entry)));
    if (!names.insert(entry.name).second)
      return invalid("two entry points are named '{}'", entry.name);
    if (entry.mesh.extents != entryPoints[0].mesh.extents || !haveSameWeights(entry, entryPoints[0]))
      return invalid("entry point '{}' does not share the mesh and weights of '{}'", entry.name, entryPoints[0].name);
  }
  return absl::OkStatus();
}

} // namespace tilewright
