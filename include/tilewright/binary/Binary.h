#pragma once

// A compiled program, and its .ttb file (docs/binary-format.md).

#include "tilewright/binary/ExtentFormula.h"
#include "tilewright/binary/Sightings.h"
#include "tilewright/target/Target.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Tiles.h"

#include "absl/status/statusor.h"

#include <array>
#include <memory>

namespace tilewright {

inline constexpr uint32_t kSegmentAlignment = 16;
inline constexpr uint32_t kMaxSegments = 256;
inline constexpr uint32_t kMaxEntryPoints = 256;
inline constexpr uint32_t kMaxSchedules = 256;

/// Bytes that are written to the L1 of every worker, padded with zeros. Both ends are multiples of kSegmentAlignment.
struct Segment {
  uint32_t address = 0;
  std::vector<std::byte> bytes;
  bool isCode = false;

  bool operator==(const Segment &) const = default;
};

/// A named range of addresses, for tools to show.
struct MemoryRange {
  std::string name;
  uint32_t address = 0;
  uint32_t size = 0;

  bool operator==(const MemoryRange &) const = default;
};

/// A range of each worker's L1 that is in use from one region to another, for tools to show.
struct LiveRange {
  MemoryRange memory;
  /// Positions in Binary::regions, both included.
  uint32_t firstRegion = 0, lastRegion = 0;

  bool operator==(const LiveRange &) const = default;
};

/// As Journal.h describes it. The address is per channel, from the scratch's base.
struct Journal {
  uint32_t address = 0, entries = 0;

  bool operator==(const Journal &) const = default;
};

/// A dimension of the inputs that may have another extent in each call. Both ends are included.
struct DimensionRange {
  std::string name;
  int64_t lowest = 0, highest = 0;

  bool operator==(const DimensionRange &) const = default;
};

/// What a node needs of the dimensions: that `left` equals `right`, or else that it is no greater.
struct ShapeCondition {
  ExtentFormula left, right;
  bool isEquality = false;
  std::string text;

  bool operator==(const ShapeCondition &) const = default;
};

/// An input or an output.
struct Binding {
  std::string name;
  ElementType type = ElementType::F32;
  /// Of the buffer. If the extents vary, these are their bounds.
  std::vector<int64_t> shape;
  /// planesOf(type) layouts, or none if the tensor has no elements.
  std::vector<TileLayout> planes;
  /// The planes hold one chip's shard. Along a mesh axis that no split names, all chips hold the same.
  std::vector<Split> splits;
  /// Of an output: the name of the input that it becomes in later calls, of any entry point; or empty.
  std::string feeds;
  /// Of an output: it is that input itself, of which the program rewrites a part, so both take the same buffer.
  bool isInPlace = false;
  /// Of such an output: where the program keeps what it overwrites.
  Journal journal;
  /// None if the shape is fixed. The variables are the binary's dimensions, and then its hidden outputs.
  std::vector<ExtentFormula> extents;
  /// Whether this is an extent, which passes between the runtime and the program. These follow the visible bindings.
  bool isHidden = false;
  /// Of a hidden input.
  ExtentFormula value;

  bool varies() const { return !extents.empty(); }
  /// With -1 for each extent that varies.
  std::vector<int64_t> declaredShape() const;
  /// Whether `given` has the rank and the fixed extents.
  bool admits(std::span<const int64_t> given) const;
  std::vector<int64_t> shardShape() const;
  /// Whether one buffer suits both.
  bool isStoredLike(const Binding &other) const;

  bool operator==(const Binding &) const = default;
};

/// Weights that only some chips of a mesh hold.
struct ChipWeights {
  /// A bit for each of those chips.
  uint64_t chips = 0;
  /// Per channel, from the weights' base, and past the weights that all chips share.
  uint32_t address = 0;
  /// One image for each DRAM channel, end to end, each a multiple of kChannelAlignment.
  std::span<const std::byte> images;
  /// Keeps `images` valid, unless the maker of the Binary does.
  std::shared_ptr<const void> owner;

  size_t bytesPerChannel() const { return images.size() / kDramChannels; }
  std::array<std::span<const std::byte>, kDramChannels> channels() const;
};

/// One region of a launch.
struct KernelCall {
  std::string kernel;
  /// The model's names for what it computes.
  std::vector<std::string> nodes;
  /// The kinds of those nodes, each once.
  std::vector<std::string> operators;
  /// What the compiler expects it to take, or 0.
  int64_t predictedCycles = 0;

  bool operator==(const KernelCall &) const = default;
};

/// The least that each chip must do in a launch, whatever the code (docs/profiling.md).
struct Limits {
  int64_t matrixCycles = 0;
  int64_t vectorCycles = 0;
  int64_t dramBytes = 0;
  int64_t ethernetBytes = 0;

  bool operator==(const Limits &) const = default;
};

/// "f32[?, 19]".
std::string describe(const Binding &binding);

/// The position of the first binding of that name.
std::optional<size_t> findBinding(std::span<const Binding> bindings, std::string_view name);

/// One entry point, with the weights that it shares with the others of its file.
struct Binary {
  std::string target;
  std::string precision;
  uint32_t gridColumns = 8;
  uint32_t gridRows = 9;

  std::vector<Segment> segments;
  /// Where the LaunchArguments go in L1; a multiple of 16.
  uint32_t argumentsAddress = 0;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  uint32_t scratchBytesPerChannel = 0;
  std::vector<std::string> faultMessages;

  std::vector<MemoryRange> symbols;
  std::vector<MemoryRange> l1Map;
  /// Addresses are per channel, from the weights' or the scratch's base.
  std::vector<MemoryRange> dramMap;

  /// One image for each DRAM channel, all equally long, a multiple of kChannelAlignment.
  std::array<std::span<const std::byte>, kDramChannels> weights;
  /// Keeps `weights` valid, unless the maker of this Binary does.
  std::shared_ptr<const void> weightsOwner;

  /// Every chip of the mesh runs the same segments.
  Mesh mesh;
  /// Where the ChipPlace goes in L1, a multiple of 16; or 0 for nowhere.
  uint32_t placeAddress = 0;
  std::vector<ChipWeights> chipWeights;

  /// What to open a device as.
  Target machine() const { return {target, describeChip(architecture, gridRows), mesh}; }

  /// Where the Monitor lies in L1, or 0 if the regions are not the same in every launch.
  uint32_t monitorAddress = 0;
  std::vector<KernelCall> regions;
  Limits limits;
  /// Where the Watch lies in L1, or 0 if the program has no waypoints.
  uint32_t watchAddress = 0;
  /// The texts of waypoints and guards.
  std::vector<std::string> sites;

  std::string name = "main";
  std::vector<LiveRange> liveRanges;
  /// Whether the first launch after the segments are written only copies weights to L1, and computes nothing.
  bool prepares = false;
  /// From --watch: a program with the same inputs and weights, whose output has a Finiteness for each lookout.
  std::shared_ptr<const Binary> probe;
  std::vector<Lookout> lookouts;
  Architecture architecture = Architecture::Wormhole;
  /// What the compiler expects a launch to take, or 0.
  int64_t predictedCycles = 0;
  /// Whether it comes from a file of format version 1 to 4, whose compiler did not know the NoC's rules.
  bool predatesNocRules = false;

  /// Whether it does, and has code that breaks them. That can hang a card.
  bool hasNocRaces() const;

  std::vector<DimensionRange> dimensions;
  std::vector<ShapeCondition> conditions;
  /// Programs for parts of the dimensions' ranges, with the same visible bindings. They use this one's weights.
  std::vector<Binary> schedules;

  std::span<const Binding> visibleInputs() const;
  std::span<const Binding> visibleOutputs() const;

  /// Takes the channels' images laid end to end.
  void setWeights(std::vector<std::byte> images);
  void shareWeightsOf(const Binary &other);
  size_t weightBytesPerChannel() const { return weights[0].size(); }
  /// The space for shared and unshared weights in each channel of each chip.
  size_t weightSpacePerChannel() const;
};

/// Checks everything that the runtime relies on. Reading and writing both do.
absl::Status verify(const Binary &binary);
/// The entry points of one file have different names, and the same mesh and the very same weights.
absl::Status verify(std::span<const Binary> entryPoints);
absl::Status verify(const Binding &binding);
absl::Status verify(const Binding &binding, const Mesh &mesh);

/// Writes the whole file or nothing.
absl::Status writeBinary(const std::string &path, const Binary &binary);
absl::Status writeBinary(const std::string &path, std::span<const Binary> entryPoints);

/// At least one. The weights stay mapped.
absl::StatusOr<std::vector<Binary>> readEntryPoints(const std::string &path);
/// The weights point into `file`, which must be aligned to 8 bytes.
absl::StatusOr<std::vector<Binary>> parseEntryPoints(const FileBytes &file);
/// The first entry point.
absl::StatusOr<Binary> readBinary(const std::string &path);

/// The error lists the names that there are.
absl::StatusOr<size_t> findEntryPoint(std::span<const Binary> entryPoints, std::string_view name);

} // namespace tilewright
