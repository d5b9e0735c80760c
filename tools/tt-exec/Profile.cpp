#include "tools/tt-exec/Profile.h"

#include "tilewright/binary/Launch.h"
#include "tilewright/binary/Loops.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

namespace tilewright::exec {
namespace {

uint32_t workersOf(const Binary &binary) { return binary.gridColumns * binary.gridRows; }

bool namesZones(const Binary &binary) {
  return std::ranges::count(binary.symbols, kNameZoneRoutine, &MemoryRange::name) != 0;
}

size_t mostZonesOf(const Binary &binary) { return namesZones(binary) ? kMostNamedZones : 1 + binary.regions.size(); }

TileLayout layoutOfZones(const Binary &binary, int64_t chips) {
  auto tiles = static_cast<int64_t>((mostZonesOf(binary) + kZonesPerTile - 1) / kZonesPerTile);
  return {chips * workersOf(binary) * tiles, kTileSide, kTileSide, TileFormat::Int32};
}

/// The samples by chip, worker and the low word of the clock.
using SampleIndex = std::map<std::array<uint32_t, 3>, const UnitSample *>;

void addActivity(Span &span, const UnitSample &before, const UnitSample &begin, const UnitSample &end) {
  span.atBegin = begin.totals;
  span.atEnd = end.totals;
  for (size_t which = 0; which < kActivities; ++which) {
    // Others send data to a worker, and take it, between its kernels too.
    bool isBytes = which >= static_cast<size_t>(Activity::NocIn);
    span.activity[which] = end.totals[which] - (isBytes ? before : begin).totals[which];
  }
}

struct Column {
  std::string_view name;
  Activity activity;
};

constexpr Column kColumns[] = {{"matrix", Activity::Matrix}, {"vector", Activity::Vector},
                               {"unpack", Activity::Unpack}, {"pack", Activity::Pack},
                               {"reader", Activity::CoreB},  {"writer", Activity::CoreNc}};

int64_t latestEnd(std::span<const Span> spans) { return std::ranges::max(spans, {}, &Span::end).end; }

/// A worker's running totals at any time, as if they grew evenly from one sample to the next.
std::array<uint64_t, kActivities> totalsAt(const Profile &profile, size_t worker, int64_t time) {
  auto later = std::ranges::lower_bound(profile.spans, time, {}, [&](const auto &spans) { return spans[worker].end; });
  if (later == profile.spans.end())
    return profile.spans.back()[worker].atEnd;
  const Span &span = (*later)[worker];
  if (time <= span.begin && later == profile.spans.begin())
    return span.atBegin;
  auto between = [&](int64_t from, std::array<uint64_t, kActivities> totals, int64_t to, const auto &next) {
    double share = static_cast<double>(time - from) / static_cast<double>(std::max<int64_t>(to - from, 1));
    for (size_t which = 0; which < kActivities; ++which)
      totals[which] += static_cast<uint64_t>(share * static_cast<double>(next[which] - totals[which]));
    return totals;
  };
  return time > span.begin ? between(span.begin, span.atBegin, span.end, span.atEnd)
                           : between(later[-1][worker].end, later[-1][worker].atEnd, span.begin, span.atBegin);
}

/// The name of the greatest of the shares, which are those of `kColumns` and then two more.
std::string_view boundOf(std::span<const double> shares) {
  constexpr std::string_view kOthers[] = {"noc", "dram"};
  std::pair<double, std::string_view> greatest = {0.5, "latency"};
  for (size_t column = 0; column < shares.size(); ++column)
    greatest =
        std::max(greatest, {shares[column], column < std::size(kColumns) ? kColumns[column].name
                                                                         : kOthers[column - std::size(kColumns)]});
  return greatest.second;
}

/// The shares of the busiest worker, the share of DRAM, and the name of the greatest.
void addShares(RegionFigures &figures, const Profile &profile, std::span<const Span> spans) {
  auto add = [&](uint64_t work, size_t eachCycle = 1) {
    // Work is counted when it is asked for, so a little may belong to the time after the region.
    double share = std::min(static_cast<double>(work) / static_cast<double>(eachCycle * figures.longest), 1.0);
    figures.shares.push_back(share);
  };
  for (auto [name, activity] : kColumns)
    add(std::ranges::max(spans, {}, [&](const Span &span) { return span[activity]; })[activity]);
  // Workers that wait at a barrier prefetch for later regions, so bytes go by the clock and not by the worker's region.
  uint64_t nocBytes = 0, dramBytes = 0;
  for (size_t worker = 0; worker < spans.size(); ++worker) {
    auto &moved = figures.moved.emplace_back(totalsAt(profile, worker, figures.end));
    std::ranges::transform(moved, totalsAt(profile, worker, figures.begin), moved.begin(), std::minus());
    auto of = [&](Activity bytes) { return moved[static_cast<size_t>(bytes)]; };
    // Data enters a worker over one NoC and mostly leaves over one, a flit in each cycle.
    nocBytes = std::max({nocBytes, of(Activity::NocIn), of(Activity::NocOut)});
    dramBytes += of(Activity::Dram);
  }
  add(nocBytes, wormhole::noc::kFlitBytes);
  add(dramBytes, spans.size() / profile.workersPerChip * wormhole::kDramBytesPerCycle);
  figures.bound = boundOf(figures.shares);
}

double percent(int64_t part, int64_t whole) { return 100 * static_cast<double>(part) / static_cast<double>(whole); }

/// Operators that share their regions share a line, since their cycles cannot be told apart.
std::string formatOperators(const Profile &profile, std::span<const RegionFigures> regions, int64_t total) {
  struct Sum {
    std::string operators;
    int64_t cycles = 0, regions = 0;
  };
  std::vector<Sum> sums;
  for (size_t region = 0; region < regions.size(); ++region) {
    const KernelCall &call = profile.regions[region];
    std::set<std::string> operators(call.operators.begin(), call.operators.end());
    std::string name = operators.empty() ? call.kernel.substr(0, call.kernel.find_first_of("0123456789"))
                                         : fmt::format("{}", fmt::join(operators, " + "));
    auto known = std::ranges::find(sums, name, &Sum::operators);
    Sum &sum = known == sums.end() ? sums.emplace_back(Sum{name}) : *known;
    sum.cycles += regions[region].end - regions[region].begin;
    ++sum.regions;
  }
  std::ranges::sort(sums, {}, [](const Sum &sum) { return std::pair(-sum.cycles, sum.operators); });
  size_t width = std::string_view("operator").size();
  for (const Sum &sum : sums)
    width = std::max(width, sum.operators.size());
  std::string text = fmt::format("{:<{}} {:>7} {:>9} {:>5}\n", "operator", width, "regions", "cycles", "%");
  for (const Sum &sum : sums)
    text += fmt::format("{:<{}} {:>7} {:>9} {:>5.1f}\n", sum.operators, width, sum.regions, sum.cycles,
                        percent(sum.cycles, total));
  return text;
}

/// All the runs of one region. The shares are sums, each weighted by the time that it refers to.
struct Runs {
  const KernelCall *call = nullptr;
  int64_t count = 0, cycles = 0;
  double time = 0, waiting = 0;
  std::vector<double> shares;

  void add(const KernelCall &named, const RegionFigures &figures) {
    auto longest = static_cast<double>(figures.longest);
    call = &named;
    ++count;
    cycles += figures.end - figures.begin;
    time += longest;
    waiting += longest * figures.waiting;
    shares.resize(figures.shares.size());
    for (size_t column = 0; column < shares.size(); ++column)
      shares[column] += longest * figures.shares[column];
  }
};

} // namespace

absl::Status requestZones(Binary &binary) {
  auto segment = std::ranges::find_if(binary.segments, [&](const Segment &each) {
    return binary.monitorAddress >= each.address &&
           binary.monitorAddress - each.address + sizeof(Monitor) <= each.bytes.size();
  });
  if (binary.monitorAddress == 0 || segment == binary.segments.end())
    return absl::FailedPreconditionError("the binary cannot record a profile, as it is from an old compiler");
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
    : regions{{.kernel = "start"}}, numbers{0}, hasControlFlow(namesZones(binary)), workersPerChip(workersOf(binary)),
      hasActivity(!samples.empty()) {
  uint32_t chips = binary.mesh.chips();
  TileLayout layout = layoutOfZones(binary, chips);
  std::vector<Zone> stored(layout.tiles() * kZonesPerTile);
  tilize(zones.type, zones.bytes, 0, layout, std::as_writable_bytes(std::span(stored)));
  SampleIndex index;
  for (const UnitSample &sample : samples)
    index[{sample.chip, sample.worker, static_cast<uint32_t>(sample.time)}] = &sample;

  auto zoneOn = [&](uint32_t chip, size_t zone, uint32_t worker) -> const Zone & {
    size_t tile = chip * layout.tiles() / chips + zone / kZonesPerTile * workersPerChip + worker;
    return stored[tile * kZonesPerTile + zone % kZonesPerTile];
  };
  for (size_t zone = 1, most = mostZonesOf(binary); zone < most; ++zone) {
    uint32_t region = hasControlFlow ? zoneOn(0, zone, 0).region : zone - 1;
    if (region >= binary.regions.size())
      break;
    regions.push_back(binary.regions[region]);
    numbers.push_back(1 + region);
  }
  isCutShort = hasControlFlow && regions.size() == kMostNamedZones;
  spans.assign(regions.size(), std::vector<Span>(size_t{chips} * workersPerChip));
  for (uint32_t chip = 0; chip < chips; ++chip) {
    uint32_t start = zoneOn(chip, 0, 0).begin;
    for (uint32_t worker = 0; worker < workersPerChip; ++worker)
      if (static_cast<int32_t>(zoneOn(chip, 0, worker).begin - start) < 0)
        start = zoneOn(chip, 0, worker).begin;
    for (uint32_t worker = 0; worker < workersPerChip; ++worker) {
      // The low word wraps every four seconds, so each time counts from the one before.
      int64_t now = 0;
      auto since = [&](uint32_t clock) { return now + static_cast<uint32_t>(clock - start - now); };
      const UnitSample *before = nullptr;
      for (size_t region = 0; region < regions.size(); ++region) {
        const Zone &zone = zoneOn(chip, region, worker);
        Span &span = spans[region][chip * workersPerChip + worker];
        span.begin = now = since(zone.begin);
        span.end = since(zone.end);
        for (uint32_t thread = 0; thread < kWorkerThreads; ++thread)
          span.threadEnds[thread] = region == 0 ? span.end : since(zone.threadEnds[thread]);
        now = span.end;
        const UnitSample *begin = index[{chip, worker, zone.begin}], *end = index[{chip, worker, zone.end}];
        if (begin && end)
          addActivity(span, before ? *before : *begin, *begin, *end);
        before = end;
      }
    }
  }
}

std::string titleOf(const KernelCall &region) {
  return region.nodes.empty() ? region.kernel : fmt::format("{}", fmt::join(region.nodes, ", "));
}

std::vector<RegionFigures> figuresOf(const Profile &profile) {
  std::vector<RegionFigures> all;
  for (std::span<const Span> spans : profile.spans) {
    RegionFigures figures{.begin = all.empty() ? 0 : all.back().end, .end = latestEnd(spans)};
    figures.longest = std::max<int64_t>(figures.end - figures.begin, 1);
    int64_t inside = 0;
    for (const Span &span : spans) {
      figures.longest = std::max(figures.longest, span.end - span.begin);
      inside += span.end - span.begin;
    }
    figures.waiting = 1 - static_cast<double>(inside) / static_cast<double>(figures.longest * std::ssize(spans));
    if (profile.hasActivity)
      addShares(figures, profile, spans);
    all.push_back(std::move(figures));
  }
  return all;
}

std::string formatTable(const Profile &profile) {
  std::string text = fmt::format("{:>6} {:>9} {:>5} {:>9} {:>5}", "region", "cycles", "%", "predicted", "wait");
  if (profile.hasActivity) {
    for (const Column &column : kColumns)
      text += fmt::format(" {:>6}", column.name);
    text += fmt::format(" {:>6} {:>6}  {:<7}", "noc", "dram", "bound");
  }
  if (profile.hasControlFlow)
    text += fmt::format(" {:>6}", "runs");
  text += fmt::format("  {:<11} nodes\n", "kernel");

  int64_t total = std::max<int64_t>(latestEnd(profile.spans.back()), 1);
  std::vector<RegionFigures> regions = figuresOf(profile);
  std::map<uint32_t, Runs> byNumber;
  for (size_t run = 0; run < regions.size(); ++run)
    byNumber[profile.numbers[run]].add(profile.regions[run], regions[run]);
  for (auto &[number, runs] : byNumber) {
    const KernelCall &named = *runs.call;
    int64_t predicted = runs.count * named.predictedCycles;
    text += fmt::format("{:>6} {:>9} {:>5.1f} {:>9} {:>5.0f}", number, runs.cycles, percent(runs.cycles, total),
                        predicted != 0 ? fmt::to_string(predicted) : "-", 100 * runs.waiting / runs.time);
    for (double &share : runs.shares)
      text += fmt::format(" {:>6.0f}", 100 * (share /= runs.time));
    if (profile.hasActivity)
      text += fmt::format("  {:<7}", boundOf(runs.shares));
    if (profile.hasControlFlow)
      text += fmt::format(" {:>6}", runs.count);
    text += named.nodes.empty() ? fmt::format("  {}\n", named.kernel)
                                : fmt::format("  {:<11} {}\n", named.kernel, titleOf(named));
  }
  text += fmt::format("{:>6} {:>9}", "total", total);
  if (profile.isCutShort)
    text += fmt::format("  of the first {} runs; the later ones were not recorded", regions.size());
  return text + "\n\n" + formatOperators(profile, regions, total);
}

} // namespace tilewright::exec
