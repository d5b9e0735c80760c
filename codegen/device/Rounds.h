#pragma once

// The edges of a model's loops and branches: the end of a round, and the profile's names for regions that run often.

#include "codegen/device/Decisions.h"
#include "codegen/device/Mesh.h"
#include "tilewright/binary/Loops.h"

namespace tilewright::device {

inline NocAddress completion() {
  auto &launch = *reinterpret_cast<volatile LaunchArguments *>(kArgumentsAddress);
  return {launch.doneTile, launch.doneAddress};
}

/// The write is due afterwards.
inline void reportFault() {
  if (shared().fault.message == 0)
    return;
  NocAddress to = completion();
  SignalSlot::write(here(&shared().fault), {to.tile, to.address + kFaultOffset}, sizeof(FaultReport));
  add(own().writesDue, 1);
}

/// Worker 0's copies of its own chip's Completion, and then of each chip's. Between kernels the fetch cache is free.
inline volatile Completion *completions() { return reinterpret_cast<volatile Completion *>(kFetchLinesAddress); }

/// Chips whose loops ended in different rounds would mix up their exchanges.
inline void learnOtherChipsFaults(uint32_t chips) {
  volatile ExchangeJob &job = shared().job;
  job.tiles = 1;
  job.tileBytes = sizeof(Completion);
  describeBlocks(job.from, Space::L1, addressOf(completions()), 1, 1, 1);
  describeBlocks(job.to, Space::L1, addressOf(completions() + 1), 1, 1, 1);
  job.from.workers = 1;
  job.to.workers = 1;
  postJob(ExchangePattern::Gather, MeshAxes::Both);
  awaitRouters();
  volatile FaultReport &fault = completions()->fault;
  for (uint32_t chip = 1; chip <= chips && fault.message == 0; ++chip) {
    fault.message = completions()[chip].fault.message;
    storeAndWait(fault.worker, kWorkerOfOtherChip);
  }
}

/// Worker 0 gives the launch's fault, if it has one, to all workers. No later one then takes its place.
inline void spreadFault(uint32_t chips) {
  startRead(addressOf(completions()), completion(), sizeof(Completion));
  awaitReads();
  if (chips > 1)
    learnOtherChipsFaults(chips);
  if (completions()->fault.message == 0) [[likely]]
    return;
#pragma nounroll
  for (uint32_t worker = 0; worker < kWorkers; ++worker)
    SignalSlot::write(here(&completions()->fault), {tileOfWorker(worker), addressOf(&shared().fault)},
                      sizeof(FaultReport));
  add(own().writesDue, kWorkers);
  ReadSlot::awaitAcknowledged();
}

/// A barrier, and a decision on whether the loop may go on. That is so for all workers or for none: one that has a
/// fault reports it before it comes, and worker 0 spreads it before it lets any go.
ROUTINE uint32_t endRound(uint32_t chips) {
  if (shared().fault.message != 0) [[unlikely]] {
    reportFault();
    ReadSlot::awaitAcknowledged();
  }
  meet([chips] { spreadFault(chips); });
  return announceDecision(shared().fault.message == 0);
}

/// Of the next zone.
ROUTINE void nameZone(uint32_t region) {
  uint32_t next = own().kernels + 1;
  if (next == kMostNamedZones) {
    own().isProfiled = 0;
    return;
  }
  monitor().zones[next % kZonesPerBatch].region = region;
  if (region != kNoRegion)
    return;
  own().kernels = next;
  closeZone();
}

INLINE_ROUTINE void markRegion(uint32_t region) {
  if (own().isProfiled) [[unlikely]]
    nameZone(region);
}

} // namespace tilewright::device
