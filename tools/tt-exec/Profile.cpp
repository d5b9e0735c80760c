#include "tools/tt-exec/Profile.h"

#include "tilewright/binary/Launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

namespace tilewright::exec {
namespace {

uint32_t workersOf(const Binary &binary) { return binary.gridColumns * binary.gridRows; }

TileLayout layoutOfZones(const Binary &binary, int64_t chips) {
  return {chips * workersOf(binary) * static_cast<int64_t>(binary.stages.size() / kZonesPerTile + 1), kTileSide,
          kTileSide, TileFormat::Int32};
}

/// The samples by chip, worker and the low word of the clock.
using SampleIndex = std::map<std::array<uint32_t, 3>, const UnitSample *>;

void addActivity(Span &span, const UnitSample &before, const UnitSample &begin, const UnitSample &end) {
  for (size_t which = 0; which < kActivities; ++which) {
    // Others send data to a worker, and take it, between its kernels too.
    bool isBytes = which >= static_cast<size_t>(Activity::NocIn);
    span.activity[which] = end.totals[which] - (isBytes ? before : begin).totals[which];
  }
}

struct Column {
  std::string_view name;
  /// Cycles of work in a span.
  double (*work)(const Span &);
};

template <Activity Which>
double cyclesOf(const Span &span) {
  return static_cast<double>(span[Which]);
}

/// Data enters a worker over one NoC and mostly leaves over one, a flit in each cycle.
double nocCyclesOf(const Span &span) {
  return static_cast<double>(std::max(span[Activity::NocIn], span[Activity::NocOut])) / wormhole::noc::kFlitBytes;
}

constexpr Column kColumns[] = {{"matrix", cyclesOf<Activity::Matrix>},
                               {"vector", cyclesOf<Activity::Vector>},
                               {"unpack", cyclesOf<Activity::Unpack>},
                               {"pack", cyclesOf<Activity::Pack>},
                               {"reader", cyclesOf<Activity::CoreB>},
                               {"writer", cyclesOf<Activity::CoreNc>},
                               {"noc", nocCyclesOf}};

int64_t latestEnd(std::span<const Span> spans) { return std::ranges::max(spans, {}, &Span::end).end; }

/// The shares of the busiest worker, the share of DRAM, and the name of the greatest.
void addShares(StageFigures &figures, std::span<const Span> spans, size_t chips) {
  std::pair<double, std::string_view> greatest = {0.5, "latency"};
  auto add = [&](std::string_view name, double work) {
    greatest = std::max(greatest, {figures.shares.emplace_back(work / static_cast<double>(figures.longest)), name});
  };
  for (const Column &column : kColumns)
    add(column.name, column.work(std::ranges::max(spans, {}, column.work)));
  double dramBytes = std::transform_reduce(spans.begin(), spans.end(), 0.0, std::plus(), cyclesOf<Activity::Dram>);
  add("dram", dramBytes / static_cast<double>(chips * wormhole::kDramBytesPerCycle));
  figures.bound = greatest.second;
}

} // namespace

absl::Status requestZones(Binary &binary) {
  auto segment = std::ranges::find_if(binary.segments, [&](const Segment &each) {
    return binary.monitorAddress >= each.address &&
           binary.monitorAddress - each.address + sizeof(Monitor) <= each.bytes.size();
  });
  if (binary.monitorAddress == 0 || segment == binary.segments.end())
    return absl::FailedPreconditionError("the binary cannot record a profile; compile it again");
  uint32_t argument = binary.argumentsAddress + sizeof(LaunchArguments);
  for (const std::vector<Binding> *bindings : {&binary.inputs, &binary.outputs})
    for (const Binding &binding : *bindings)
      argument += binding.planes.size() * sizeof(uint32_t);
  std::memcpy(&segment->bytes[binary.monitorAddress - segment->address + offsetof(Monitor, zonesArgument)], &argument,
              sizeof argument);

  TileLayout layout = layoutOfZones(binary, 1);
  int64_t chips = binary.mesh.chips();
  binary.outputs.push_back({"zones", ElementType::I32, {chips * layout.batch, kTileSide, kTileSide}, {layout}});
  if (chips > 1)
    binary.outputs.back().splits = {{0, MeshAxes::Both, layout.batch}};
  return absl::OkStatus();
}

Profile::Profile(const Binary &binary, const Tensor &zones, std::span<const UnitSample> samples)
    : stages(binary.stages), workersPerChip(workersOf(binary)), hasActivity(!samples.empty()) {
  uint32_t chips = binary.mesh.chips();
  TileLayout layout = layoutOfZones(binary, chips);
  std::vector<Zone> stored(layout.tiles() * kZonesPerTile);
  tilize(zones.type, zones.bytes, 0, layout, std::as_writable_bytes(std::span(stored)));
  SampleIndex index;
  for (const UnitSample &sample : samples)
    index[{sample.chip, sample.worker, static_cast<uint32_t>(sample.time)}] = &sample;

  stages.insert(stages.begin(), KernelCall{.kernel = "start"});
  spans.assign(stages.size(), std::vector<Span>(size_t{chips} * workersPerChip));
  for (uint32_t chip = 0; chip < chips; ++chip) {
    auto zoneOf = [&](size_t stage, uint32_t worker) -> const Zone & {
      size_t tile = chip * layout.tiles() / chips + stage / kZonesPerTile * workersPerChip + worker;
      return stored[tile * kZonesPerTile + stage % kZonesPerTile];
    };
    uint32_t start = zoneOf(0, 0).begin;
    for (uint32_t worker = 0; worker < workersPerChip; ++worker)
      if (static_cast<int32_t>(zoneOf(0, worker).begin - start) < 0)
        start = zoneOf(0, worker).begin;
    for (uint32_t worker = 0; worker < workersPerChip; ++worker) {
      // The low word wraps every four seconds, so each time counts from the one before.
      int64_t now = 0;
      auto since = [&](uint32_t clock) { return now + static_cast<uint32_t>(clock - start - now); };
      const UnitSample *before = nullptr;
      for (size_t stage = 0; stage < stages.size(); ++stage) {
        const Zone &zone = zoneOf(stage, worker);
        Span &span = spans[stage][chip * workersPerChip + worker];
        span.begin = now = since(zone.begin);
        span.end = since(zone.end);
        for (uint32_t thread = 0; thread < kWorkerThreads; ++thread)
          span.threadEnds[thread] = stage == 0 ? span.end : since(zone.threadEnds[thread]);
        now = span.end;
        const UnitSample *begin = index[{chip, worker, zone.begin}], *end = index[{chip, worker, zone.end}];
        if (begin && end)
          addActivity(span, before ? *before : *begin, *begin, *end);
        before = end;
      }
    }
  }
}

std::string titleOf(const KernelCall &stage) {
  return stage.nodes.empty() ? stage.kernel : fmt::format("{}", fmt::join(stage.nodes, ", "));
}

std::vector<StageFigures> figuresOf(const Profile &profile) {
  std::vector<StageFigures> all;
  for (std::span<const Span> spans : profile.spans) {
    StageFigures figures{.begin = all.empty() ? 0 : all.back().end, .end = latestEnd(spans)};
    figures.longest = std::max<int64_t>(figures.end - figures.begin, 1);
    int64_t inside = 0;
    for (const Span &span : spans) {
      figures.longest = std::max(figures.longest, span.end - span.begin);
      inside += span.end - span.begin;
    }
    figures.waiting = 1 - static_cast<double>(inside) / static_cast<double>(figures.longest * std::ssize(spans));
    if (profile.hasActivity)
      addShares(figures, spans, spans.size() / profile.workersPerChip);
    all.push_back(std::move(figures));
  }
  return all;
}

std::string formatTable(const Profile &profile) {
  std::string text = fmt::format("{:>5} {:>9} {:>5} {:>5}", "stage", "cycles", "%", "wait");
  if (profile.hasActivity) {
    for (const Column &column : kColumns)
      text += fmt::format(" {:>6}", column.name);
    text += fmt::format(" {:>6}  {:<7}", "dram", "bound");
  }
  text += fmt::format("  {:<11} nodes\n", "kernel");

  int64_t total = std::max<int64_t>(latestEnd(profile.spans.back()), 1);
  for (size_t stage = 0; const StageFigures &figures : figuresOf(profile)) {
    int64_t cycles = figures.end - figures.begin;
    text += fmt::format("{:>5} {:>9} {:>5.1f} {:>5.0f}", stage, cycles,
                        100 * static_cast<double>(cycles) / static_cast<double>(total), 100 * figures.waiting);
    for (double share : figures.shares)
      text += fmt::format(" {:>6.0f}", 100 * share);
    if (profile.hasActivity)
      text += fmt::format("  {:<7}", figures.bound);
    const KernelCall &named = profile.stages[stage++];
    text += named.nodes.empty() ? fmt::format("  {}\n", named.kernel)
                                : fmt::format("  {:<11} {}\n", named.kernel, titleOf(named));
  }
  return text + fmt::format("{:>5} {:>9}\n", "total", total);
}

} // namespace tilewright::exec
