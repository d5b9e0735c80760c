#pragma once

// The contract between the dispatcher and a program's workers. Freestanding, so that firmware can include it.
//
// With every worker's five cores in reset and the program's segments in L1, the dispatcher multicasts LaunchArguments
// to the binary's `argumentsAddress` and releases core B, which starts the others. Segments are rewritten only after
// another program or a failure, so a program must not rely on the initial value of a word that it changes.
//
// Each worker finally adds 1 to Completion::workersDone by NoC atomic, and parks in a self-loop. One that saw a fault
// first writes Completion::fault, and waits for the acknowledgement. When all have reported, they go back into reset.
//
// The two sides' multicasts never meet, on either NoC and whatever their paths. The dispatcher has one under way only
// between the last report and the next release (runtime/dispatcher/Workers.h), and a worker reports only once all of
// its own are acknowledged (codegen/check/Multicasts.cpp).

#include <stdint.h>

namespace tilewright {

/// Followed by one DRAM base for each plane: the inputs' in order, then the outputs'.
struct LaunchArguments {
  /// The address of the Completion; a multiple of 16.
  uint32_t doneAddress;
  /// The high word of its NoC address, in translated coordinates, for NoC 0.
  uint32_t doneTile;
  uint32_t weightsBase;
  uint32_t scratchBase;
};

inline constexpr uint32_t kMaxPlanes = 1020;

struct alignas(16) FaultReport {
  /// One more than the index of the binary's fault message; 0 for no fault.
  uint32_t message;
  /// Replaces "{}" in the message.
  int32_t value;
  uint32_t worker;
  uint32_t zero;
};

struct Completion {
  uint32_t workersDone;
  FaultReport fault;
};

inline constexpr uint32_t kFaultOffset = __builtin_offsetof(Completion, fault);
static_assert(kFaultOffset == 16);

} // namespace tilewright
