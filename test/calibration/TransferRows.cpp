#include "test/calibration/Rows.h"
#include "test/calibration/Transfers.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <fstream>
#include <map>
#include <random>

namespace tilewright::simulator::calibration {
namespace {

using enum Job::Kind;
using wormhole::worker;
using Tiles = std::vector<Coordinate>;
using Experiment = std::function<double(uint32_t count, uint32_t bytes)>;

constexpr Coordinate kFirst = worker(0, 0), kBelow = worker(0, 1), kDiagonal = worker(1, 1);

/// The vendor writes to L1 on NoC 0 and reads from it on NoC 1, visits the targets column by column, and reports the
/// median core.
Experiment unicasts(Job::Kind kind, const Tiles &senders, Tiles targets, bool preset = false) {
  std::ranges::sort(targets, {}, [](Coordinate tile) { return std::pair(tile.x, tile.y); });
  return [=](uint32_t count, uint32_t bytes) {
    std::vector<Job> jobs;
    for (Coordinate sender : senders)
      jobs.push_back({sender, kind, kind == Read, inL1(targets), count / static_cast<uint32_t>(targets.size()), bytes,
                      false, preset});
    return medianOf(jobs);
  };
}

Experiment oneStream(Job::Kind kind, uint32_t noc) {
  return [=](uint32_t count, uint32_t bytes) { return medianOf({{kFirst, kind, noc, inL1({kBelow}), count, bytes}}); };
}

/// Each of the two L1s is read and written at once.
double bothWays(uint32_t count, uint32_t bytes) {
  Job read{kFirst, Read, 0, inL1({kDiagonal}), count, bytes}, write{kFirst, Write, 0, inL1({kDiagonal}), count, bytes};
  write.keepsApart = true;
  write.targets[0].low += bytes; // Past what is being read.
  return slowestOf({read, write});
}

Experiment multicasts(const Tiles &senders, const Tiles &rectangle, bool linked) {
  return [=](uint32_t count, uint32_t bytes) {
    std::vector<Job> jobs;
    for (Coordinate sender : senders)
      jobs.push_back(multicast(sender, rectangle, count, bytes, linked));
    return medianOf(jobs);
  };
}

/// For DRAM it reports the time until the last core is done.
Experiment dram(uint32_t cores, Job::Kind kind, uint32_t noc, bool interleaved) {
  return
      [=](uint32_t count, uint32_t bytes) { return slowestOf(dramJobs(cores, kind, noc, count, bytes, interleaved)); };
}

double readAndWrite(uint32_t count, uint32_t bytes) {
  std::vector<Job> jobs = dramJobs(64, Read, 0, count, bytes, true);
  for (const Job &job : dramJobs(64, Write, 1, count, bytes, true))
    jobs.push_back(job);
  return slowestOf(jobs);
}

constexpr uint32_t kStreamBytes = 1 << 20, kStreamPacket = 8192;

/// The source advises few outstanding reads, and does not say how many it had. Two packets keep a channel busy.
Job stream(Coordinate tile, Job::Kind kind, uint32_t noc, uint32_t channel) {
  return {.tile = tile,
          .kind = kind,
          .noc = noc,
          .targets = {inDram(channel, noc)},
          .count = kStreamBytes / kStreamPacket,
          .bytes = kStreamPacket,
          .stride = kStreamPacket,
          .inFlight = 2};
}

/// Workers drawn at random share the channels equally. The source does not give its draw, so this is the mean of some.
double randomStreams(uint32_t cores, uint32_t channels, Job::Kind kind, uint32_t noc, bool dynamicChannel) {
  uint32_t draws = channels == 1 ? 1 : 3;
  std::mt19937 random(cores); // NOLINT(*-msc51-cpp, *-random-generator-seed): the same draws on every run
  double cycles = 0;
  for (uint32_t draw = 0; draw < draws; ++draw) {
    Tiles tiles = workers(8, 9);
    std::vector<Job> jobs;
    for (uint32_t core = 0; core < cores; ++core) {
      std::swap(tiles[core], tiles[core + random() % (tiles.size() - core)]);
      jobs.push_back(stream(tiles[core], kind, noc, core % channels));
      jobs.back().dynamicChannel = dynamicChannel;
    }
    cycles += slowestOf(jobs) / draws;
  }
  return cycles;
}

/// Each channel's worker is the next in its port's row, on the side from or to which NoC 0 carries the data.
double adjacentStreams(Job::Kind kind) {
  std::vector<Job> jobs;
  for (uint32_t channel = 0; channel < wormhole::kDramChannels; ++channel) {
    Coordinate tile = portOf(channel);
    tile.x = (tile.x + (kind == Read ? 1 : wormhole::kNocWidth - 1)) % wormhole::kNocWidth;
    jobs.push_back(stream(tile, kind, 0, channel));
  }
  return slowestOf(jobs);
}

struct Point {
  uint32_t count, bytes;
  double published;
};

Row rowOf(const std::string &name, const std::string &what, const std::string &source, const Experiment &experiment,
          Point point) {
  return {name, fmt::format("{}, {} x {} B", what, point.count, point.bytes), source, point.published,
          [=] { return experiment(point.count, point.bytes); }};
}

using Fields = std::map<std::string, std::string>;

/// Repeats a row of the file "Noc Estimator - `name`.csv", which is set up by tt-metal's noc_estimator_tests.
Experiment experimentOf(const std::string &name, Fields &fields) {
  auto has = [&](const char *text) { return name.find(text) != std::string::npos; };
  Job::Kind kind = has(" from ") ? Read : Write;
  bool allSend = !has("One to") && !has("One from");
  if (has("DRAM"))
    return dram(allSend ? 64 : 1, kind, std::stoi(fields["NoC Index"]), has("Interleaved"));
  bool preset = fields["Stateful"] == "True";
  if (name.ends_with("One"))
    return unicasts(kind, {kFirst}, {fields["Same axis"] == "True" ? kBelow : kDiagonal}, preset);

  uint32_t others = std::stoi(fields["Number of subordinates"]), side = 1;
  while (side * side < others)
    ++side;
  uint32_t columns = has("Row") ? 8 : has("Column") ? 1 : side, rows = has("Row") ? 1 : has("Column") ? 8 : side;
  Tiles targets = workers(columns, rows), senders = targets;
  bool isUnicast = fields["Mechanism"] == "unicast";
  // A sender that is no receiver stands in the next line, or at the corner beyond a square.
  if (isUnicast ? !allSend && others == targets.size() : fields["Loopback"] == "False")
    senders = workers(columns, rows,
                      has("Row")      ? Coordinate{0, 1}
                      : has("Column") ? Coordinate{1, 0}
                                      : Coordinate{side, 0});
  if (!allSend)
    senders.resize(1);
  if (!isUnicast)
    return multicasts(senders, targets, fields["Mechanism"] == "multicast_linked");
  if (others < targets.size())
    targets.erase(targets.begin());
  return unicasts(kind, senders, targets, preset);
}

} // namespace

std::vector<Row> transferRows() {
  std::vector<Row> rows;
  auto add = [&](const char *name, const char *what, const char *file, const Experiment &experiment,
                 std::initializer_list<Point> points) {
    for (Point point : points)
      rows.push_back(rowOf(name, what, fmt::format("DM {}", file), experiment, point));
  };
  const Tiles first{kFirst}, all = workers(8, 8);
  const char *oneToOne = "L1 One to One", *oneFromOne = "L1 One from One", *oneToAll = "L1 One to All";
  add("N1", "write along an axis", oneToOne, unicasts(Write, first, {kBelow}),
      {{1, 32, 206}, {1, 2048, 278}, {16, 2048, 1364}, {64, 8192, 17082}});
  add("N2", "write off the axes", oneToOne, unicasts(Write, first, {kDiagonal}),
      {{1, 32, 294}, {1, 2048, 367}, {64, 2048, 4618}});
  add("N3", "write", oneToOne, unicasts(Write, first, {kBelow}), {{256, 32, 5818}, {256, 512, 5833}});
  add("N3", "write, preset", oneToOne, unicasts(Write, first, {kBelow}, true), {{256, 32, 5318}});
  add("N4", "read along an axis", oneFromOne, unicasts(Read, first, {kBelow}),
      {{1, 32, 205}, {1, 2048, 286}, {16, 2048, 1372}, {64, 8192, 18666}});
  add("N5", "read off the axes", oneFromOne, unicasts(Read, first, {kDiagonal}),
      {{1, 32, 293}, {1, 2048, 366}, {64, 2048, 4931}});
  add("N6", "read", oneFromOne, unicasts(Read, first, {kBelow}), {{256, 32, 6578}});
  add("N6", "read, preset", oneFromOne, unicasts(Read, first, {kBelow}, true), {{256, 32, 4635}});
  add("N7", "write to itself", "Loopback Packet Sizes 2.0", unicasts(Write, first, first),
      {{1, 32, 116}, {1, 2048, 181}, {64, 2048, 4440}});
  add("N8", "multicast to 2x2", oneToAll, multicasts(first, workers(2, 2), false),
      {{1, 2048, 408}, {64, 2048, 7052}, {64, 8192, 19945}});
  add("N9", "multicast to 8x8", oneToAll, multicasts(first, all, false),
      {{1, 32, 581}, {1, 2048, 672}, {64, 2048, 22388}, {64, 8192, 37184}});
  add("N10", "linked multicast to 8x8", oneToAll, multicasts(first, all, true),
      {{16, 2048, 2546}, {64, 2048, 8740}, {64, 8192, 22058}});
  add("N11", "multicast to a row", "L1 One to Row", multicasts(first, workers(8, 1), false),
      {{1, 2048, 402}, {64, 2048, 13020}});
  add("N11", "linked multicast to a row", "L1 One to Row", multicasts(first, workers(8, 1), true), {{64, 2048, 5091}});
  add("N12", "64 write to each other", "L1 All to All", unicasts(Write, all, all),
      {{64, 128, 3931}, {64, 2048, 39043}, {256, 512, 39032}});
  add("N13", "64 read from each other", "L1 All from All", unicasts(Read, all, all),
      {{64, 512, 19949}, {64, 2048, 99489}, {256, 128, 35782}});
  add("N14", "atomics along an axis", "Atomic Semaphore Adjacent", unicasts(AwaitedAtomic, first, {kBelow}),
      {{64, 4, 10778}});
  add("N14", "atomics off the axes", "Atomic Semaphore Non Adjacent", unicasts(AwaitedAtomic, first, {kDiagonal}),
      {{64, 4, 16874}});
  add("N15", "write on NoC 1", "One to One Virtual Channels", oneStream(Write, 1), {{256, 8192, 73931}});
  add("N15", "read on NoC 0", "One from One Virtual Channels", oneStream(Read, 0), {{256, 8192, 67635}});
  add("N16", "read and write at once", "Core Bidirectional Packet Sizes Different Kernels", bothWays,
      {{256, 2048, 17817}, {256, 8192, 67993}});

  const char *allFromAll = "DRAM Interleaved All from All", *allToAll = "DRAM Interleaved All to All";
  add("D1", "read one channel", "DRAM Sharded One from One", dram(1, Read, 0, false),
      {{1, 32, 396}, {1, 2048, 477}, {16, 2048, 1914}, {256, 2048, 24010}});
  add("D2", "write one channel", "DRAM Sharded One to One", dram(1, Write, 0, false),
      {{1, 32, 413}, {1, 2048, 512}, {256, 2048, 24124}, {256, 32, 16628}});
  add("D3", "read all channels", "DRAM Interleaved One from All", dram(1, Read, 0, true),
      {{16, 2048, 1420}, {256, 2048, 17260}, {256, 512, 8322}});
  add("D4", "64 read all, NoC 0", allFromAll, dram(64, Read, 0, true),
      {{16, 2048, 10604}, {64, 2048, 45058}, {256, 2048, 208939}});
  add("D5", "64 read all, NoC 1", allFromAll, dram(64, Read, 1, true), {{64, 2048, 126533}});
  add("D6", "64 write all, NoC 0", allToAll, dram(64, Write, 0, true), {{64, 2048, 163076}});
  add("D6", "64 write all, NoC 1", allToAll, dram(64, Write, 1, true), {{64, 2048, 58568}});
  add("D7", "64 read and write all", "Multi Interleaved Sizes", readAndWrite, {{64, 2048, 85328}});

  // These are published in GB/s, which is bytes a cycle.
  auto addRate = [&](const char *name, const std::string &what, uint32_t cores, double rate,
                     const std::function<double()> &model) {
    rows.push_back({name, what + ", 1 MiB each", "ISA DRAMTile/README.md", 1.0 * cores * kStreamBytes / rate, model});
  };
  auto verb = [](Job::Kind kind) { return kind == Read ? "read" : "write"; };
  struct Rate {
    uint32_t cores;
    Job::Kind kind;
    uint32_t noc;
    double rate;
  };
  for (Rate each : {Rate{1, Read, 0, 22.2}, {48, Read, 0, 22.3}, {1, Write, 0, 21.9}, {48, Write, 0, 22.0}})
    addRate("D8", fmt::format("{} {} one channel", each.cores, verb(each.kind)), each.cores, each.rate,
            [=] { return randomStreams(each.cores, 1, each.kind, each.noc, false); });
  for (Rate each : {Rate{12, Read, 0, 265.5}, {12, Write, 0, 261.3}})
    addRate("D9", fmt::format("12 {} the next channel", verb(each.kind)), each.cores, each.rate,
            [=] { return adjacentStreams(each.kind); });
  for (Rate each : {Rate{48, Read, 0, 200.3}, {48, Read, 1, 78.2}, {48, Write, 0, 52.3}, {48, Write, 1, 133.7}})
    addRate("D10", fmt::format("48 {} random channels, NoC {}", verb(each.kind), each.noc), each.cores, each.rate,
            [=] { return randomStreams(each.cores, wormhole::kDramChannels, each.kind, each.noc, false); });
  addRate("D11", "12 write one channel, dynamic virtual channels", 12, 7.6,
          [] { return randomStreams(12, 1, Write, 0, true); });
  return rows;
}

std::vector<Row> estimatorRows(const std::filesystem::path &folder, double longest) {
  constexpr std::string_view kPrefix = "Noc Estimator - ";
  std::map<std::string, std::filesystem::path> files;
  for (const auto &entry : std::filesystem::directory_iterator(folder))
    if (std::string stem = entry.path().stem(); stem.starts_with(kPrefix))
      files[stem.substr(kPrefix.size())] = entry.path();

  std::vector<Row> rows;
  for (const auto &[name, path] : files) {
    std::ifstream file(path);
    std::vector<std::string> heads;
    for (std::string line; std::getline(file, line);) {
      std::vector<std::string> cells = absl::StrSplit(line, absl::ByAnyChar(",\r"));
      if (heads.empty()) {
        heads = cells;
        continue;
      }
      Fields fields;
      for (size_t column = 0; column < std::min(heads.size(), cells.size()); ++column)
        fields[heads[column]] = cells[column];
      Point point{static_cast<uint32_t>(std::stoi(fields["Number of Transactions"])),
                  static_cast<uint32_t>(std::stoi(fields["Transaction Size (bytes)"])),
                  std::stod(fields["Latency (cycles)"])};
      if (point.published > longest)
        continue;
      std::string what = fmt::format("{} to {} on NoC {}{}{}", fields["Mechanism"], fields["Number of subordinates"],
                                     fields["NoC Index"], fields["Loopback"] == "True" ? " with sender" : "",
                                     fields["Stateful"] == "True" ? " preset" : "");
      rows.push_back(rowOf(name, what, "DM " + name, experimentOf(name, fields), point));
    }
  }
  return rows;
}

} // namespace tilewright::simulator::calibration
