#pragma once

#include "simulator/coprocessor/Coprocessor.h"
#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/Wormhole.h"

#include <algorithm>
#include <array>
#include <vector>

namespace tilewright::simulator::coprocessor {

/// One thread's way to its wait gate: a FIFO, the MOP expander, a second FIFO and the replay expander.
class FrontEnd {
public:
  using Time = Coprocessor::Time;

  /// The two words lie apart, or the compiler would load them as one, and stall on the stores that have just set them.
  struct Instruction {
    uint32_t word = 0;
    /// When it reached its present place.
    Time time = 0;
    uint32_t pc = 0;
  };

  FrontEnd(uint32_t thread, bool keepsTime) : pushed_(thread == 0 ? 32 : 16, keepsTime), expanded_(10, keepsTime) {}

  bool isFull() const { return pushed_.isFull(); }
  bool isEmpty() const { return pushed_.isEmpty() && expanded_.isEmpty() && !isExpanding() && !replay_.left; }
  /// Returns the cycle at which there was room.
  Time push(uint32_t word, uint32_t pc, Time time);

  /// What a reset of the thread's core does.
  void discardUnexpanded();

  /// The instruction at the gate, or null.
  const Instruction *front();
  /// The instruction at the gate has passed it, at this cycle.
  void pop(Time time);

  /// kNever while a MOP is queued or being expanded.
  Time mopIdleTime() const { return queuedMops_ || isExpanding() ? Coprocessor::kNever : mopIdleAt_; }
  std::array<uint32_t, wormhole::kMopConfigWords> mopConfig{};

private:
  /// An empty slot remembers when it was vacated, so that back-pressure shows in the time stamps.
  class Fifo {
  public:
    Fifo(uint32_t capacity, bool keepsTime) : capacity_(capacity), keepsTime_(keepsTime) {}

    bool isEmpty() const { return size_ == 0; }
    bool isFull() const { return size_ == capacity_; }
    const Instruction &front() const { return slots_[head_]; }
    Time push(uint32_t word, uint32_t pc, Time time) {
      Instruction &slot = slots_[tail_];
      slot = {word, std::max(time, slot.time), pc};
      tail_ = next(tail_);
      ++size_;
      return slot.time;
    }
    void pop(Time time) {
      slots_[head_].time = time;
      head_ = next(head_);
      // The first slots are the likeliest to be in the host's cache.
      if (--size_ == 0 && !keepsTime_)
        head_ = tail_ = 0;
    }

  private:
    uint32_t next(uint32_t index) const { return index + 1 == capacity_ ? 0 : index + 1; }

    uint32_t capacity_, size_ = 0, head_ = 0, tail_ = 0;
    bool keepsTime_;
    std::array<Instruction, 32> slots_;
  };

  bool isExpanding() const { return expansionNext_ < expansion_.size(); }
  /// Passes an instruction through the MOP expander, and returns when it has left.
  Time forward(uint32_t word, uint32_t pc, Time time);
  void runMopExpander();
  void expandMaskedLoop(uint32_t word);
  void expandNestedLoop();

  Fifo pushed_;
  /// Stands for the FIFOs on both sides of the replay expander.
  Fifo expanded_;

  std::vector<uint32_t> expansion_;
  size_t expansionNext_ = 0;
  uint32_t mopPc_ = 0, mopMaskHigh_ = 0, queuedMops_ = 0;
  Time mopReadyAt_ = 0, mopIdleAt_ = 0;

  std::array<uint32_t, wormhole::kReplaySlots> recorded_{};
  struct Run {
    uint32_t slot = 0, left = 0;
  };
  Run replay_, recording_;
  bool executeRecording_ = false;
  Time recorderReadyAt_ = 0;
  Instruction atGate_;
};

} // namespace tilewright::simulator::coprocessor
