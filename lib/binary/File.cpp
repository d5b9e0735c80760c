// The .ttb file: a preamble, the FlatBuffers header, and the weights from the next page on.

#include "tilewright/binary/Binary.h"
#include "tilewright/binary/Header_generated.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"

#include <flatbuffers/minireflect.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

namespace tilewright {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using Bytes = std::span<const std::byte>;

/// Rises only when older readers would run a binary wrongly, or newer ones must tell it from those before; every
/// earlier version stays readable.
constexpr uint32_t kVersion = 5;
constexpr uint32_t kFirstVersionWithNocRules = 5;
constexpr size_t kPageBytes = 4096;

struct Preamble {
  char magic[8] = {'\x89', 'T', 'T', 'B', '\r', '\n', '\x1A', '\n'};
  uint32_t version = kVersion;
  /// The CRC-32 of all that follows the preamble.
  uint32_t checksum = 0;
  uint32_t headerBytes = 0;
  uint32_t weightBytesPerChannel = 0;

  size_t weightsOffset() const { return (sizeof(Preamble) + headerBytes + kPageBytes - 1) / kPageBytes * kPageBytes; }
  size_t fileBytes() const { return weightsOffset() + size_t{weightBytesPerChannel} * kDramChannels; }
};

/// Old code keeps an old version, the oldest whose readers run it rightly.
uint32_t versionOf(std::span<const Binary> entryPoints) {
  if (std::ranges::none_of(entryPoints, &Binary::predatesNocRules))
    return kVersion;
  const Binary &first = entryPoints[0];
  if (std::ranges::any_of(entryPoints, &Binary::prepares))
    return 4;
  if (entryPoints.size() > 1 || std::ranges::any_of(first.outputs, &Binding::isInPlace))
    return 3;
  return first.mesh.chips() > 1 || first.placeAddress || !first.chipWeights.empty() ? 2 : 1;
}

/// What the verifier lets pass, and we never write: misaligned 64-bit elements, and strings or tables that are pointed
/// to so often that they would unpack to more than the header's size.
bool isIrregular(const uint8_t *header, size_t bytes) {
  struct Counter : flatbuffers::IterationVisitor {
    void Element(size_t, flatbuffers::ElementaryType type, const flatbuffers::TypeTable *, const uint8_t *at) override {
      if (type == flatbuffers::ET_LONG && reinterpret_cast<uintptr_t>(at) % alignof(int64_t) != 0)
        throw std::length_error("header");
      take(1);
    }
    void String(const flatbuffers::String *text) override { take(text->size()); }
    void take(size_t count) {
      if (std::exchange(left, left - count) < count)
        throw std::length_error("header");
    }
    size_t left = 0;
  } counter;
  counter.left = bytes;
  try {
    flatbuffers::IterateFlatBuffer(header, schema::HeaderTypeTable(), &counter);
  } catch (const std::length_error &) {
    return true;
  }
  return false;
}

uint32_t extendChecksum(uint32_t checksum, Bytes bytes) {
  return bytes.empty() ? checksum : crc32_z(checksum, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
}

template <typename Item>
auto pack(Builder &builder, const std::vector<Item> &items);
template <typename Item>
auto unpack(const flatbuffers::Vector<flatbuffers::Offset<Item>> *items);

auto packOne(Builder &builder, const std::string &text) { return builder.CreateString(text); }
std::string unpackOne(const flatbuffers::String *text) { return text->str(); }

auto packOne(Builder &builder, const Segment &segment) {
  auto bytes = builder.CreateVector(reinterpret_cast<const uint8_t *>(segment.bytes.data()), segment.bytes.size());
  return schema::CreateSegment(builder, segment.address, bytes, segment.isCode);
}
Segment unpackOne(const schema::Segment *segment) {
  const auto *bytes = reinterpret_cast<const std::byte *>(segment->bytes()->data());
  return {segment->address(), {bytes, bytes + segment->bytes()->size()}, segment->is_code()};
}

auto packOne(Builder &builder, const MemoryRange &memory) {
  return schema::CreateMemoryRange(builder, builder.CreateString(memory.name), memory.address, memory.size);
}
MemoryRange unpackOne(const schema::MemoryRange *memory) {
  return {memory->name()->str(), memory->address(), memory->size()};
}

auto packOne(Builder &builder, const LiveRange &range) {
  return schema::CreateLiveRange(builder, packOne(builder, range.memory), range.firstRegion, range.lastRegion);
}
LiveRange unpackOne(const schema::LiveRange *range) {
  return {unpackOne(range->memory()), range->first_region(), range->last_region()};
}

auto packOne(Builder &builder, const TileLayout &plane) {
  return schema::CreatePlane(builder, plane.batch, plane.rows, plane.columns, static_cast<uint8_t>(plane.format));
}
TileLayout unpackOne(const schema::Plane *plane) {
  return {plane->batch(), plane->rows(), plane->columns(), static_cast<TileFormat>(plane->format())};
}

auto packOne(Builder &builder, const Split &split) {
  return schema::CreateSplit(builder, split.dimension, static_cast<uint32_t>(split.axes), split.extent);
}
Split unpackOne(const schema::Split *split) {
  return {split->dimension(), static_cast<MeshAxes>(split->axes()), split->extent()};
}

auto packOne(Builder &builder, const ChipWeights &piece) {
  return schema::CreateChipWeights(builder, piece.chips, piece.address, piece.bytesPerChannel());
}
ChipWeights unpackOne(const schema::ChipWeights *piece) { return {piece->chips(), piece->address()}; }

auto packOne(Builder &builder, const Mesh &mesh) {
  return schema::CreateMesh(builder, mesh.extents[0], mesh.extents[1], mesh.links, mesh.rings[0], mesh.rings[1]);
}
Mesh unpackOne(const schema::Mesh *mesh) {
  if (!mesh)
    return {};
  return {{mesh->rows(), mesh->columns()}, mesh->links(), {mesh->first_is_ring(), mesh->second_is_ring()}};
}

auto packOne(Builder &builder, const Lookout &lookout) {
  return schema::CreateLookout(builder, builder.CreateString(lookout.text), lookout.isMultiplied);
}
Lookout unpackOne(const schema::Lookout *lookout) { return {lookout->text()->str(), lookout->is_multiplied()}; }

auto packOne(Builder &builder, const ExtentFormula &formula) {
  return schema::CreateExtentFormula(builder, builder.CreateVector(formula.words));
}
ExtentFormula unpackOne(const schema::ExtentFormula *formula) {
  if (!formula)
    return {};
  return {std::vector<int64_t>(formula->words()->begin(), formula->words()->end())};
}

auto packOne(Builder &builder, const DimensionRange &range) {
  return schema::CreateDimensionRange(builder, packOne(builder, range.name), range.lowest, range.highest);
}
DimensionRange unpackOne(const schema::DimensionRange *range) {
  return {range->name()->str(), range->lowest(), range->highest()};
}

auto packOne(Builder &builder, const ShapeCondition &condition) {
  return schema::CreateShapeCondition(builder, packOne(builder, condition.left), packOne(builder, condition.right),
                                      condition.isEquality, packOne(builder, condition.text));
}
ShapeCondition unpackOne(const schema::ShapeCondition *condition) {
  return {unpackOne(condition->left()), unpackOne(condition->right()), condition->is_equality(),
          condition->text()->str()};
}

auto packOne(Builder &builder, const Limits &limits) {
  return schema::CreateLimits(builder, limits.matrixCycles, limits.vectorCycles, limits.dramBytes,
                              limits.ethernetBytes);
}
Limits unpackOne(const schema::Limits *limits) {
  if (!limits)
    return {};
  return {limits->matrix_cycles(), limits->vector_cycles(), limits->dram_bytes(), limits->ethernet_bytes()};
}

flatbuffers::Offset<schema::KernelCall> packOne(Builder &builder, const KernelCall &call);
KernelCall unpackOne(const schema::KernelCall *call);
flatbuffers::Offset<schema::Binding> packOne(Builder &builder, const Binding &binding);
Binding unpackOne(const schema::Binding *binding);

template <typename Item>
auto pack(Builder &builder, const std::vector<Item> &items) {
  std::vector<decltype(packOne(builder, items[0]))> offsets;
  for (const Item &item : items)
    offsets.push_back(packOne(builder, item));
  return builder.CreateVector(offsets);
}
template <typename Item>
auto unpack(const flatbuffers::Vector<flatbuffers::Offset<Item>> *items) {
  std::vector<decltype(unpackOne(items->Get(0)))> result;
  if (items)
    for (const Item *item : *items)
      result.push_back(unpackOne(item));
  return result;
}

flatbuffers::Offset<schema::KernelCall> packOne(Builder &builder, const KernelCall &call) {
  return schema::CreateKernelCall(builder, packOne(builder, call.kernel), pack(builder, call.nodes),
                                  pack(builder, call.operators), call.predictedCycles);
}
KernelCall unpackOne(const schema::KernelCall *call) {
  return {call->kernel()->str(), unpack(call->nodes()), unpack(call->operators()), call->predicted_cycles()};
}

flatbuffers::Offset<schema::Binding> packOne(Builder &builder, const Binding &binding) {
  return schema::CreateBinding(builder, builder.CreateString(binding.name), static_cast<uint8_t>(binding.type),
                               builder.CreateVector(binding.shape), pack(builder, binding.planes),
                               pack(builder, binding.splits), packOne(builder, binding.feeds), binding.isInPlace,
                               binding.journal.address, binding.journal.entries, pack(builder, binding.extents),
                               binding.isHidden, binding.value.words.empty() ? 0 : packOne(builder, binding.value));
}
Binding unpackOne(const schema::Binding *binding) {
  return {binding->name()->str(),
          static_cast<ElementType>(binding->type()),
          std::vector<int64_t>(binding->shape()->begin(), binding->shape()->end()),
          unpack(binding->planes()),
          unpack(binding->splits()),
          flatbuffers::GetString(binding->feeds()),
          binding->is_in_place(),
          {binding->journal_address(), binding->journal_entries()},
          unpack(binding->extents()),
          binding->is_hidden(),
          unpackOne(binding->value())};
}

flatbuffers::Offset<schema::Header> packOne(Builder &builder, const Binary &binary, std::span<const Binary> further) {
  auto packAll = [&](std::span<const Binary> programs) {
    std::vector<flatbuffers::Offset<schema::Header>> headers;
    for (const Binary &program : programs)
      headers.push_back(packOne(builder, program, {}));
    return builder.CreateVector(headers);
  };
  return schema::CreateHeader(
      builder, packOne(builder, binary.target), packOne(builder, binary.precision), binary.gridColumns, binary.gridRows,
      pack(builder, binary.segments), binary.argumentsAddress, pack(builder, binary.inputs),
      pack(builder, binary.outputs), binary.scratchBytesPerChannel, pack(builder, binary.faultMessages),
      pack(builder, binary.symbols), pack(builder, binary.l1Map), pack(builder, binary.dramMap),
      packOne(builder, binary.mesh), binary.placeAddress, pack(builder, binary.chipWeights), binary.monitorAddress,
      pack(builder, binary.regions), packOne(builder, binary.limits), packOne(builder, binary.name), packAll(further),
      binary.watchAddress, pack(builder, binary.sites), pack(builder, binary.liveRanges), binary.prepares,
      binary.probe ? packOne(builder, *binary.probe, {}) : 0, pack(builder, binary.lookouts),
      builder.CreateString(std::string(nameOf(binary.architecture))), binary.predictedCycles,
      pack(builder, binary.dimensions), pack(builder, binary.conditions), packAll(binary.schedules));
}

absl::StatusOr<Architecture> architectureOf(const schema::Header *header) {
  if (!header->architecture())
    return Architecture::Wormhole;
  if (std::optional<Architecture> known = findArchitecture(header->architecture()->str()))
    return *known;
  return absl::InvalidArgumentError(
      fmt::format("the binary is for the architecture '{}', but this release knows only {}; compile its model for "
                  "this machine, or use a newer Tilewright",
                  header->architecture()->str(), listArchitectures()));
}

Binary unpackOne(const schema::Header *header, Architecture architecture) {
  std::vector<Binary> schedules;
  // One too many is enough for the refusal.
  for (uint32_t i = 0; header->schedules() && i < std::min(header->schedules()->size(), kMaxSchedules); ++i)
    schedules.push_back(unpackOne(header->schedules()->Get(i), architecture));
  return {.target = header->target()->str(),
          .precision = header->precision()->str(),
          .gridColumns = header->grid_columns(),
          .gridRows = header->grid_rows(),
          .segments = unpack(header->segments()),
          .argumentsAddress = header->arguments_address(),
          .inputs = unpack(header->inputs()),
          .outputs = unpack(header->outputs()),
          .scratchBytesPerChannel = header->scratch_bytes_per_channel(),
          .faultMessages = unpack(header->fault_messages()),
          .symbols = unpack(header->symbols()),
          .l1Map = unpack(header->l1_map()),
          .dramMap = unpack(header->dram_map()),
          .mesh = unpackOne(header->mesh()),
          .placeAddress = header->place_address(),
          .chipWeights = unpack(header->chip_weights()),
          .monitorAddress = header->monitor_address(),
          .regions = unpack(header->regions()),
          .limits = unpackOne(header->limits()),
          .watchAddress = header->watch_address(),
          .sites = unpack(header->sites()),
          .name = header->name() ? header->name()->str() : "main",
          .liveRanges = unpack(header->live_ranges()),
          .prepares = header->prepares(),
          .probe = header->probe() ? std::make_shared<Binary>(unpackOne(header->probe(), architecture)) : nullptr,
          .lookouts = unpack(header->lookouts()),
          .architecture = architecture,
          .predictedCycles = header->predicted_cycles(),
          .dimensions = unpack(header->dimensions()),
          .conditions = unpack(header->conditions()),
          .schedules = std::move(schedules)};
}

} // namespace

absl::StatusOr<std::vector<Binary>> parseEntryPoints(const FileBytes &file) {
  Bytes bytes = file.bytes;
  Preamble preamble;
  if (bytes.empty())
    return absl::InvalidArgumentError("the file is empty");
  if (std::memcmp(bytes.data(), preamble.magic, std::min(bytes.size(), sizeof preamble.magic)) != 0)
    return absl::InvalidArgumentError("not a Tilewright binary; tt-compile makes one from a model");
  if (bytes.size() < sizeof preamble)
    return absl::DataLossError("the file is truncated within its preamble");
  std::memcpy(&preamble, bytes.data(), sizeof preamble);
  if (preamble.version == 0)
    return absl::DataLossError("the file is corrupt: its format version is 0");
  if (preamble.version > kVersion)
    return absl::InvalidArgumentError(
        fmt::format("the binary has format version {}, but this release reads only up to {}; use a newer Tilewright",
                    preamble.version, kVersion));
  Bytes body = bytes.subspan(sizeof preamble);
  absl::Status length;
  if (bytes.size() != preamble.fileBytes())
    length = absl::DataLossError(fmt::format("the file is {}: it has {} bytes, not {}",
                                             bytes.size() < preamble.fileBytes() ? "truncated" : "too long",
                                             bytes.size(), preamble.fileBytes()));
  auto damaged = [&](const char *problem) { return length.ok() ? absl::DataLossError(problem) : length; };
  if (extendChecksum(0, body) != preamble.checksum)
    return damaged("the file is corrupt: its checksum does not match");

  const auto *header = reinterpret_cast<const uint8_t *>(body.data());
  size_t headerBytes = std::min<size_t>({preamble.headerBytes, body.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1});
  flatbuffers::Verifier verifier(header, headerBytes);
  if (!schema::VerifyHeaderBuffer(verifier) || isIrregular(header, headerBytes))
    return damaged("the file is corrupt: its header is malformed");
  // The right length depends on the architecture's DRAM channels.
  TILEWRIGHT_TRY_LET(architecture, architectureOf(schema::GetHeader(header)));
  TILEWRIGHT_TRY(length);
  Binary binary = unpackOne(schema::GetHeader(header), architecture);
  // The chips' own weights come last.
  size_t imageBytes = preamble.weightBytesPerChannel;
  for (size_t piece = binary.chipWeights.size(); piece-- > 0;) {
    size_t pieceBytes = schema::GetHeader(header)->chip_weights()->Get(piece)->bytes_per_channel();
    if (pieceBytes > imageBytes)
      return absl::DataLossError("the file is corrupt: it lacks weights that its header lists");
    imageBytes -= pieceBytes;
    binary.chipWeights[piece].images =
        bytes.subspan(preamble.weightsOffset() + imageBytes * kDramChannels, pieceBytes * kDramChannels);
    binary.chipWeights[piece].owner = file.owner;
  }
  for (size_t channel = 0; channel < kDramChannels; ++channel)
    binary.weights[channel] = bytes.subspan(preamble.weightsOffset() + channel * imageBytes, imageBytes);
  binary.weightsOwner = file.owner;
  std::vector entryPoints{binary};
  if (const auto *further = schema::GetHeader(header)->further_entry_points()) {
    if (further->size() >= kMaxEntryPoints)
      return absl::DataLossError(fmt::format("the file is corrupt: it lists {} entry points", further->size() + 1));
    for (const schema::Header *each : *further)
      entryPoints.emplace_back(unpackOne(each, architecture)).shareWeightsOf(binary);
  }
  for (Binary &entry : entryPoints)
    entry.predatesNocRules = preamble.version < kFirstVersionWithNocRules;
  TILEWRIGHT_TRY(verify(entryPoints));
  return entryPoints;
}

absl::Status writeBinary(const std::string &path, const Binary &binary) { return writeBinary(path, {&binary, 1}); }

absl::Status writeBinary(const std::string &path, std::span<const Binary> entryPoints) {
  TILEWRIGHT_TRY(at(path, verify(entryPoints)));
  const Binary &binary = entryPoints[0];
  Builder builder;
  builder.Finish(packOne(builder, binary, entryPoints.subspan(1)));
  size_t weightBytes = binary.weightBytesPerChannel();
  for (const ChipWeights &piece : binary.chipWeights)
    weightBytes += piece.bytesPerChannel();
  if (weightBytes > UINT32_MAX)
    return absl::InvalidArgumentError(fmt::format("{}: a binary holds less than 48 GiB of weights", path));
  Preamble preamble{.version = versionOf(entryPoints),
                    .headerBytes = builder.GetSize(),
                    .weightBytesPerChannel = static_cast<uint32_t>(weightBytes)};
  std::vector<std::byte> header(preamble.weightsOffset() - sizeof preamble);
  std::memcpy(header.data(), builder.GetBufferPointer(), builder.GetSize());

  FileToWrite file{path, {std::as_bytes(std::span(&preamble, 1)), header}};
  file.pieces.insert(file.pieces.end(), binary.weights.begin(), binary.weights.end());
  for (const ChipWeights &piece : binary.chipWeights)
    file.pieces.push_back(piece.images);
  for (Bytes piece : std::span(file.pieces).subspan(1))
    preamble.checksum = extendChecksum(preamble.checksum, piece);
  return writeFiles({&file, 1});
}

absl::StatusOr<std::vector<Binary>> readEntryPoints(const std::string &path) {
  TILEWRIGHT_TRY_LET(file, readFile(path));
  absl::StatusOr<std::vector<Binary>> entryPoints = parseEntryPoints(file);
  TILEWRIGHT_TRY(at(path, entryPoints.status()));
  return entryPoints;
}

absl::StatusOr<Binary> readBinary(const std::string &path) {
  TILEWRIGHT_TRY_LET(entryPoints, readEntryPoints(path));
  return std::move(entryPoints[0]);
}

} // namespace tilewright
