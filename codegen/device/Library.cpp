// The device library: the routines that tensix-lower-to-calls calls, and here the start and end of a launch.

#include "codegen/device/Decisions.h"
#include "codegen/device/Elements.h"
#include "codegen/device/Forwarding.h"
#include "codegen/device/Groups.h"
#include "codegen/device/Math.h"
#include "codegen/device/Maxima.h"
#include "codegen/device/Mesh.h"
#include "codegen/device/Offsets.h"
#include "codegen/device/Pack.h"
#include "codegen/device/Rounds.h"
#include "codegen/device/Unpack.h"
#include "codegen/device/Watch.h"
#include "codegen/device/WideBanks.h"
#include "codegen/device/Windows.h"
#include "codegen/device/Writer.h"

namespace tilewright::device {

// The program's five copies of @main.
void readerMain() asm("main.reader");
void unpackMain() asm("main.unpack");
void mathMain() asm("main.math");
void packMain() asm("main.pack");
void writerMain() asm("main.writer");

/// Where a core starts: it takes a stack, does its work, and parks.
#define ENTRY(name, work, stackTop)                                                                                    \
  extern "C" [[gnu::naked]] void name() { asm("li sp, %0\n jal " #work "\n 1: j 1b" : : "i"(stackTop)); }

extern "C" [[gnu::section(".text.start")]] void _start();
ENTRY(_start, runReader, kMoverStackTop)
ENTRY(startUnpack, runUnpack, kComputeStackTop)
ENTRY(startMath, runMath, kComputeStackTop)
ENTRY(startPack, runPack, kComputeStackTop)
ENTRY(startWriter, runWriter, kMoverStackTop)

ROUTINE void resetVariables() {
#pragma unroll
  for (uint32_t offset = 0; offset < __builtin_offsetof(Variables, batches); offset += 4)
    wordAt(kVariablesAddress + offset) = 0;
  own().worker = shared().worker;
  own().isProfiled = monitor().zonesArgument;
}

namespace {

uint32_t addressOfCode(void (*entry)()) { return reinterpret_cast<uintptr_t>(entry); }

void startFollowers() {
  Coordinate tile = noc::unpackCoordinate(ReadSlot::at(noc::kTranslatedIdentity));
  shared().worker = (tile.y - kFirstWorker.y) * kWorkerColumns + tile.x - kFirstWorker.x;
  shared().fault.message = 0;
  shared().isDstDefined = 0;
  for (uint32_t follower = 0; follower < kFollowers; ++follower)
    wordAt(endedTally(follower)) = 0;
  await(wordAt(endedTally(kFollowers - 1)));
  storeAndWait(shared().kernelsBegun, 0);

  setUpFormats();
  storeConfig(config::threadResetPc(0), addressOfCode(startUnpack));
  storeConfig(config::threadResetPc(1), addressOfCode(startMath));
  storeConfig(config::threadResetPc(2), addressOfCode(startPack));
  storeConfig(config::kThreadResetPcEnable, config::kThreadResetPcEnable.mask());
  storeConfig(config::kNcResetPc, addressOfCode(startWriter));
  storeConfig(config::kNcResetPcEnable, 1);
  awaitConfigStored();
  wordAt(mmio::kSoftReset) = 0;
}

void reportDone() {
  auto &launch = *reinterpret_cast<volatile LaunchArguments *>(kArgumentsAddress);
  reportFault();
  awaitPrefetchedTiles(own().tilesQueued);
  awaitCount(shared().isDstDefined, 1);
  ReadSlot::awaitAcknowledged();
  awaitCount(ReadSlot::at(noc::kAtomicResponses), own().atomicsDue);
  // The dispatcher lies above the grid if it can, and NoC 1 runs upwards.
  if (own().worker >= kWorkers / 2)
    return addOne({launch.doneTile, launch.doneAddress});
  addOneBetweenKernels({launch.doneTile, launch.doneAddress});
}

} // namespace

ROUTINE void setUpWorker() {
  startFollowers();
  resetVariables();
  setUpReader();
  setUpGroups();
  markEnd();
}

ROUTINE void runReader() {
  markLaunch();
  if (kStartsWithExchange && SignalSlot::ownTile() == tileOfWorker(0)) {
    own().worker = 0;
    own().ownTile = 0;
    shared().one.value = 1;
  } else {
    setUpWorker();
  }
  readerMain();
  sendLastZones();
  reportDone();
}

/// The other threads are left waiting for the first kernel.
ROUTINE void endPreparation() {
  storeAndWait(shared().isPrepared, 1);
  reportDone();
  asm volatile("1: j 1b");
}

ROUTINE void runUnpack() {
  resetVariables();
  setUpUnpack();
  unpackMain();
}

ROUTINE void runMath() {
  resetVariables();
  setUpMath();
  mathMain();
}

ROUTINE void runPack() {
  resetVariables();
  setUpPack();
  packMain();
}

ROUTINE void runWriter() {
  resetVariables();
  setUpWriter();
  writerMain();
}

} // namespace tilewright::device
