#pragma once

// Where the cycles of a launch went (docs/profiling.md).

#include "tilewright/binary/Binary.h"
#include "tilewright/binary/Monitor.h"
#include "tilewright/runtime/UnitSample.h"

namespace tilewright::exec {

/// Makes the program record its zones, in one more output after the others.
absl::Status requestZones(Binary &binary);

/// One worker's part in one region, in cycles since its chip's first worker started.
struct Span {
  int64_t begin = 0, end = 0;
  std::array<int64_t, kWorkerThreads> threadEnds{};
  /// Bytes count from the end of the span before.
  std::array<uint64_t, kActivities> activity{};
  /// The worker's running totals at both ends.
  std::array<uint64_t, kActivities> atBegin{}, atEnd{};

  uint64_t operator[](Activity which) const { return activity[static_cast<size_t>(which)]; }
};

struct Profile {
  /// `zones` is the output that requestZones added. A card gives no `samples`.
  Profile(const Binary &binary, const Tensor &zones, std::span<const UnitSample> samples);

  /// In the order in which they ran. The first is the start of the launch.
  std::vector<KernelCall> regions;
  /// For each of those, its place in the program, which a loop repeats and a branch skips.
  std::vector<uint32_t> numbers;
  /// Whether the program branches or loops, and whether more regions ran than were recorded.
  bool hasControlFlow = false, isCutShort = false;
  /// By region, then by chip and worker.
  std::vector<std::vector<Span>> spans;
  uint32_t workersPerChip = 0;
  bool hasActivity = false;
};

/// One region, over all workers.
struct RegionFigures {
  /// When the last worker ended the region before, and this one.
  int64_t begin = 0, end = 0;
  /// The time that the shares refer to. It is longer than the above where regions overlap.
  int64_t longest = 0;
  double waiting = 0;
  /// One for each unit in the table, and the name of the greatest. A card gives neither.
  std::vector<double> shares;
  std::string_view bound;
  /// For each worker, the bytes that moved from `begin` to `end`, whichever region they were for.
  std::vector<std::array<uint64_t, kActivities>> moved;
};

std::vector<RegionFigures> figuresOf(const Profile &profile);

/// A region's nodes, or its kernel if it has none.
std::string titleOf(const KernelCall &region);

/// A line for each region that ran, however often, with what bounds it, and then one for each operator.
std::string formatTable(const Profile &profile);

/// A timeline in the Trace Event format, which Perfetto opens.
std::string formatTrace(const Profile &profile);

/// A page that needs no other file.
std::string formatHtml(const Profile &profile, const Binary &binary, const std::string &title);

} // namespace tilewright::exec
