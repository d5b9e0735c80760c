#pragma once

// What the Buffer and Program handles point to. Enqueued commands hold these, so they must not hold the engine.

#include "runtime/Allocator.h"
#include "runtime/dispatcher/Protocol.h"
#include "tilewright/binary/Binary.h"

namespace tilewright::runtime {

class Engine;
struct Request;

struct BufferState {
  std::weak_ptr<Engine> owner;
  Binding binding;
  /// The planes, one after the other.
  Allocation memory;

  uint32_t baseOf(size_t plane) const { return memory->address + (plane ? binding.planes[0].bytesPerChannel() : 0); }
};

struct ProgramState {
  std::weak_ptr<Engine> owner;
  /// Without its weights and its segments' bytes.
  Binary binary;
  uint32_t number = 0;
  Allocation weights;
  Allocation scratch;
  bool hasLoops = false;
  Allocation code;
  std::vector<dispatch::LaunchSegment> segments;
  std::shared_ptr<const ProgramState> probe;
  std::vector<std::shared_ptr<const ProgramState>> schedules;
};

/// Brings a program that prepares into the workers' L1 with its resident weights, ahead of its first call.
std::vector<Request> preparationOf(std::shared_ptr<const ProgramState> program);

template <typename Number>
constexpr Number roundUp(Number value, uint32_t unit) {
  return (value + unit - 1) / unit * unit;
}

} // namespace tilewright::runtime
