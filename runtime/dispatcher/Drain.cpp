// Empties a worker's coprocessor of an abandoned program. No reset reaches the instructions that have passed a thread's
// MOP expander (TensixTile/SoftReset.md), and they may wait for semaphores and for banks of SrcA and SrcB. So one core
// keeps granting all of these until the others find their threads idle. What the instructions compute is garbage.

#include "runtime/dispatcher/Protocol.h"
#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/SoftReset.h"
#include "tilewright/firmware/Memory.h"

namespace tilewright::dispatch {
namespace {

using namespace firmware;
using namespace wormhole;

constexpr uint32_t kUnpackThread = 0, kMathThread = 1, kPackThread = 2;
constexpr uint32_t kNcHeld = reset::bitOf(Core::NC);

volatile uint32_t &isDrained(uint32_t thread) { return wordAt(kDrainedAddress + noc::kL1Alignment * thread); }
/// The word is a constant, which keeps the table of instructions out of the image.
template <uint32_t Word>
void push() {
  wordAt(mmio::kPushInstruction) = Word;
}
void awaitThreadIdle() { storeAndWait(wordAt(mmio::kThreadIdle), 0); }

void freeBanks() {
  storeAndWait(wordAt(mmio::kSoftReset), kNcHeld | reset::kSrcA | reset::kSrcB);
  storeAndWait(wordAt(mmio::kSoftReset), kNcHeld);
}

/// Takes each semaphore through all of its values, and leaves it at 0.
void sweepSemaphores() {
  constexpr uint32_t kLargestValue = 15;
  for (uint32_t index = 0; index < kSemaphoreCount; ++index)
#pragma nounroll
    for (uint32_t step = 0; step < 2 * kLargestValue; ++step)
      storeAndWait(wordAt(mmio::kSemaphores + 4 * index), /*takes=*/step >= kLargestValue);
}

/// A tile product may have been cut off among the upper address modes. Only an address mode can switch back (RWCs.md).
void returnToLowerAddressModes() {
  constexpr uint32_t kBlockMode = 1;
  constexpr Field kLower = thread_config::AddressMode{0}.biasClear(),
                  kUpper = thread_config::AddressMode{4}.biasClear();
  push<encode(wormhole::Opcode::SETC16, kLower.word, kLower(1))>();
  push<encode(wormhole::Opcode::SETC16, kUpper.word, kUpper(1))>();
  push<encode(wormhole::Opcode::ZEROACC, 0, kBlockMode, /*addressMode=*/0, 0)>();
}

void drainOwnThread(uint32_t thread) {
  constexpr uint32_t kLongestRecording = 64;
  awaitThreadIdle();
  // A REPLAY may still be recording, and would swallow the next program's first instructions.
#pragma nounroll
  for (uint32_t count = 0; count < kLongestRecording; ++count)
    push<encode(wormhole::Opcode::NOP)>();
  if (thread == kMathThread)
    returnToLowerAddressModes();
  awaitThreadIdle();
  storeAndWait(isDrained(thread), 1);
}

void storeConfig(Field field, uint32_t word) { storeAndWait(wordAt(mmio::kConfig + 4 * field.word), word); }

} // namespace

extern "C" void drainMath() {
  do {
    freeBanks();
    sweepSemaphores();
  } while (!isDrained(kUnpackThread) || !isDrained(kPackThread));
  drainOwnThread(kMathThread);
}

/// Only an empty thread can hand banks to the matrix unit.
extern "C" void drainUnpack() {
  constexpr uint32_t kBothSources = 3;
  drainOwnThread(kUnpackThread);
  while (!isDrained(kMathThread)) {
    freeBanks();
    push<encode(wormhole::Opcode::SETDVALID, kBothSources)>();
    awaitThreadIdle();
    sweepSemaphores();
  }
}

extern "C" void drainPack() { drainOwnThread(kPackThread); }

extern "C" void startUnpack(), startMath(), startPack();

extern "C" void startThreads() {
  storeConfig(config::threadResetPc(kUnpackThread), reinterpret_cast<uintptr_t>(startUnpack));
  storeConfig(config::threadResetPc(kMathThread), reinterpret_cast<uintptr_t>(startMath));
  storeConfig(config::threadResetPc(kPackThread), reinterpret_cast<uintptr_t>(startPack));
  storeConfig(config::kThreadResetPcEnable, config::kThreadResetPcEnable.mask());
  wordAt(mmio::kSoftReset) = kNcHeld;
}

static_assert(kDrainedAddress == 0x20);
asm(R"(
  .macro entry name, work
  .globl \name
\name:
  li sp, 0xFFB00800
  jal \work
1:
  j 1b
  .endm

  .section .text.start, "ax"
  entry _start, startThreads
  .org 0x20
  .zero 48
  entry startUnpack, drainUnpack
  entry startMath, drainMath
  entry startPack, drainPack
)");

} // namespace tilewright::dispatch
