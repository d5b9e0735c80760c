#include "test/calibration/Transfers.h"

#include "test/simulator/Bench.h"

#include <algorithm>
#include <stdexcept>

namespace tilewright::simulator::calibration {
namespace {

using Kind = Job::Kind;

/// Row 4. The times of the vendor's multicasts show that its card lacks that row or the next.
constexpr uint32_t kHarvestingMask = 1 << 7;
constexpr uint32_t kArguments = 0x20000, kZone = 0x22000, kLocal = 0x30000, kRemote = 0x60000;
/// Core NC's arguments and results lie this far behind B's.
constexpr uint32_t kSecondCore = 0x1000;

enum Register : uint8_t {
  Slot = 1,
  Private,
  Zone,
  Control,
  Local,
  Length,
  One,
  High,
  Low,
  Next,
  End,
  Page,
  Divisor,
  Reciprocal,
  First,
  Second,
};

uint32_t lw(uint32_t to, uint32_t base, uint32_t offset) { return rv32::lw(to, base, offset); }
uint32_t sw(uint32_t value, uint32_t base, uint32_t offset) { return rv32::store(2, value, base, offset); }
uint32_t bne(uint32_t left, uint32_t right, uint32_t offset) { return rv32::branch(1, left, right, offset); }
uint32_t multiply(uint32_t function, uint32_t to, uint32_t left, uint32_t right) {
  return rv32::typeR(rv32::Register, function, rv32::kMultiplyOrDivide, to, left, right);
}
uint32_t add(uint32_t to, uint32_t left, uint32_t right, uint32_t variant = 0) {
  return rv32::typeR(rv32::Register, 0, variant, to, left, right);
}

uint32_t offsetOf(const Job &job) { return job.kind == Kind::Read ? kSecondCore : 0; }

uint32_t controlOf(const Job &job) {
  uint32_t control = job.kind == Kind::Read            ? noc::kRead
                     : job.kind == Kind::Write         ? noc::kWrite
                     : job.kind == Kind::AwaitedAtomic ? noc::kAtomic
                                                       : noc::kMulticast;
  if (job.dynamicChannel || job.keepsApart)
    control = (control & ~noc::staticChannel(7)) | (job.keepsApart ? noc::staticChannel(0) : 0);
  return control | (job.includesSender ? noc::kIncludeSender : 0);
}

/// Writes what the vendor's library makes of a loop of transfers: before each it waits for the slot, and after each it
/// counts in private RAM the answers to expect.
class Writer {
public:
  explicit Writer(const Job &job) : job_(job), remoteIsTarget_(job.kind == Kind::Read || isAtomic()) {}

  Program write() {
    prepare();
    markZone();
    code_.set(Control, controlOf(job_) | (job_.kind == Kind::LinkedMulticast ? noc::kLinked : 0))
        .set(Local, kLocal + 0x10 * offsetOf(job_))
        .set(Length, length());
    job_.interleaved ? interleave() : visitTargets();
    awaitAnswers();
    markZone();
    return code_.park();
  }

private:
  static constexpr uint32_t kAnswers = 0, kIssued = 4, kZoneIndex = 8, kTable = 16;

  bool isAtomic() const { return job_.kind == Kind::AwaitedAtomic; }

  uint32_t length() const { return isAtomic() ? noc::atomicAdd() : std::min(job_.bytes, noc::kMaxBytes); }

  void prepare() {
    NocAddress here = in(job_.tile, kLocal), there = job_.targets[0];
    code_
        .prepare({controlOf(job_), remoteIsTarget_ ? there : here, remoteIsTarget_ ? here : there, length(), 1,
                  job_.noc, job_.keepsApart})
        .set(Slot, noc::base(job_.noc))
        .set(Private, mmio::kPrivateRam)
        .set(One, 1)
        .store(mmio::kPrivateRam + kZoneIndex, kZone + offsetOf(job_));
    for (uint32_t index = 0; job_.interleaved && index < job_.targets.size(); ++index)
      code_.store(mmio::kPrivateRam + kTable + 8 * index, job_.targets[index].high)
          .store(mmio::kPrivateRam + kTable + 8 * index + 4, job_.targets[index].low);
  }

  /// The vendor's profiler appends both words of the clock to a buffer in L1, and the first mark's cost is measured.
  void markZone() {
    code_.add(lw(Zone, Private, kZoneIndex))
        .copy(mmio::kPrivateRam + kZoneIndex + 4, mmio::kWallClockLow)
        .load(First, mmio::kWallClockHighLatched)
        .add(sw(First, Zone, 4))
        .add(sw(Program::kValue, Zone, 0))
        .add(Program::addi(Zone, Zone, 8))
        .add(sw(Zone, Private, kZoneIndex));
  }

  void count(uint32_t word, uint32_t reg, uint32_t change) {
    code_.add(Program::addi(reg, reg, change)).add(sw(reg, Private, word));
  }

  void transfer() {
    bool isRead = job_.kind == Kind::Read;
    if (isRead && job_.inFlight)
      code_.add(lw(Second, Private, kAnswers))
          .add(Program::addi(Second, Second, 1 - job_.inFlight))
          .add(lw(First, Slot, noc::kReadResponses))
          .add(rv32::branch(4, First, Second, -4));
    auto inSlot = [this](uint32_t offset) { return noc::base(0, job_.keepsApart) - noc::base(0) + offset; };
    code_.add(lw(First, Slot, inSlot(noc::kGo))).add(bne(First, 0, -4));
    if (!job_.preset)
      code_.add(sw(Control, Slot, inSlot(noc::kControl)))
          .add(sw(High, Slot, inSlot(remoteIsTarget_ ? noc::kTargetHigh : noc::kReturnHigh)))
          .add(sw(Length, Slot, inSlot(noc::kLength)));
    code_.add(sw(Local, Slot, inSlot(remoteIsTarget_ ? noc::kReturnLow : noc::kTargetLow)))
        .add(sw(Low, Slot, inSlot(remoteIsTarget_ ? noc::kTargetLow : noc::kReturnLow)))
        .add(sw(One, Slot, inSlot(noc::kGo)))
        .add(lw(First, Private, kAnswers));
    if (!remoteIsTarget_)
      code_.add(lw(Second, Private, kIssued));
    count(kAnswers, First, job_.receivers);
    if (!isRead && !isAtomic())
      count(kIssued, Second, 1);
    if (job_.stride)
      code_.set(First, job_.stride).add(add(Low, Low, First));
    if (isAtomic())
      awaitAnswers();
  }

  void awaitAnswers() {
    uint32_t counter = job_.kind == Kind::Read ? noc::kReadResponses
                       : isAtomic()            ? noc::kAtomicResponses
                                               : noc::kWriteAcknowledgements;
    code_.add(lw(Second, Private, kAnswers)).add(lw(First, Slot, counter)).add(bne(First, Second, -4));
  }

  void visitTargets() {
    uint32_t arguments = kArguments + offsetOf(job_);
    uint32_t packets = job_.count * ((job_.bytes + noc::kMaxBytes - 1) / noc::kMaxBytes);
    uint32_t head = code_.set(Next, arguments).set(End, arguments + 8 * job_.targets.size()).pc();
    code_.add(lw(High, Next, 0)).add(lw(Low, Next, 4));
    // The last packet ends a linked transaction.
    bool linked = job_.kind == Kind::LinkedMulticast;
    if (packets > linked)
      code_.repeat(packets - linked, [this] { transfer(); });
    if (linked) {
      code_.set(Control, controlOf(job_));
      transfer();
    }
    code_.add(Program::addi(Next, Next, 8));
    code_.add(bne(Next, End, head - code_.pc()));
  }

  /// A page's number is divided by the number of channels, whose addresses stand in a table.
  void interleave() {
    uint32_t targets = job_.targets.size();
    code_.set(Page, 0).set(Divisor, targets).set(Reciprocal, ~0U / targets + 1).repeat(job_.count, [this] {
      code_.add(multiply(3, First, Page, Reciprocal))
          .add(multiply(0, First, First, Divisor))
          .add(add(First, Page, First, rv32::kAlternate))
          .add(rv32::typeI(rv32::Immediate, 1, First, First, 3))
          .add(add(First, First, Private))
          .add(lw(High, First, kTable))
          .add(lw(Low, First, kTable + 4))
          .add(Program::addi(Page, Page, 1));
      transfer();
    });
  }

  const Job &job_;
  bool remoteIsTarget_;
  Program code_;
};

} // namespace

std::vector<uint32_t> run(const std::vector<Job> &jobs) {
  Bench bench(createSimulator({.harvestingMask = kHarvestingMask}));
  // The vendor's benchmarks send unlinked multicasts back to back.
  bench.backend().tolerateNocRaces();
  for (const Job &job : jobs) {
    Words arguments;
    for (NocAddress target : job.targets)
      arguments.insert(arguments.end(), {target.high, target.low});
    const wormhole::CoreFacts &core =
        wormhole::kCores[static_cast<size_t>(job.kind == Kind::Read ? wormhole::Core::NC : wormhole::Core::B)];
    bench.write(job.tile, kArguments + offsetOf(job), arguments);
    bench.write(job.tile, core.resetPc, Writer(job).write().words());
    bench.write(job.tile, mmio::kSoftReset, {bench.readWord(job.tile, mmio::kSoftReset) & ~(1U << core.resetBit)});
  }
  std::vector<uint32_t> cycles;
  for (const Job &job : jobs) {
    Words marks;
    while ((marks = bench.read(job.tile, kZone + offsetOf(job), 4))[2] == 0)
      if (absl::Status status = bench.backend().letRun(); !status.ok())
        throw std::runtime_error(std::string(status.message()));
    cycles.push_back(marks[2] - marks[0]);
  }
  return cycles;
}

std::vector<Coordinate> workers(uint32_t columns, uint32_t rows, Coordinate first) {
  std::vector<Coordinate> tiles;
  for (uint32_t y = 0; y < rows; ++y)
    for (uint32_t x = 0; x < columns; ++x)
      tiles.push_back(wormhole::worker(first.x + x, first.y + y));
  return tiles;
}

std::vector<NocAddress> inL1(const std::vector<Coordinate> &tiles) {
  std::vector<NocAddress> addresses(tiles.size());
  std::ranges::transform(tiles, addresses.begin(), [](Coordinate tile) { return in(tile, kRemote); });
  return addresses;
}

Job multicast(Coordinate sender, const std::vector<Coordinate> &rectangle, uint32_t count, uint32_t bytes,
              bool linked) {
  return {.tile = sender,
          .kind = linked ? Kind::LinkedMulticast : Kind::Multicast,
          .targets = {{noc::multicastHighWord(rectangle.front(), rectangle.back()), kRemote}},
          .count = count,
          .bytes = bytes,
          .includesSender = std::ranges::find(rectangle, sender) != rectangle.end(),
          .receivers = static_cast<uint32_t>(rectangle.size())};
}

Coordinate portOf(uint32_t channel) {
  // tt-metal, soc_descriptors/wormhole_b0_80_arch.yaml.
  constexpr uint32_t kPorts[wormhole::kDramChannels] = {2, 1, 0, 2, 1, 2, 0, 1, 2, 0, 0, 2};
  return wormhole::kDramPorts[channel / wormhole::kDramChannelsPerBank][kPorts[channel]];
}

NocAddress inDram(uint32_t channel, uint32_t noc) {
  return in(wormhole::onNoc(noc, portOf(channel)),
            uint64_t{channel % wormhole::kDramChannelsPerBank} * wormhole::kDramChannelBytes);
}

std::vector<Job> dramJobs(uint32_t cores, Kind kind, uint32_t noc, uint32_t count, uint32_t bytes, bool interleaved) {
  std::vector<Job> jobs;
  for (uint32_t core = 0; core < cores; ++core) {
    Job &job = jobs.emplace_back(Job{wormhole::worker(core % 8, core / 8), kind, noc, {}, count, bytes, interleaved});
    for (uint32_t page = 0; page < (interleaved ? wormhole::kDramChannels : 1); ++page)
      job.targets.push_back(inDram((core + page) % wormhole::kDramChannels, noc));
  }
  return jobs;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double medianOf(const std::vector<Job> &jobs) {
  std::vector<uint32_t> cycles = run(jobs);
  return median({cycles.begin(), cycles.end()});
}

double slowestOf(const std::vector<Job> &jobs) { return std::ranges::max(run(jobs)); }

} // namespace tilewright::simulator::calibration
