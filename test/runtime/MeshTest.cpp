#include "runtime/adder/Adder.h"
#include "test/runtime/Exchanger.h"
#include "test/runtime/Support.h"
#include "tilewright/runtime/Device.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Files.h"

#include <numeric>
#include <thread>

namespace tilewright::exchanger {
namespace {

Target named(std::string_view name) { return valueOf(findTarget(name)); }

Device openWithDelays(const Target &target, uint32_t longestLinkDelay) {
  SimulatorOptions machine = simulatorOptionsFor(target);
  machine.longestLinkDelay = longestLinkDelay;
  return valueOf(Device::open(createSimulator(machine), {.target = target}));
}

/// Runs the jobs on random tiles, checks every tile of every chip's output, and returns the cycles.
uint64_t check(const Device &device, const Target &target, std::span<const ExchangeJob> jobs, int64_t inputTiles,
               int64_t outputTiles, TileFormat format) {
  Binding input = tilesOnEachChip("x", target.mesh, inputTiles, format);
  Binding output = tilesOnEachChip("y", target.mesh, outputTiles, format);
  Program program = valueOf(device.load(makeBinary(target, jobs, input, output)));
  Buffer from = valueOf(device.allocate(input)), to = valueOf(device.allocate(output));
  Tensor x = randomTensor(input, inputTiles), y = randomTensor(output, inputTiles + outputTiles);
  Queue queue = device.queue(0);
  EXPECT_TRUE(succeeds(queue.write(from, x)));
  EXPECT_TRUE(succeeds(queue.write(to, y)));
  EXPECT_TRUE(succeeds(queue.finish()));
  LaunchReport report = valueOf(queue.launch(program, {&from, 1}, {&to, 1}).get());
  EXPECT_EQ(valueOf(queue.read(to).get()), expectedOutput(target.mesh, jobs, x, std::move(y)));
  return report.cycles.value_or(0);
}

/// An exchange with blocks that interleave in runs. Either end may be in L1, by way of exchanges that keep each block
/// on its chip.
void checkRandomExchange(const Device &device, const Target &target, ExchangePattern pattern, MeshAxes group,
                         uint32_t mostTiles, std::mt19937 &random) {
  constexpr TileFormat kFormats[] = {TileFormat::Float32, TileFormat::BFloat16, TileFormat::BFloat8};
  TileFormat format = kFormats[random() % 3];
  uint32_t size = target.mesh.size(group), tiles = 1 + random() % mostTiles;
  ExchangeJob job = allGather(group, tiles, format);
  std::iota(job.routes, job.routes + size, 0);
  job.pattern = ExchangePattern::Permute;
  const ExchangeJob stay = job;
  job.pattern = pattern;
  std::shuffle(job.routes, job.routes + size, random);
  if (random() % 2)
    job.routes[random() % size] = kNoRoute;

  std::vector<ExchangeJob> jobs;
  auto interleave = [&](BlockLayout &layout, uint32_t blocks) {
    layout.step = layout.run = 1 + random() % tiles;
    layout.stride = blocks * layout.run + random() % 2;
    return (tiles + layout.run - 1) / layout.run * layout.stride;
  };
  auto moveToL1 = [&](BlockLayout &layout, uint32_t count, uint32_t address) {
    ExchangeJob &copy = jobs.emplace_back(stay);
    copy.tiles = count;
    copy.from = consecutive(static_cast<Argument>(layout.base), count);
    copy.to = {.workers = 64, .base = address, .run = count};
    layout.workers = 64;
    layout.base = address;
    return copy;
  };
  uint32_t inputTiles = interleave(job.from, pattern == ExchangePattern::Scatter ? size : 1);
  uint32_t outputTiles = interleave(job.to, pattern == ExchangePattern::Permute ? 1 : size);
  if (random() % 3 == 0)
    moveToL1(job.from, inputTiles, 0x10000);
  if (random() % 3 == 0) {
    ExchangeJob back = moveToL1(job.to, outputTiles, 0x80000);
    std::swap(back.from, back.to);
    jobs.insert(jobs.end(), {job, back});
  } else {
    jobs.push_back(job);
  }
  SCOPED_TRACE(testing::Message() << "pattern " << int(pattern) << ", group " << int(group) << ", " << tiles << " of "
                                  << nameOf(format) << ", " << jobs.size() << " jobs");
  check(device, target, jobs, inputTiles, outputTiles, format);
}

void checkAllPatterns(const Device &device, const Target &target, uint32_t mostTiles, uint32_t seed) {
  std::mt19937 random(seed);
  for (MeshAxes group : {MeshAxes::First, MeshAxes::Second, MeshAxes::Both})
    for (ExchangePattern pattern : {ExchangePattern::Gather, ExchangePattern::Scatter, ExchangePattern::Permute})
      if (uint32_t size = target.mesh.size(group); size > 1)
        checkRandomExchange(device, target, pattern, group, std::max(mostTiles / size, 1U), random);
}

TEST(Mesh, ExchangesOnLinesAndRings) {
  const Target targets[] = {named("n300"),
                            named("t3000"),
                            {"odd", describeChip(Architecture::Wormhole, 8), {{3, 3}, 1}},
                            {"rings", describeChip(Architecture::Wormhole, 9), {{3, 4}, 3, {true, true}}},
                            {"ring", describeChip(Architecture::Wormhole, 8), {{6, 1}, 1, {true, false}}}};
  for (const Target &target : targets) {
    SCOPED_TRACE(target.name);
    checkAllPatterns(openWithDelays(target, 0), target, 8, 1);
    checkAllPatterns(openWithDelays(target, 5000), target, 120, 2);
  }
}

TEST(Mesh, ExchangesLongBlocksInStripes) {
  Target target{"ring", describeChip(Architecture::Wormhole, 8), {{4, 1}, 1, {true, false}}};
  Device device = openWithDelays(target, 2000);
  constexpr uint32_t kTiles = 103;
  for (TileFormat format : {TileFormat::Float32, TileFormat::BFloat8}) {
    std::array job{allGather(MeshAxes::First, kTiles, format)};
    check(device, target, job, kTiles, int64_t{4} * kTiles, format);
    job[0].pattern = ExchangePattern::Scatter;
    check(device, target, job, int64_t{4} * kTiles, int64_t{4} * kTiles, format);
  }
}

/// Jitter lets the word that posts a job, and the seals of a packet that passes through, land before what they follow.
TEST(Mesh, RoutersActOnAFlagOnlyOnceItsDataHasLanded) {
  Target target{"ring", describeChip(Architecture::Wormhole, 8), {{6, 1}, 1, {true, false}}};
  SimulatorOptions machine = simulatorOptionsFor(target);
  machine.jitter = true;
  Device device = valueOf(Device::open(createSimulator(machine), {.target = target}));
  for (uint32_t seed = 0; seed < 4 && !HasFailure(); ++seed)
    checkAllPatterns(device, target, 120, seed);
}

TEST(Mesh, ExchangesOnGalaxy) { checkAllPatterns(openWithDelays(named("galaxy"), 1000), named("galaxy"), 32, 3); }

TEST(Mesh, ExchangesOnTtsim) {
  int found = 0;
  for (auto [variable, name] :
       {std::pair{"TTSIM_X2_LIB", "n300"}, {"TTSIM_X8_LIB", "t3000"}, {"TTSIM_X32_LIB", "galaxy"}}) {
    if (const char *library = std::getenv(variable)) {
      SCOPED_TRACE(name);
      ++found;
      checkAllPatterns(valueOf(Device::open(std::string("ttsim:") + library, {.target = named(name)})), named(name), 40,
                       4);
    }
  }
  if (!found)
    GTEST_SKIP() << "none of TTSIM_X2_LIB, TTSIM_X8_LIB and TTSIM_X32_LIB is set";
}

/// Of the four links into a corner of a T3000, at 12.5 bytes a cycle each.
double shareOfLineRate(uint32_t gatheredMiB) {
  Target target = named("t3000");
  uint32_t tiles = gatheredMiB * 64;
  Device device = openWithDelays(target, 0);
  uint64_t cycles = check(device, target, std::array{allGather(MeshAxes::Both, tiles, TileFormat::BFloat16)}, tiles,
                          8 * tiles, TileFormat::BFloat16);
  double intoEachChip = 7.0 * tiles * 2048;
  EXPECT_NEAR(device.counters().traffic->ethernetBytes / (8 * intoEachChip), 1, 0.01);
  std::printf("%u MiB in %llu cycles\n", gatheredMiB, static_cast<unsigned long long>(cycles));
  return intoEachChip / (4 * 12.5) / cycles;
}

// Filling and draining the ring weigh more in the short one.
TEST(Mesh, AllGatherNearsLineRate) { EXPECT_GT(shareOfLineRate(8), 0.75); }
TEST(Mesh, DISABLED_LargeAllGatherNearsLineRate) { EXPECT_GT(shareOfLineRate(64), 0.85); }

TEST(Mesh, SmallAllGathersAreQuick) {
  for (auto [name, limit] : {std::pair{"n300", 4000U}, {"t3000", 7500U}}) {
    Target target = named(name);
    std::array job{allGather(MeshAxes::Both, 1, TileFormat::BFloat16)};
    uint64_t cycles = check(openWithDelays(target, 0), target, job, 1, target.mesh.chips(), TileFormat::BFloat16);
    std::printf("%s: %llu cycles\n", name, static_cast<unsigned long long>(cycles));
    EXPECT_LT(cycles, limit);
  }
}

/// Eight threads, on both queues, each enqueue all their all-gathers before they look at any.
void gatherFromManyThreads(const Target &target, uint32_t eachThread) {
  Device device = openWithDelays(target, 3000);
  Binding input = tilesOnEachChip("x", target.mesh, 1, TileFormat::BFloat16);
  std::vector<ExchangeJob> jobs;
  std::vector<Program> programs;
  for (MeshAxes axis : {MeshAxes::First, MeshAxes::Second}) {
    Binding output = tilesOnEachChip("y", target.mesh, target.mesh.size(axis), TileFormat::BFloat16);
    jobs.push_back(allGather(axis, 1, TileFormat::BFloat16));
    programs.push_back(valueOf(device.load(makeBinary(target, {&jobs.back(), 1}, input, output))));
  }
  auto work = [&](uint32_t thread) {
    Queue queue = device.queue(thread % 2);
    std::vector<std::pair<Future<LaunchReport>, Future<Tensor>>> results;
    auto axisOf = [&](uint32_t turn) { return (turn + thread / 2) % 2; };
    auto inputOf = [&](uint32_t turn) { return randomTensor(input, thread * eachThread + turn); };
    for (uint32_t turn = 0; turn < eachThread; ++turn) {
      const Program &program = programs[axisOf(turn)];
      Buffer from = valueOf(device.allocate(input)), to = valueOf(device.allocate(program.outputs()[0]));
      EXPECT_TRUE(succeeds(queue.write(from, inputOf(turn))));
      Future<LaunchReport> launch = queue.launch(program, {&from, 1}, {&to, 1});
      results.emplace_back(launch, queue.read(to));
    }
    for (uint32_t turn = 0; turn < eachThread; ++turn) {
      ASSERT_TRUE(succeeds(results[turn].first.get().status()));
      Tensor blank = Tensor::zeros(ElementType::F32, programs[axisOf(turn)].outputs()[0].shape);
      EXPECT_EQ(valueOf(results[turn].second.get()),
                expectedOutput(target.mesh, {&jobs[axisOf(turn)], 1}, inputOf(turn), blank));
    }
  };
  std::vector<std::jthread> threads;
  for (uint32_t thread = 0; thread < 8; ++thread)
    threads.emplace_back(work, thread);
  threads.clear();
  EXPECT_EQ(device.counters().launches, 8 * eachThread);
}

TEST(Mesh, ThreadsShareAGalaxy) { gatherFromManyThreads(named("galaxy"), 2); }
TEST(Mesh, ThreadsShareChipsWithoutPcie) { gatherFromManyThreads(named("t3000"), 4); }
TEST(Mesh, DISABLED_ThreadsShareAGalaxyForAThousandAllGathers) { gatherFromManyThreads(named("galaxy"), 125); }

/// 70 x 100 over 2 x 4 chips in shards of 40 x 40, the last column of which lies wholly outside. Each row of chips adds
/// its own weights.
TEST(Mesh, SplitsTensorsAndWeights) {
  Target target = named("t3000");
  Binary binary = adder::makeBinary(adder::ramp(40, 40, 0, 0), 2, 2);
  binary.target = target.name;
  binary.mesh = target.mesh;
  binary.setWeights({});
  for (int32_t row = 0; row < 2; ++row) {
    Binary own = adder::makeBinary(adder::ramp(40, 40, 1000000 * (row + 1), 0), 2, 2);
    std::span images(own.weights[0].data(), own.weightBytesPerChannel() * kDramChannels);
    binary.chipWeights.push_back({uint64_t{0xF} << 4 * row, 0, images, own.weightsOwner});
  }
  for (Binding *binding : {binary.inputs.data(), binary.outputs.data()}) {
    binding->shape = {70, 100};
    binding->splits = {{1, MeshAxes::Second, 40}, {0, MeshAxes::First, 40}};
  }
  Folder folder;
  ASSERT_TRUE(succeeds(writeBinary(folder / "mesh.ttb", binary)));
  Binary read = valueOf(readBinary(folder / "mesh.ttb"));
  EXPECT_EQ(read.mesh, target.mesh);
  EXPECT_EQ(read.inputs, binary.inputs);

  Device device = valueOf(Device::open("sim", {.ringBytes = 16384, .target = read.machine()}));
  Tensor x = adder::ramp(70, 100, 0, 1), sum = x;
  for (int32_t &element : sum.elements<int32_t>())
    element += element < 40 * 100 ? 1000000 : 2000000;
  EXPECT_EQ(valueOf(device.call(valueOf(device.load(read)), {&x, 1})).outputs[0], sum);
  EXPECT_EQ(device.counters().launches, 1);

  binary.inputs[0].shape = {81, 100};
  EXPECT_TRUE(failsWith(verify(binary), "2 shards of 40 do not cover dimension 0 of i32[81, 100]"));
  binary.inputs[0].splits[0].axes = MeshAxes::Both;
  EXPECT_TRUE(failsWith(verify(binary), "two splits name the same dimension or mesh axis"));
  read.chipWeights[0].chips = 0x100;
  EXPECT_TRUE(failsWith(verify(read), "a chip that a 2x4 mesh lacks"));
}

/// An all-gather on an n300, which pins the contract between programs and routers.
TEST(Mesh, RunsABinaryOfTheSecondVersion) {
  Binary binary = valueOf(readBinary(std::filesystem::path(VERSION1_BINARY).replace_filename("version2.ttb")));
  Device device = valueOf(Device::open("sim", {.target = binary.machine()}));
  Tensor x = adder::ramp(2, 8, 5, 3);
  EXPECT_EQ(valueOf(device.call(valueOf(device.load(binary)), {&x, 1})).outputs[0], x);
}

TEST(Mesh, FitsIntoLargerMachines) {
  for (const Target &target : {named("n300"), Target{"turned", describeChip(Architecture::Wormhole, 8), {{4, 2}}},
                               Target{"line", describeChip(Architecture::Wormhole, 8), {{1, 8}}}})
    checkAllPatterns(valueOf(Device::open("sim:t3000", {.target = target})), target, 8, 5);
  checkAllPatterns(valueOf(Device::open("sim:galaxy", {.target = named("t3000")})), named("t3000"), 8, 6);
}

TEST(Mesh, WorksWithoutTiming) {
  for (const char *name : {"n300", "t3000", "galaxy"})
    checkAllPatterns(valueOf(Device::open("sim:fast=3", {.target = named(name)})), named(name), 8, 7);
}

TEST(Mesh, RefusesAMisfitNamingBothShapes) {
  auto open = [](std::string_view device, const Target &target) { return Device::open(device, {.target = target}); };
  EXPECT_TRUE(
      failsWith(open("sim:n300", named("t3000")).status(), "needs a 2x4 mesh of chips, but the devices form 1x2"));
  EXPECT_TRUE(
      failsWith(open("sim:n150", named("n300")).status(), "needs a 1x2 mesh of chips, but the devices form 1x1"));
  EXPECT_TRUE(failsWith(open("sim:galaxy", {"wide", describeChip(Architecture::Wormhole, 8), {{5, 6}}}).status(),
                        "5x6 mesh of chips, but the devices form 4x8"));
  EXPECT_TRUE(failsWith(open("sim:n600", {}).status(), "unknown target 'n600'"));
  Binary single = adder::makeBinary(adder::ramp(1, 1, 0, 0), 1, 1);
  EXPECT_TRUE(failsWith(valueOf(open("sim", named("n300"))).load(single).status(),
                        "needs a 1x1 mesh of chips, but the device was opened as 1x2"));
}

TEST(Mesh, ReadsTargetsFromJson) {
  Folder folder;
  auto parse = [&](std::string_view text) {
    EXPECT_TRUE(succeeds(writeFile(folder / "target.json", std::as_bytes(std::span(text)))));
    return findTarget(folder / "target.json");
  };
  EXPECT_EQ(valueOf(parse(R"({"mesh": [4, 3], "links": 1, "rings": [true, false], "worker_rows": 9})")),
            (Target{"mesh 4x3", describeChip(Architecture::Wormhole, 9), {{4, 3}, 1, {true, false}}}));
  EXPECT_EQ(valueOf(parse(R"({"mesh": [2, 4]})")).mesh, named("t3000").mesh);
  std::string_view commented = "// Two cards.\n{\"mesh\": [2, 2]}";
  ASSERT_TRUE(succeeds(writeFile(folder / "TARGET.JSON", std::as_bytes(std::span(commented)))));
  EXPECT_EQ(valueOf(findTarget(folder / "TARGET.JSON")).name, "mesh 2x2");
  for (auto [text, message] : {std::pair{"{", "target.json: parse error at line 1"},
                               {"[2, 4]", "a target is an object"},
                               {R"({"mesh": [2, -4]})", "\"mesh\" must be two whole numbers"},
                               {R"({"mesh": [65536, 65536]})", "1 to 64 chips"},
                               {R"({"mesh": [2, 4], "links": 5})", "1 to 4 links"},
                               {R"({"mesh": [2, 4], "worker_rows": 7})", "8 or 9"},
                               {R"({"mesh": [2, 4], "ring": true})", "unknown key \"ring\""}})
    EXPECT_TRUE(failsWith(parse(text).status(), message));
}

} // namespace
} // namespace tilewright::exchanger
