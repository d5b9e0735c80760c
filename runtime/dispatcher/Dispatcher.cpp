// The firmware that serves both command queues from one Ethernet core, which leaves every Tensix tile to the program.
// It takes one command from each queue in turn. A launch does not hold it up, so one queue moves data while the other's
// program runs. Every NoC request is complete by the end of the step that made it.

#include "runtime/dispatcher/Workers.h"

namespace tilewright::dispatch {
namespace {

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

void writeSegment(const HeldWorkers &workers, const volatile LaunchSegment &segment) {
  Stream from = Stream::inDram(0, segment.dramAddress);
  for (uint32_t done = 0; done < segment.bytes; done += kStagingBytes) {
    uint32_t bytes = smaller(segment.bytes - done, kStagingBytes);
    from.read(&wordAt(kStagingAddress), bytes);
    workers.write(&wordAt(kStagingAddress), segment.l1Address + done, bytes);
  }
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
    } else if (opcode == Opcode::TakeBack) {
      undoLaunch();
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
    return HeldWorkers::tryLaunch(command_.launch.columns, command_.launch.rows,
                                  [this](const HeldWorkers &workers) { load(workers); });
  }

  void load(const HeldWorkers &workers) {
    own_.phase = Phase::Launched;
    volatile Launch &launch = command_.launch;
    commands(sizeof(Command)).read(state().payload, undosOffset());

    auto *segments = reinterpret_cast<volatile LaunchSegment *>(state().payload);
    uint32_t program = launch.program & ~kOnlyPrepares;
    // Only fresh segments make a launch prepare, and one that is meant to has no buffers for anything else.
    if (state().residentProgram != program || launch.program & kOnlyPrepares) {
      for (uint32_t i = 0; i < launch.segments; ++i)
        writeSegment(workers, segments[i]);
      state().residentProgram = program;
      if (program & kPrepares)
        own_.phase = Phase::Preparing;
    }

    auto *arguments = reinterpret_cast<volatile LaunchArguments *>(segments + launch.segments);
    arguments->doneAddress = addressOf(&state().completion);
    arguments->doneTile = state().ownTile;
    workers.write(arguments, launch.argumentsAddress, launch.argumentsBytes);
    if (own_.phase == Phase::Launched)
      Tunnel<ThisChip>::meetPartner();
  }

  bool finishLaunch() {
    volatile FaultReport &fault = state().completion.fault;
    if (command_.launch.program & kLoops && mailbox().overdue == state().launchesRetired + 1 && !fault.message)
      fault.message = kFaultOverdue;
    if (!HeldWorkers::tryEndLaunch())
      return false;
    if (own_.phase == Phase::Preparing && !(command_.launch.program & kOnlyPrepares))
      return startLaunch();
    state().launchesRetired = state().launchesRetired + 1;
    state().result.faultMessage = fault.message;
    state().result.faultValue = fault.value;
    state().result.faultWorker = fault.worker;
    if (fault.message) {
      state().residentProgram = 0;
      undoLaunch();
    }
    takeResults(sizeof(LaunchResult)).write(&state().result, sizeof(LaunchResult));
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

/// This tile's link carries nothing of ours, so the vendor's firmware can wait until a launch has been timed.
void waitForNews(uint32_t submitted0, uint32_t submitted1, uint32_t overdue) {
  uint32_t awaited = state().workersAwaited;
  for (Patience patience; state().completion.workersDone != awaited && mailbox().submitted[0] == submitted0 &&
                          mailbox().submitted[1] == submitted1 && mailbox().overdue == overdue && !mailbox().stop;)
    if (awaited == kNotAwaited)
      patience.yieldIfExhausted();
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
  holdWorkers();
  mailbox().holdsWorkers = 1;

  while (!mailbox().stop) {
    uint32_t submitted0 = mailbox().submitted[0];
    uint32_t submitted1 = mailbox().submitted[1];
    uint32_t overdue = mailbox().overdue;
    bool moved = false;
    for (uint32_t index = 0; index < kQueues; ++index)
      moved |= Queue(index).step();
    if (!moved)
      waitForNews(submitted0, submitted1, overdue);
  }

  if (state().workersBusy && mailbox().drainBytes)
    abandonLaunch();
  holdWorkers();
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::dispatch
