// MOPExpander.md and REPLAY.md.

#include "simulator/coprocessor/FrontEnd.h"

namespace tilewright::simulator::coprocessor {

using wormhole::field;
using wormhole::Opcode;
using wormhole::opcodeOf;

FrontEnd::Time FrontEnd::forward(uint32_t word, uint32_t pc, Time time) {
  // Going back from expanding to forwarding costs a cycle.
  time = expanded_.push(word, pc, std::max(time, mopIdleAt_ + 1));
  mopReadyAt_ = time + 1;
  return time;
}

FrontEnd::Time FrontEnd::push(uint32_t word, uint32_t pc, Time time) {
  Opcode opcode = opcodeOf(word);
  // With nothing ahead of it, an ordinary instruction only passes through the expander.
  if (opcode != Opcode::MOP && opcode != Opcode::MOP_CFG && pushed_.isEmpty() && !expanded_.isFull()) {
    Time accepted = pushed_.push(word, pc, time);
    pushed_.pop(forward(word, pc, std::max(accepted + 1, mopReadyAt_)));
    return accepted;
  }
  queuedMops_ += opcode == Opcode::MOP;
  Time accepted = pushed_.push(word, pc, time);
  runMopExpander();
  return accepted;
}

void FrontEnd::discardUnexpanded() {
  while (!pushed_.isEmpty())
    pushed_.pop(pushed_.front().time);
  expansion_.clear();
  expansionNext_ = queuedMops_ = 0;
}

void FrontEnd::runMopExpander() {
  while (!expanded_.isFull()) {
    if (isExpanding()) {
      mopIdleAt_ = mopReadyAt_ = expanded_.push(expansion_[expansionNext_++], mopPc_, mopReadyAt_) + 1;
      continue;
    }
    if (pushed_.isEmpty())
      return;
    Instruction next = pushed_.front();
    next.time = std::max(next.time + 1, mopReadyAt_);
    if (opcodeOf(next.word) == Opcode::MOP) {
      --queuedMops_;
      mopPc_ = next.pc;
      expansion_.clear();
      expansionNext_ = 0;
      field<Opcode::MOP, "template">(next.word) ? expandNestedLoop() : expandMaskedLoop(next.word);
      mopIdleAt_ = mopReadyAt_ = next.time;
    } else if (opcodeOf(next.word) == Opcode::MOP_CFG) {
      mopMaskHigh_ = field<Opcode::MOP_CFG, "mask">(next.word);
      mopReadyAt_ = next.time + 1;
    } else {
      next.time = forward(next.word, next.pc, next.time);
    }
    pushed_.pop(next.time);
  }
}

void FrontEnd::expandMaskedLoop(uint32_t word) {
  auto [unused, flags, b, a0, a1, a2, a3, skippedA, skippedB] = mopConfig;
  uint32_t skips = mopMaskHigh_ << 16 | field<Opcode::MOP, "mask">(word);
  for (uint32_t i = 0; i <= field<Opcode::MOP, "count">(word); ++i, skips >>= 1) {
    bool skip = skips & 1;
    expansion_.push_back(skip ? skippedA : a0);
    if (!skip && flags & 2)
      expansion_.insert(expansion_.end(), {a1, a2, a3});
    if (flags & 1)
      expansion_.push_back(skip ? skippedB : b);
  }
}

void FrontEnd::expandNestedLoop() {
  auto [outer, inner, start, end0, end1, even, odd, veryLast, last] = mopConfig;
  auto isUsed = [](uint32_t word) { return opcodeOf(word) != Opcode::NOP; };
  outer &= 127;
  inner = (inner & 127) * (isUsed(odd) ? 2 : 1);
  // An erratum of the chip.
  if (outer == 1 && inner == 0 && !isUsed(start) && isUsed(end0))
    outer = 129;
  for (uint32_t i = 1; i <= outer; ++i) {
    if (isUsed(start))
      expansion_.push_back(start);
    for (uint32_t j = 0; j + 1 < inner; ++j)
      expansion_.push_back(j % 2 && isUsed(odd) ? odd : even);
    if (inner)
      expansion_.push_back(i == outer ? veryLast : last);
    if (isUsed(end0))
      expansion_.push_back(end0);
    if (isUsed(end0) && isUsed(end1))
      expansion_.push_back(end1);
  }
}

[[gnu::always_inline]] const FrontEnd::Instruction *FrontEnd::front() {
  while (!replay_.left) {
    if (expanded_.isEmpty())
      return nullptr;
    auto [word, arrival, pc] = expanded_.front();
    atGate_ = {word, std::max(arrival + 1, recorderReadyAt_), pc};
    if (recording_.left ? executeRecording_ : opcodeOf(word) != Opcode::REPLAY)
      return &atGate_;
    if (recording_.left) {
      recorderReadyAt_ = atGate_.time + 1;
      pop(atGate_.time);
      continue;
    }
    expanded_.pop(atGate_.time);
    runMopExpander();
    uint32_t count = field<Opcode::REPLAY, "count">(word);
    (field<Opcode::REPLAY, "record">(word) ? recording_ : replay_) = {field<Opcode::REPLAY, "start">(word),
                                                                      count ? count : 64};
    executeRecording_ = field<Opcode::REPLAY, "execute">(word);
  }
  atGate_.word = recorded_[replay_.slot % recorded_.size()];
  return &atGate_;
}

[[gnu::always_inline]] void FrontEnd::pop(Time time) {
  if (replay_.left) {
    replay_ = {replay_.slot + 1, replay_.left - 1};
    recorderReadyAt_ = time;
    return;
  }
  if (recording_.left) {
    recorded_[recording_.slot % recorded_.size()] = atGate_.word;
    recording_ = {recording_.slot + 1, recording_.left - 1};
  }
  expanded_.pop(time);
  if (isExpanding() || !pushed_.isEmpty())
    runMopExpander();
}

} // namespace tilewright::simulator::coprocessor
