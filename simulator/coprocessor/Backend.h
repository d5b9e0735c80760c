#pragma once

// The state that the units share, and the rules that hold between them.
//
// An instruction takes effect all at once, so a missing wait would go unseen in the data. Instead each thread numbers
// its instructions and keeps, for each unit, the number up to which it has waited. A rule is broken when something
// touches what an instruction beyond that number uses, however the timing happened to fall.

#include "simulator/coprocessor/Coprocessor.h"
#include "simulator/coprocessor/Dst.h"
#include "tilewright/chip/Instructions.h"

#include <algorithm>
#include <bit>
#include <bitset>

namespace tilewright::simulator::coprocessor {

using Time = Coprocessor::Time;
using wormhole::Field;
using wormhole::field;
using wormhole::Opcode;
namespace config = wormhole::config;
namespace thread_config = wormhole::thread_config;

/// The units that work on after the thread has moved on, in the order of STALLWAIT's conditions.
enum Unit : uint8_t { kUnpacker0, kUnpacker1, kPacker0, kMatrix = kPacker0 + wormhole::kPackers, kVector, kUnitCount };
inline constexpr uint32_t kAllPackers = 15 << kPacker0, kAllUnits = (1 << kUnitCount) - 1;

/// A position, and a saved one to come back to.
struct Counter {
  uint32_t mask;
  uint32_t value = 0, mark = 0;
  /// False while it holds whatever an earlier program left.
  bool isSet = false;

  void set(uint32_t to) {
    value = mark = to & mask;
    isSet = true;
  }
  void add(uint32_t step, bool fromMark = false) {
    if (fromMark)
      value = mark = (mark + step) & mask;
    else
      value = (value + step) & mask;
  }
};

/// X, Y, Z and W of one channel of an unpacker or of the packers (ADCs.md).
struct Channel {
  Counter x{0x3FFFF}, y{0x1FFF}, z{0xFF}, w{0xFF};

  Counter &operator[](uint32_t dimension) { return dimension == 0 ? x : dimension == 1 ? y : dimension == 2 ? z : w; }
};
using Channels = std::array<Channel, 2>;

struct Thread {
  uint32_t index = 0;
  std::array<uint16_t, thread_config::kWords> config{};
  std::array<uint32_t, wormhole::kScalarRegisters> registers{};

  // The row counters of the matrix and vector units (RWCs.md).
  Counter srcA{63}, srcB{63}, dst{1023}, fidelity{3};
  bool upperAddressModes = false;

  /// Of unpacker 0, unpacker 1 and the packers.
  std::array<Channels, 3> addressCounters;
  std::array<uint32_t, wormhole::kUnpackers> unpackRow{}, unpackContext{};

  /// The number of the current instruction, from 1.
  uint64_t sequence = 0;
  struct UnitUse {
    Time acceptsAt = 0, idleAt = 0;
    /// Instruction numbers: the last for this unit, the last that touched Dst, and the last known to have finished.
    uint64_t last = 0, lastOnDst = 0, awaited = 0;
  };
  std::array<UnitUse, kUnitCount> units;

  /// The units for which instruction `number` must not be, because it would race a write of their configuration.
  struct {
    uint64_t number = 0;
    uint32_t units = 0;
  } afterWrcfg;

  uint32_t operator[](Field field) const { return field.extract(config[field.word]); }
  void step(Counter &counter, thread_config::Step step) const;
  void applyAddressMode(uint32_t mode, bool withFidelity);
  /// Notes that these units have finished all instructions up to `number`.
  void await(uint32_t unitMask, uint64_t number);
};

/// The vector unit's generators of random numbers: a shift register in each lane (VectorUnit.md).
struct RandomLanes {
  std::array<uint32_t, wormhole::kVectorLanes> states{};

  static uint32_t next(uint32_t state) { return ~std::popcount(state & 0x80200003) << 31 | state >> 1; }
  void seed(uint32_t value);
};

/// SrcA or SrcB: the unpacker fills one bank while the matrix unit reads the other (SrcASrcB.md).
struct Source {
  struct Bank {
    alignas(64) std::array<Row, wormhole::kSrcRows> rows{};
    bool isFull = false;
    /// When it last changed hands.
    Time since = 0;

    void fill(uint32_t value) {
      for (Row &row : rows)
        row.fill(value);
    }
  };
  std::array<Bank, 2> banks;
  uint32_t unpackerIndex = 0, matrixIndex = 0;

  Bank &unpackerBank() { return banks[unpackerIndex]; }
  Bank &matrixBank() { return banks[matrixIndex]; }
};

class Backend {
public:
  /// What ZEROSRC calls minus infinity.
  static constexpr uint32_t kAllOnes = kTf32Bits;

  Backend(absl::Span<uint8_t> l1, Coprocessor::Listener &listener, Coprocessor::Options options);

  absl::Span<uint8_t> l1;
  Coprocessor::Listener &listener;
  Coprocessor::Options options;
  Coprocessor::Statistics statistics;

  std::array<Thread, wormhole::kTensixThreads> threads;
  std::array<Source, wormhole::kUnpackers> sources;
  Dst dst;
  RandomLanes random;
  /// Columns that the vector unit's lane configuration hides from the matrix unit's moves.
  uint32_t unmovedColumns = 0;
  /// Set when something happens that another thread may be waiting for.
  bool changed = false;

  // The current instruction. A unit may delay `time`; the thread's next instruction comes one cycle later.
  Thread *thread = nullptr;
  uint32_t word = 0, pc = 0;
  Time time = 0;

  void stallUntil(Time until) { time = std::max(time, until); }
  /// Gives the instruction to a unit, which takes its next after `interval` cycles, and finishes after `latency`.
  void occupy(Unit unit, Time interval, Time latency);

  void touchL1(uint32_t address, uint32_t bytes, bool writes) {
    listener.touchesL1(thread->index, pc, address, bytes, writes);
  }

  // Reports on the current instruction. The text continues a sentence that starts with the instruction.
  void brokenRule(const char *text);
  void undefined(const char *text);
  void unsupported(const char *feature);

  /// A field of the configuration state that the current thread has chosen.
  uint32_t operator[](Field field) const { return field.extract(config_[state()][field.word]); }
  uint32_t state() const { return (*thread)[thread_config::kState]; }
  uint32_t readConfig(uint32_t state, uint32_t index) const { return config_[state][index]; }
  /// Returns the units that would see a difference.
  uint32_t writeConfig(uint32_t state, uint32_t index, uint32_t value, bool byCore = false);
  /// Zeroes the words of the unpackers and packers.
  void clearUnitConfig() {
    constexpr uint32_t kFirstUnitWord = 52;
    for (auto &words : config_)
      std::fill(&words[kFirstUnitWord], &words[config::kFirstGlobalWord], 0);
  }
  void requireConfigured(Field field) {
    if (!configured_[state()][field.word]) [[unlikely]]
      reportUnconfigured(field);
  }
  DataFormat srcFormat(uint32_t source) const {
    const Backend &self = *this;
    if (source == 0)
      return DataFormat(self[config::kSrcAOverride] ? self[config::kSrcAOverrideFormat] : self[config::kSrcAFormat]);
    return DataFormat(self[config::kSrcBOverride] ? self[config::kSrcBOverrideFormat] : self[config::kSrcBFormat]);
  }

  uint32_t valueOf(const Counter &counter) {
    if (!counter.isSet) [[unlikely]]
      brokenRule("uses a counter that nothing has set, and an earlier program may have left anything in it");
    return counter.value;
  }
  /// The sum of a channel's Y, Z and W counters, each times its stride, and the base.
  uint32_t offsetOf(const Channel &channel, const config::Strides &strides);
  /// The Dst row that an instruction of the matrix or vector unit means by `offset`.
  uint32_t dstRow(uint32_t offset) {
    return (offset + (*thread)[thread_config::kDstOffset] + valueOf(thread->dst) + (*this)[config::kDstBase]) & 0x3FF;
  }

  /// Gives the unpacker's bank to the matrix unit.
  void handOver(uint32_t source, Time at);

  // Each access to Dst is announced, for rows within one aligned group of eight.
  void willReadDst(Unit unit, Dst::Address at, uint32_t rows, uint32_t columns = Dst::kAllColumns) {
    if (options.checkRules || options.keepsTime)
      noteDstRead(unit, at, rows, columns);
  }
  void willWriteDst(Unit unit, Dst::Address at, Time latency) {
    if (options.checkRules || options.keepsTime)
      noteDstWrite(unit, at, latency);
  }
  void willClearDst(uint32_t firstCellRow, uint32_t count);
  /// Before a semaphore tells another thread that Dst is ready, or free.
  void requireDstIdle();

private:
  struct Access {
    uint64_t number = 0;
    uint8_t thread = 0;
    Unit unit = kMatrix;
  };
  struct DstBlock {
    Access write, pack;
    Time readableAt = 0;
  };

  void report(const char *text, const char *more = "");
  void reportUnconfigured(Field field);
  void noteDstRead(Unit unit, Dst::Address at, uint32_t rows, uint32_t columns);
  void noteDstWrite(Unit unit, Dst::Address at, Time latency);
  Access access(Unit unit);
  bool isPending(const Access &access) const {
    return access.number > threads[access.thread].units[access.unit].awaited;
  }
  void requireUnused(const DstBlock &block, Unit writer);
  void requireUnitsIdle(uint32_t unitMask, bool byCore);

  std::array<std::array<uint32_t, config::kWords>, 2> config_{};
  std::array<std::bitset<config::kWords>, 2> configured_;
  std::array<DstBlock, wormhole::kDstRows16 / 8> dstBlocks_;
};

inline void Backend::occupy(Unit unit, Time interval, Time latency) {
  Thread::UnitUse &use = thread->units[unit];
  use.acceptsAt = time + interval;
  use.idleAt = std::max(use.idleAt, time + latency);
  use.last = thread->sequence;
  if (thread->afterWrcfg.number == thread->sequence && thread->afterWrcfg.units >> unit & 1) [[unlikely]]
    brokenRule("uses configuration that the WRCFG just before it has not written yet; put a NOP between them");
}

} // namespace tilewright::simulator::coprocessor
