// The firmware that serves both command queues from one Ethernet core, which leaves every Tensix tile to the program.
// It takes one command from each queue in turn. A launch does not hold it up, so one queue moves data while the other's
// program runs. Every NoC request is complete by the end of the step that made it.

#include "runtime/dispatcher/Board.h"
#include "runtime/dispatcher/Protocol.h"

#include "tilewright/binary/Journal.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/firmware/Noc.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::dispatch {
namespace {

using namespace firmware;
using namespace wormhole;
using Port = Noc<0>;

constexpr uint32_t kHostTile = noc::highWord(kPcieTile, pcie::kHostBase);

enum class Phase : uint32_t { Idle, Blocked, Preparing, Launched };

struct QueueState {
  Command command;
  /// The start of `command`, or of the next one if idle.
  Progress progress;
  Phase phase;
  uint32_t resultPosition;
  uint32_t mark;
};

/// NoC requests read and write parts of this, so all of it is in L1 and volatile.
struct State {
  alignas(kGranule) uint32_t payload[kMaxLaunchPayload / sizeof(uint32_t)];
  QueueState queues[kQueues];
  LaunchResult result;
  Undo undo;
  JournalEntry journalEntry;
  Completion completion;
  alignas(16) uint32_t resetWord;
  uint32_t ownTile;
  /// The values of the NoC's counters once all requests so far are answered.
  uint32_t readsDue;
  uint32_t writesDue;
  /// The program whose segments are in the workers' L1, or 0.
  uint32_t residentProgram;
  uint32_t workersBusy;
  /// The count of finished workers that ends the launch; out of reach when none is being timed.
  uint32_t workersAwaited;
  uint32_t startLow;
  uint32_t startHigh;
};
static_assert(kStateAddress + sizeof(State) <= kStagingAddress);

constexpr uint32_t kNotAwaited = ~0U;

volatile State &state() { return *reinterpret_cast<volatile State *>(kStateAddress); }
volatile Mailbox &mailbox() { return *reinterpret_cast<volatile Mailbox *>(kMailboxAddress); }
NocAddress local(uint32_t address) { return {state().ownTile, address}; }
uint32_t smaller(uint32_t first, uint32_t second) { return first < second ? first : second; }

uint64_t wallClock() {
  uint32_t low = await(wordAt(mmio::kWallClockLow));
  return uint64_t{wordAt(mmio::kWallClockHighLatched)} << 32 | low;
}

/// Called from every wait, so that the other queue's transfers do not lengthen the measured time.
void stopClockIfDone() {
  if (state().completion.workersDone != state().workersAwaited)
    return;
  uint64_t cycles = wallClock() - (uint64_t{state().startHigh} << 32 | state().startLow);
  state().result.cyclesLow = cycles;
  state().result.cyclesHigh = cycles >> 32;
  state().workersAwaited = kNotAwaited;
}

void waitForReads() {
  while (Port::readsAnswered() != state().readsDue)
    stopClockIfDone();
}

void waitForWrites() {
  while (Port::writesAcknowledged() != state().writesDue)
    stopClockIfDone();
}

/// The vendor's firmware makes NoC requests of its own.
void takeOverNoc() {
  Port::waitForSlot();
  state().readsDue = Port::readsAnswered();
  state().writesDue = Port::writesAcknowledged();
}

/// What the tunnel needs of this chip.
struct ThisChip {
  static void read(NocAddress from, uint32_t to, uint32_t bytes) {
    Port::read(from, local(to), bytes);
    state().readsDue = state().readsDue + 1;
    waitForReads();
  }

  static void write(uint32_t from, NocAddress to, uint32_t bytes) {
    Port::write(local(from), to, bytes);
    state().writesDue = state().writesDue + 1;
    waitForWrites();
  }

  static void idle() { stopClockIfDone(); }

  /// Returns false if the host has asked for a stop first.
  template <typename Condition>
  static bool waitPatiently(Condition holds) {
    while (!holds() && !mailbox().stop)
      letVendorRun();
    takeOverNoc();
    return holds();
  }
};

bool isTunnelled(NocAddress there) { return there.tile == kHostTile && board().routerTile; }
NocAddress inHost(uint32_t offset) { return {kHostTile, board().hostOffset + offset}; }

/// Bytes that follow each other in a ring, in a DRAM channel, or in the L1 of one tile or many.
class Stream {
public:
  Stream(NocAddress start, uint32_t receivers = 0) : start_(start), receivers_(receivers) {}

  static Stream inRing(uint32_t offset, uint32_t position) {
    Stream stream(inHost(offset));
    stream.position_ = position;
    stream.mask_ = mailbox().ringBytes - 1;
    return stream;
  }

  static Stream inDram(uint32_t channel, uint32_t address) {
    return {{noc::highWord(kDramPorts[bankOfChannel(channel)][0]), offsetOfChannel(channel) + address}};
  }

  static Stream toWorkers(uint32_t columns, uint32_t rows, uint32_t address) {
    return {{Port::rectangle(workerAt(0, 0), workerAt(columns - 1, rows - 1)), address}, columns * rows};
  }

  void startReading(uint32_t to, uint32_t bytes) {
    forEachPacket(to, bytes, [](NocAddress here, NocAddress there, uint32_t size) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::read(there, here.address, size);
      Port::read(there, here, size);
      state().readsDue = state().readsDue + 1;
    });
  }

  void startWriting(uint32_t from, uint32_t bytes) {
    forEachPacket(from, bytes, [this](NocAddress here, NocAddress there, uint32_t size) {
      if (isTunnelled(there))
        return Tunnel<ThisChip>::write(here.address, there, size);
      if (receivers_)
        Port::multicast(here, there, size);
      else
        Port::write(here, there, size);
      state().writesDue = state().writesDue + (receivers_ ? receivers_ : 1);
    });
  }

  void read(volatile void *to, uint32_t bytes) {
    startReading(addressOf(to), bytes);
    waitForReads();
  }

  void write(const volatile void *from, uint32_t bytes) {
    // Stores leave in order, so this one's arrival shows that the source is up to date.
    storeAndWait(state().writesDue, state().writesDue);
    startWriting(addressOf(from), bytes);
    waitForWrites();
  }

private:
  template <typename Issue>
  void forEachPacket(uint32_t address, uint32_t bytes, Issue issue) {
    while (bytes) {
      uint32_t offset = position_ & mask_;
      uint32_t size = smaller(smaller(bytes, kPacketBytes), mask_ - offset + 1);
      issue(local(address), {start_.tile, start_.address + offset}, size);
      position_ += size;
      address += size;
      bytes -= size;
    }
  }

  NocAddress start_;
  /// 0 unless this is a multicast.
  uint32_t receivers_;
  uint32_t position_ = 0;
  uint32_t mask_ = ~0U >> 1;
};

/// Copies through L1, filling one half of the staging area while the other drains.
class Copier {
public:
  ~Copier() { waitForWrites(); }

  void copy(Stream &from, Stream &to, uint32_t bytes) {
    while (bytes) {
      uint32_t size = smaller(bytes, kHalfBytes);
      from.startReading(kStagingAddress + half_, size);
      waitForReads();
      waitForWrites();
      to.startWriting(kStagingAddress + half_, size);
      half_ ^= kHalfBytes;
      bytes -= size;
    }
  }

private:
  static constexpr uint32_t kHalfBytes = kStagingBytes / 2;
  uint32_t half_ = 0;
};

/// Puts back what a failed launch has overwritten in one plane.
void takeBack(const volatile Undo &undo) {
  auto inTile = [&](uint32_t base, uint32_t tile) {
    return Stream::inDram(tile % kDramChannels, base + tile / kDramChannels * undo.tileBytes);
  };
  Copier copier;
  for (uint32_t channel = 0; channel < kDramChannels; ++channel) {
    Stream from = Stream::inDram(channel, undo.source), to = Stream::inDram(channel, undo.plane);
    copier.copy(from, to, undo.bytesPerChannel);
  }
  volatile JournalEntry &entry = state().journalEntry;
  for (uint32_t number = 0; number < undo.journalEntries; ++number) {
    inTile(undo.source, kTilesPerJournalEntry * number).read(&entry, sizeof entry);
    Stream runs = inTile(undo.source, kTilesPerJournalEntry * number + 1);
    for (uint32_t offset : entry.runOffsets) {
      Stream to = inTile(undo.plane + offset, entry.tile);
      copier.copy(runs, to, entry.runBytes);
    }
  }
}

void setReset(uint32_t columns, uint32_t rows, uint32_t value) {
  state().resetWord = value;
  Stream::toWorkers(columns, rows, mmio::kSoftReset).write(&state().resetWord, sizeof(uint32_t));
}

/// A multicast holds up its NoC while it reserves its path. The first row, which has all the work of the smallest
/// programs, is released sooner one by one on the other NoC.
void releaseWorkers(uint32_t columns, uint32_t rows) {
  using RestPort = Noc<1>;
  storeAndWait(state().resetWord, kResetAllButB);
  NocAddress word = local(addressOf(&state().resetWord));
  if (rows > 1)
    RestPort::start(noc::kMulticast & ~noc::kAcknowledge, word,
                    {RestPort::rectangle(workerAt(0, 1), workerAt(columns - 1, rows - 1)), mmio::kSoftReset},
                    sizeof(uint32_t));
  for (uint32_t column = 0; column < columns; ++column)
    Port::write(word, {workerAt(column, 0), mmio::kSoftReset}, sizeof(uint32_t));
  state().writesDue = state().writesDue + columns;
  // The vendor's firmware may use the same slot.
  RestPort::waitForSlot();
  waitForWrites();
}

class Queue {
public:
  explicit Queue(uint32_t index) : index_(index), own_(state().queues[index]), command_(own_.command) {}

  /// Returns whether anything happened.
  bool step() {
    if (own_.phase == Phase::Idle) {
      if (own_.progress.retired == mailbox().submitted[index_])
        return false;
      commands(0).read(&command_, sizeof(Command));
      own_.phase = Phase::Blocked;
      execute();
      return true;
    }
    return own_.phase == Phase::Blocked ? execute() : finishLaunch();
  }

private:
  Stream commands(uint32_t offset) const {
    return Stream::inRing(commandRingOffset(index_, mailbox().ringBytes), own_.progress.retired + offset);
  }

  Stream takeResults(uint32_t bytes) {
    uint32_t position = own_.resultPosition;
    own_.resultPosition = position + bytes;
    return Stream::inRing(resultRingOffset(index_, mailbox().ringBytes), position);
  }

  bool execute() {
    Opcode opcode = command_.opcode;
    if (opcode == Opcode::Launch)
      return startLaunch();
    if (opcode == Opcode::Wait) {
      if (static_cast<int32_t>(state().queues[index_ ^ 1].mark - command_.mark) < 0)
        return false;
    } else if (opcode == Opcode::Mark) {
      own_.mark = command_.mark;
    } else {
      transfer(opcode == Opcode::Write);
    }
    retire();
    return true;
  }

  void transfer(bool toDram) {
    uint32_t bytes = command_.transfer.bytesPerChannel;
    uint32_t channels = command_.transfer.channels;
    Stream ring = toDram ? commands(sizeof(Command)) : takeResults(bytes * channels);
    Copier copier;
    for (uint32_t channel = 0; channel < channels; ++channel) {
      Stream dram = Stream::inDram(channel, command_.transfer.address);
      copier.copy(toDram ? ring : dram, toDram ? dram : ring, bytes);
    }
  }

  Stream workers(uint32_t address) const {
    return Stream::toWorkers(command_.launch.columns, command_.launch.rows, address);
  }

  /// Where in a launch's payload they start.
  uint32_t undosOffset() const {
    uint32_t bytes = command_.launch.segments * sizeof(LaunchSegment) + command_.launch.argumentsBytes;
    return (bytes + kGranule - 1) / kGranule * kGranule;
  }

  void undoLaunch() {
    for (uint32_t offset = undosOffset(); offset < command_.payloadBytes; offset += sizeof(Undo)) {
      commands(sizeof(Command) + offset).read(&state().undo, sizeof(Undo));
      takeBack(state().undo);
    }
  }

  bool startLaunch() {
    if (state().workersBusy)
      return false;
    state().workersBusy = 1;
    own_.phase = Phase::Launched;
    volatile Launch &launch = command_.launch;
    commands(sizeof(Command)).read(state().payload, undosOffset());

    auto *segments = reinterpret_cast<volatile LaunchSegment *>(state().payload);
    uint32_t program = launch.program & ~kOnlyPrepares;
    if (state().residentProgram != program) {
      Copier copier;
      for (uint32_t i = 0; i < launch.segments; ++i) {
        Stream from = Stream::inDram(0, segments[i].dramAddress);
        Stream to = workers(segments[i].l1Address);
        copier.copy(from, to, segments[i].bytes);
      }
      state().residentProgram = program;
      if (program & kPrepares)
        own_.phase = Phase::Preparing;
    }

    auto *arguments = reinterpret_cast<volatile LaunchArguments *>(segments + launch.segments);
    arguments->doneAddress = addressOf(&state().completion);
    arguments->doneTile = state().ownTile;
    state().completion.workersDone = 0;
    state().completion.fault.message = 0;
    workers(launch.argumentsAddress).write(arguments, launch.argumentsBytes);

    if (own_.phase == Phase::Launched)
      Tunnel<ThisChip>::meetPartner();
    state().workersAwaited = launch.columns * launch.rows;
    uint64_t start = wallClock();
    state().startLow = start;
    state().startHigh = start >> 32;
    releaseWorkers(launch.columns, launch.rows);
    return true;
  }

  bool finishLaunch() {
    stopClockIfDone();
    if (state().workersAwaited != kNotAwaited)
      return false;
    setReset(command_.launch.columns, command_.launch.rows, kResetAllCores);
    if (own_.phase == Phase::Preparing && !(command_.launch.program & kOnlyPrepares)) {
      state().workersBusy = 0;
      return startLaunch();
    }
    volatile FaultReport &fault = state().completion.fault;
    state().result.faultMessage = fault.message;
    state().result.faultValue = fault.value;
    state().result.faultWorker = fault.worker;
    if (fault.message) {
      state().residentProgram = 0;
      undoLaunch();
    }
    takeResults(sizeof(LaunchResult)).write(&state().result, sizeof(LaunchResult));
    state().workersBusy = 0;
    retire();
    return true;
  }

  void retire() {
    own_.progress.retired = own_.progress.retired + sizeof(Command) + command_.payloadBytes;
    own_.phase = Phase::Idle;
    Stream(inHost(progressOffset(index_))).write(&own_.progress, sizeof(uint32_t));
  }

  uint32_t index_;
  volatile QueueState &own_;
  volatile Command &command_;
};

/// The vendor's firmware runs at least once, and then until the host or the workers have news.
void waitForNews(uint32_t submitted0, uint32_t submitted1, bool patient) {
  uint32_t awaited = state().workersAwaited;
  do
    letVendorRun();
  while (patient && state().completion.workersDone != awaited && mailbox().submitted[0] == submitted0 &&
         mailbox().submitted[1] == submitted1 && !mailbox().stop);
  stopClockIfDone();
  takeOverNoc();
}

} // namespace

extern "C" void serve() {
  for (uint32_t address = addressOf(state().queues); address < kStateAddress + sizeof(State); address += 4)
    wordAt(address) = 0;
  state().ownTile = Port::ownTile();
  state().workersAwaited = kNotAwaited;
  takeOverNoc();
  setReset(kWorkerColumns, mailbox().workerRows, kResetAllCores);
  mailbox().holdsWorkers = 1;

  while (!mailbox().stop) {
    uint32_t submitted0 = mailbox().submitted[0];
    uint32_t submitted1 = mailbox().submitted[1];
    bool moved = false;
    for (uint32_t index = 0; index < kQueues; ++index)
      moved |= Queue(index).step();
    waitForNews(submitted0, submitted1, !moved);
  }

  setReset(kWorkerColumns, mailbox().workerRows, kResetAllCores);
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::dispatch
