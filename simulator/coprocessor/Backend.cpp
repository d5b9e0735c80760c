#include "simulator/coprocessor/Backend.h"

#include "tilewright/chip/Disassemble.h"

#include <random>

namespace tilewright::simulator::coprocessor {
namespace {

/// Instructions between a write by the matrix unit and an SFPLOAD of it (SFPLOAD.md).
constexpr uint64_t kMatrixToLoadGap = 3;
/// The matrix and vector units never stall inside, so this many later instructions outlast one of theirs.
constexpr uint64_t kPipelineDepth = 5;

struct ConfigUsers {
  /// Units that read the changed bits, and those of them that go on reading after an instruction has started.
  uint32_t atStart = 0, throughout = 0;
};

ConfigUsers usersOf(uint32_t index, uint32_t changedBits) {
  ConfigUsers users;
  auto add = [&](bool applies, uint32_t units, bool throughout) {
    users.atStart |= applies ? units : 0;
    users.throughout |= applies && throughout ? units : 0;
  };
  auto within = [&](Field first, Field last) { return changedBits && index >= first.word && index <= last.word; };
  auto touches = [&](auto... fields) { return ((index == fields.word && changedBits & fields.mask()) || ...); };
  using namespace config;

  add(touches(kSrcAFormat, kSrcBFormat, kSrcAOverride, kSrcAOverrideFormat, kMatrixFp32, kMatrixInt8,
              kKeepSrcDenormals),
      1 << kMatrix, true);
  add(touches(kVectorFp32, kSrcBFormat, kSrcBOverride, kSrcBOverrideFormat), 1 << kVector, false);
  add(touches(kDstBase), 1 << kMatrix | 1 << kVector, false);
  add(touches(kDstFormat, kDstOverride, kDstOverrideFormat, kReluMode, kReluThreshold) ||
          within(kPackRead32Bits, Packer{3}.rowsPerFace()),
      kAllPackers, true);
  add(within(kPackInput.x, kPackOutput.base), kAllPackers, false);
  for (uint32_t i = 0; i < wormhole::kPackers; ++i) {
    Packer packer{i};
    add(within(packer.uncompressed(), packer.accumulate()), 1 << (kPacker0 + i), true);
    add(within(packer.exponentSectionSize(), packer.address()) || touches(packer.firstDstRow()), 1 << (kPacker0 + i),
        false);
  }
  for (uint32_t i = 0; i < wormhole::kUnpackers; ++i) {
    Unpacker unpacker{i};
    add(within(unpacker.inputFormat(), unpacker.headerSize()) || within(unpacker.outputFormat(), unpacker.fifoSize()),
        1 << i, true);
    add(within(unpacker.address(), unpacker.addressOffset(3)) || within(unpacker.output().x, unpacker.output().w),
        1 << i, false);
  }
  return users;
}

} // namespace

void Thread::step(Counter &counter, thread_config::Step step) const {
  if ((*this)[step.clear])
    counter.set(0);
  else
    counter.add((*this)[step.increment], (*this)[step.fromMark]);
}

[[gnu::flatten]] void Thread::applyAddressMode(uint32_t index, bool withFidelity) {
  const Thread &self = *this;
  thread_config::AddressMode mode{index + (upperAddressModes || self[thread_config::kUpperAddressModes] ? 4 : 0)};
  step(srcA, mode.srcA());
  step(srcB, mode.srcB());
  if (self[mode.dstToMark()] && !self[mode.dst().clear]) {
    dst.add(self[mode.dst().increment]);
    dst.mark = dst.value;
  } else {
    step(dst, mode.dst());
  }
  if (withFidelity && self[mode.fidelityClear()])
    fidelity.set(0);
  else if (withFidelity)
    fidelity.add(self[mode.fidelityIncrement()]);
  upperAddressModes = !self[mode.biasClear()] && upperAddressModes != ((self[mode.biasIncrement()] & 3) != 0);
}

void Thread::await(uint32_t unitMask, uint64_t number) {
  for (uint32_t unit = 0; unit < kUnitCount; ++unit)
    if (unitMask >> unit & 1)
      units[unit].awaited = std::max(units[unit].awaited, number);
}

/// The specification is silent on this. On ttsim, lane 0 starts 96 steps after the seed, and each further lane two
/// sooner.
void RandomLanes::seed(uint32_t value) {
  for (int steps = 0; steps <= 96; ++steps, value = next(value))
    if (size_t lane = (96 - steps) / 2; steps % 2 == 0 && lane < states.size())
      states[lane] = value;
}

Backend::Backend(absl::Span<uint8_t> l1, Coprocessor::Listener &listener, Coprocessor::Options options)
    : l1(l1), listener(listener), options(options) {
  for (uint32_t i = 0; i < threads.size(); ++i)
    threads[i].index = i;
  if (!options.garbageSeed)
    return;
  std::mt19937 garbage(options.garbageSeed);
  for (uint32_t row = 0; row < wormhole::kDstRows32; ++row)
    std::ranges::generate(dst.storage({row, true}), std::ref(garbage));
  for (Source &source : sources)
    for (Source::Bank &bank : source.banks)
      for (Row &row : bank.rows)
        std::ranges::generate(row, [&] { return garbage() & kTf32Bits; });
  for (Thread &each : threads)
    std::ranges::generate(each.registers, std::ref(garbage));
}

void Backend::report(const char *text, const char *more) {
  // A core's own store has no instruction word.
  std::string subject = word ? wormhole::disassemble(word) : "a store";
  listener.brokenRule(thread->index, pc, subject + " " + text + more);
}

void Backend::brokenRule(const char *text) {
  if (options.checkRules && !listener.tolerates(text, thread->index, pc, word))
    report(text);
}

void Backend::undefined(const char *text) { report(text, ", which is undefined"); }

void Backend::unsupported(const char *feature) { report("is unsupported: the simulator does not model ", feature); }

uint32_t Backend::writeConfig(uint32_t state, uint32_t index, uint32_t value, bool byCore) {
  if (index >= config::kWords) {
    undefined("writes beyond the configuration words");
    return 0;
  }
  if (index == config::kStateReset.word) {
    std::fill_n(config_[state].begin(), config::kFirstGlobalWord, 0);
    configured_[state].set();
    return kAllUnits;
  }
  if (index == config::kInvalidateInstructionCaches.word)
    listener.invalidateInstructionCaches(config::kInvalidateInstructionCaches.extract(value));
  if (index == config::kRandomSeed.word)
    random.seed(value);
  ConfigUsers users = options.checkRules ? usersOf(index, config_[state][index] ^ value) : ConfigUsers{};
  if (state == this->state() || index >= config::kFirstGlobalWord)
    requireUnitsIdle(users.throughout, byCore);
  for (uint32_t each = 0; each < 2; ++each)
    if (each == state || index >= config::kFirstGlobalWord) {
      config_[each][index] = value;
      configured_[each].set(index);
    }
  return users.atStart;
}

void Backend::requireUnitsIdle(uint32_t unitMask, bool byCore) {
  for (uint32_t unit = 0; unitMask >> unit; ++unit)
    for (const Thread &user : threads) {
      const Thread::UnitUse &use = user.units[unit];
      if (!(unitMask >> unit & 1) || use.last <= use.awaited || user[thread_config::kState] != state())
        continue;
      // How a core or another thread has waited cannot be seen from here, so for them the clock decides.
      bool inOrder = &user == thread && !byCore;
      if (inOrder ? unit < kMatrix || user.sequence < use.last + kPipelineDepth : use.idleAt > time)
        return brokenRule("changes configuration that a unit is still using; STALLWAIT for that unit first");
    }
}

void Backend::reportUnconfigured(Field field) {
  brokenRule(("uses configuration word " + std::to_string(field.word) +
              ", which nothing has written, and an earlier program may have left anything in it")
                 .c_str());
}

uint32_t Backend::offsetOf(const Channel &channel, const config::Strides &strides) {
  auto term = [&](const Counter &counter, Field stride) {
    return (*this)[stride] ? valueOf(counter) * (*this)[stride] : 0;
  };
  return (*this)[strides.base] + term(channel.y, strides.y) + term(channel.z, strides.z) + term(channel.w, strides.w);
}

void Backend::handOver(uint32_t source, Time at) {
  Source::Bank &bank = sources[source].unpackerBank();
  if (bank.isFull)
    brokenRule("hands over a bank that the matrix unit has not released; wait until it is free");
  bank.isFull = true;
  bank.since = std::max(bank.since, at);
  sources[source].unpackerIndex ^= 1;
  thread->unpackRow[source] = (*thread)[source ? thread_config::kSrcBBase : thread_config::kSrcABase] << 4;
  changed = true;
}

Backend::Access Backend::access(Unit unit) {
  thread->units[unit].lastOnDst = thread->sequence;
  return {thread->sequence, static_cast<uint8_t>(thread->index), unit};
}

void Backend::noteDstRead(Unit unit, Dst::Address at, uint32_t rows, uint32_t columns) {
  DstBlock &block = dstBlocks_[at.cellRow() / 8];
  bool isPacker = unit < kMatrix;
  if (const Access &write = block.write; write.unit != unit && isPending(write)) {
    if (isPacker)
      brokenRule("packs Dst rows that another unit may still be writing; STALLWAIT for that unit first");
    else if (write.unit == kUnpacker0)
      brokenRule("reads Dst rows that the unpacker may still be writing; STALLWAIT for the unpacker first");
    else if (unit == kVector && write.thread == thread->index && thread->sequence <= write.number + kMatrixToLoadGap)
      brokenRule(
          "reads Dst rows that the matrix unit is still writing; three instructions or a STALLWAIT must come between");
  }
  if (unit != kVector)
    stallUntil(block.readableAt);
  if (isPacker)
    block.pack = access(unit);

  if (!dst.hasFlaws(at, rows))
    return;
  for (uint32_t row = 0; row < rows; ++row) {
    uint32_t flaws = dst.flaws(at + row);
    if (!(flaws & columns))
      continue;
    // Padding may hold anything, so rows that were never written may be packed.
    if (flaws & Dst::kCleared ? unit != kVector : flaws & Dst::kNeverWritten && isPacker)
      continue;
    return brokenRule(flaws & Dst::kCleared ? "reads Dst rows that ZEROACC has left undefined"
                      : flaws & Dst::kNeverWritten
                          ? "reads Dst rows that nothing has written since power-up"
                          : "reads Dst columns that a partial write after ZEROACC has left undefined");
  }
}

void Backend::requireUnused(const DstBlock &block, Unit writer) {
  if (isPending(block.pack))
    brokenRule("overwrites Dst rows that a packer may still be reading; STALLWAIT for the packers first");
  else if (block.write.unit == kUnpacker0 && writer != kUnpacker0 && isPending(block.write))
    brokenRule("overwrites Dst rows that the unpacker may still be writing; STALLWAIT for the unpacker first");
}

void Backend::noteDstWrite(Unit unit, Dst::Address at, Time latency) {
  DstBlock &block = dstBlocks_[at.cellRow() / 8];
  requireUnused(block, unit);
  block.write = access(unit);
  block.readableAt = time + latency;
}

void Backend::willClearDst(uint32_t firstCellRow, uint32_t count) {
  for (uint32_t row = firstCellRow; row < firstCellRow + count; row += 8)
    if (isPending(dstBlocks_[row / 8].pack))
      return requireUnused(dstBlocks_[row / 8], kMatrix);
}

void Backend::requireDstIdle() {
  for (const Thread::UnitUse &use : thread->units)
    if (use.lastOnDst > use.awaited)
      return brokenRule(
          "signals while a unit may still be working on Dst; STALLWAIT for that unit first, and block the sync unit");
}

} // namespace tilewright::simulator::coprocessor
