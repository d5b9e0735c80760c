// The wait gates, the sync unit, and the order in which threads run (STALLWAIT.md, SEMWAIT.md and SyncUnit.md).

#include "simulator/coprocessor/Coprocessor.h"

#include "simulator/coprocessor/FrontEnd.h"
#include "simulator/coprocessor/MatrixUnit.h"
#include "simulator/coprocessor/Packers.h"
#include "simulator/coprocessor/ScalarUnit.h"
#include "simulator/coprocessor/Unpacker.h"
#include "simulator/coprocessor/VectorUnit.h"
#include "tilewright/chip/SoftReset.h"

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace tilewright::simulator {

using namespace coprocessor;

namespace {

using enum Opcode;
namespace block = wormhole::block;
namespace until = wormhole::until;

enum class Kind : uint8_t { Unknown, Sync, Unpack, Pack, Matrix, Vector, Scalar, Configuration, Miscellaneous };

/// What the gate must know of an opcode.
struct Traits {
  Kind kind = Kind::Unknown;
  /// Whether its effect can be seen from outside, or depends on what happens there.
  bool isVisible = false;
  /// The bits of a wait that hold it up, and the banks that it needs, as conditions of STALLWAIT.
  uint16_t blockedBy = 0, needs = 0;
};

constexpr std::array<Traits, 256> kTraits = [] {
  std::array<Traits, 256> table;
  auto set = [&](std::initializer_list<Opcode> opcodes, Traits traits) {
    for (Opcode opcode : opcodes)
      table[static_cast<uint8_t>(opcode)] = traits;
  };
  set({ATGETM, ATRELM, SEMINIT, SEMPOST, SEMGET, SEMWAIT}, {Kind::Sync, true, block::kSync});
  set({STALLWAIT}, {Kind::Sync, false, block::kAll});
  set({UNPACR, UNPACR_NOP}, {Kind::Unpack, true, block::kDataMovement | block::kUnpack});
  set({PACR}, {Kind::Pack, true, block::kDataMovement | block::kPack});
  set({MVMUL, ELWMUL, ELWADD, ELWSUB, GMPOOL, GAPOOL},
      {Kind::Matrix, false, block::kMatrix, until::kSrcAValid | until::kSrcBValid});
  set({MOVA2D}, {Kind::Matrix, false, block::kMatrix, until::kSrcAValid});
  set({MOVB2D, MOVB2A, TRNSPSRCB}, {Kind::Matrix, false, block::kMatrix, until::kSrcBValid});
  set({MOVD2A, MOVD2B, ZEROACC, ZEROSRC, GATESRCRST, CLEARDVALID, SETRWC, INCRWC},
      {Kind::Matrix, false, block::kMatrix});
  for (auto opcode = static_cast<uint8_t>(SFPLOAD); opcode <= static_cast<uint8_t>(SFPLUTFP32); ++opcode)
    table[opcode] = {Kind::Vector, false, block::kVector};
  set({SETDMAREG, ADDDMAREG, MULDMAREG, REG2FLOP, DMANOP},
      {Kind::Scalar, false, block::kDataMovement | block::kScalar});
  set({STOREREG}, {Kind::Scalar, true, block::kDataMovement | block::kScalar});
  set({WRCFG, RDCFG, SETC16, RMWCIB0, RMWCIB1, RMWCIB2, RMWCIB3}, {Kind::Configuration, false, block::kConfig});
  set({SETADC, SETADCXX, SETADCXY, INCADCXY, ADDRCRXY, SETADCZW, INCADCZW, ADDRCRZW, SETDVALID},
      {Kind::Miscellaneous, false, block::kDataMovement});
  set({NOP}, {Kind::Miscellaneous});
  return table;
}();

constexpr uint32_t kBankConditions = until::kSrcAFree | until::kSrcBFree | until::kSrcAValid | until::kSrcBValid;

/// A STALLWAIT or SEMWAIT. It stays here until it has held up an instruction, since only then has the thread waited.
struct Wait {
  uint32_t blocks = 0;
  /// Conditions that have yet to be met.
  uint32_t banks = 0, semaphores = 0, semaphoreConditions = 0;
  /// When those that have been met let the thread go on.
  Time endsAt = 0;
  /// The units that it waits for, and its own number.
  uint32_t units = 0;
  uint64_t number = 0;
  bool isSemaphoreWait = false;
};

struct Gate {
  Gate(uint32_t thread, bool keepsTime) : frontEnd(thread, keepsTime) {}

  FrontEnd frontEnd;
  Wait wait;
  /// When the next instruction can pass.
  Time opensAt = 0;
  /// When the instruction at the gate is due, if the clock is all that it waits for.
  Time dueAt = Coprocessor::kNever;
  /// What else it waits for, if anything.
  const char *obstacle = nullptr;
  uint32_t word = 0, pc = 0;
  /// Whether a core has been told to wait for this thread.
  bool isWatched = false;

  bool isStopped() const { return obstacle || dueAt != Coprocessor::kNever; }
};

struct Semaphore {
  uint32_t value = 0, maximum = 0;
};

} // namespace

class Coprocessor::Implementation {
public:
  Implementation(absl::Span<uint8_t> l1, Listener &listener, Options options)
      : backend(l1, listener, options),
        gates{{{0, options.keepsTime}, {1, options.keepsTime}, {2, options.keepsTime}}} {}

  void run(uint32_t thread);
  /// Runs the threads that another may have freed, until none can move.
  void resumeThreads();
  void notify(uint32_t thread);
  void changeSemaphore(uint32_t index, uint32_t value, Time time);
  void resetUnits();
  /// Makes a core's store the subject of reports.
  void beginStore(uint32_t thread, uint32_t pc, Time time);

  Backend backend;
  std::array<Gate, wormhole::kTensixThreads> gates;
  std::array<Semaphore, wormhole::kSemaphoreCount> semaphores;
  Packers packers{backend};
  Time now = 0;

private:
  const char *awaitBanks(uint32_t conditions, Time &time);
  void checkSemaphores(Wait &wait, Time time);
  bool wouldReleaseEarly(uint32_t word);
  const char *findObstacle(Gate &gate, const Traits &traits, Time &time);
  void execute(Gate &gate, Kind kind);
  void synchronise(Gate &gate);
  void latchWait(Gate &gate);

  VectorUnit vectorUnit_{backend};
  Unpackers unpackers_{backend};
  struct Mutex {
    const Gate *holder = nullptr;
    Time since = 0;
  };
  std::array<Mutex, 8> mutexes_;
};

/// Returns the first bank that is in the wrong hands, or else delays `time` until all changed hands.
[[gnu::always_inline]] inline const char *Coprocessor::Implementation::awaitBanks(uint32_t conditions, Time &time) {
  static constexpr const char *kObstacles[] = {"the matrix unit to release SrcA", "the matrix unit to release SrcB",
                                               "the unpacker to fill SrcA", "the unpacker to fill SrcB"};
#pragma unroll
  for (uint32_t i = 0; i < 4; ++i) {
    if (!(conditions & until::kSrcAFree << i))
      continue;
    bool wantsFull = i >= 2;
    Source &source = backend.sources[i % 2];
    const Source::Bank &bank = wantsFull ? source.matrixBank() : source.unpackerBank();
    if (bank.isFull != wantsFull)
      return kObstacles[i];
    time = std::max(time, bank.since);
  }
  return nullptr;
}

void Coprocessor::Implementation::checkSemaphores(Wait &wait, Time time) {
  if (!wait.semaphores)
    return;
  for (uint32_t index = 0; index < semaphores.size(); ++index) {
    auto [value, maximum] = semaphores[index];
    uint32_t states = (value == 0 ? wormhole::kWhileZero : 0) | (value >= maximum ? wormhole::kWhileFull : 0);
    if (wait.semaphores >> index & 1 && states & wait.semaphoreConditions)
      return;
  }
  wait.semaphores = 0;
  wait.endsAt = std::max(wait.endsAt, time + 2);
  backend.changed = true;
}

void Coprocessor::Implementation::changeSemaphore(uint32_t index, uint32_t value, Time time) {
  semaphores[index].value = std::clamp(static_cast<int32_t>(value), 0, 15);
  for (Gate &gate : gates)
    checkSemaphores(gate.wait, time);
  backend.listener.semaphoreChanged(index);
}

/// SETRWC waits for no bank. But the matrix unit runs ahead of the clock here, and must not overtake the UNPACR_NOP
/// that is about to give it the bank which it releases.
bool Coprocessor::Implementation::wouldReleaseEarly(uint32_t word) {
  return std::ranges::any_of(gates, [&](const Gate &other) {
    uint32_t source = field<UNPACR_NOP, "unpacker">(other.word);
    return other.isStopped() && wormhole::opcodeOf(other.word) == UNPACR_NOP &&
           field<SETRWC, "release">(word) >> source & 1 && !backend.sources[source].matrixBank().isFull;
  });
}

/// Returns what the instruction at the gate waits for, or else delays `time` until it can pass.
const char *Coprocessor::Implementation::findObstacle(Gate &gate, const Traits &traits, Time &time) {
  Opcode opcode = wormhole::opcodeOf(gate.word);
  if (Wait &wait = gate.wait; wait.blocks) {
    const char *bank = awaitBanks(wait.banks, wait.endsAt);
    if (!bank)
      wait.banks = 0;
    if (wait.blocks & traits.blockedBy || wait.blocks == block::kAll) {
      if (bank || wait.semaphores)
        return bank ? bank : "a semaphore";
      time = std::max(time, wait.endsAt);
      gate.opensAt = time;
      backend.thread->await(wait.units, wait.number);
      wait = {};
    }
  }
  if (traits.needs)
    return awaitBanks(traits.needs, time);
  if (!traits.isVisible)
    return opcode == SETRWC && wouldReleaseEarly(gate.word) ? "the unpacker to hand a bank over" : nullptr;

  if (traits.kind == Kind::Pack) {
    time = std::max(time, packers.acceptsAt(gate.word));
  } else if (traits.kind == Kind::Unpack) {
    const Source::Bank *bank = unpackers_.awaitedBank(gate.word);
    if (bank && bank->isFull)
      return field<UNPACR, "unpacker">(gate.word) ? "the matrix unit to release SrcB"
                                                  : "the matrix unit to release SrcA";
    time = std::max({time, unpackers_.acceptsAt(gate.word), bank ? bank->since : 0});
  } else if (opcode == ATGETM || opcode == ATRELM) {
    uint32_t index = field<ATGETM, "mutex">(gate.word);
    if (index == 1 || index >= mutexes_.size())
      return "a mutex that does not exist";
    if (opcode == ATGETM && mutexes_[index].holder && mutexes_[index].holder != &gate)
      return "a mutex";
    time = std::max(time, mutexes_[index].since);
  }
  return nullptr;
}

void Coprocessor::Implementation::latchWait(Gate &gate) {
  uint32_t word = backend.word;
  Thread &thread = *backend.thread;
  bool isSemaphoreWait = wormhole::opcodeOf(word) == SEMWAIT && field<SEMWAIT, "condition">(word);
  Wait &wait = gate.wait;
  bool losesUnits = false;
  for (uint32_t unit = 0; unit < kUnitCount; ++unit)
    losesUnits |= wait.units >> unit & 1 && thread.units[unit].last > thread.units[unit].awaited;
  if (wait.isSemaphoreWait || losesUnits)
    backend.brokenRule("replaces an earlier wait that may not be over; every wait should block the sync unit");

  uint32_t blocks = field<STALLWAIT, "block">(word);
  wait = {.blocks = blocks ? blocks : block::kMatrix,
          .endsAt = backend.time + 2,
          .number = thread.sequence,
          .isSemaphoreWait = isSemaphoreWait};
  if (isSemaphoreWait) {
    wait.semaphores = field<SEMWAIT, "semaphores">(word);
    wait.semaphoreConditions = field<SEMWAIT, "condition">(word);
    return checkSemaphores(wait, backend.time);
  }
  uint32_t conditions = wormhole::opcodeOf(word) == STALLWAIT ? field<STALLWAIT, "condition">(word) : 0;
  if (!conditions)
    conditions = until::kScalarIdle | until::kUnpackersIdle | until::kPackersIdle;
  wait.banks = conditions & kBankConditions;
  wait.units = (conditions / until::kUnpacker0Idle & ((1 << kVector) - 1)) |
               (conditions & until::kVectorIdle ? 1 << kVector : 0);
  for (uint32_t unit = 0; unit < kUnitCount; ++unit)
    if (wait.units >> unit & 1)
      wait.endsAt = std::max(wait.endsAt, thread.units[unit].idleAt + 1);
}

void Coprocessor::Implementation::synchronise(Gate &gate) {
  uint32_t word = backend.word;
  Opcode opcode = wormhole::opcodeOf(word);
  if (opcode == STALLWAIT || opcode == SEMWAIT)
    return latchWait(gate);
  if (opcode == ATGETM || opcode == ATRELM) {
    if (Mutex &mutex = mutexes_[field<ATGETM, "mutex">(word)]; opcode == ATGETM || mutex.holder == &gate)
      mutex = {opcode == ATGETM ? &gate : nullptr, backend.time + 1};
    backend.changed = true;
    return;
  }
  if (opcode != SEMINIT)
    backend.requireDstIdle();
  for (uint32_t index = 0; index < semaphores.size(); ++index) {
    if (!(field<SEMINIT, "semaphores">(word) >> index & 1))
      continue;
    uint32_t value = semaphores[index].value + (opcode == SEMPOST ? 1 : -1);
    if (opcode == SEMINIT) {
      value = field<SEMINIT, "value">(word);
      semaphores[index].maximum = field<SEMINIT, "maximum">(word);
    }
    changeSemaphore(index, value, backend.time);
  }
}

void Coprocessor::Implementation::execute(Gate &gate, Kind kind) {
  if (kind != Kind::Vector)
    vectorUnit_.catchUp(kind == Kind::Sync);
  switch (kind) {
  case Kind::Sync:
    return synchronise(gate);
  case Kind::Unpack:
    return unpackers_.execute();
  case Kind::Pack:
    packers.execute();
    while (!backend.options.keepsTime && packers.nextLanding() != kNever)
      packers.land();
    return;
  case Kind::Matrix:
    return executeMatrix(backend);
  case Kind::Vector:
    return vectorUnit_.execute();
  case Kind::Scalar:
    return executeScalar(backend);
  case Kind::Configuration:
    return executeConfiguration(backend);
  case Kind::Miscellaneous:
    return executeMiscellaneous(backend);
  case Kind::Unknown:
    return backend.unsupported("this instruction");
  }
}

void Coprocessor::Implementation::run(uint32_t thread) {
  Gate &gate = gates[thread];
  backend.thread = &backend.threads[thread];
  gate.obstacle = nullptr;
  gate.dueAt = kNever;
  bool moved = false;
  while (const FrontEnd::Instruction *instruction = gate.frontEnd.front()) {
    // Loading these back from the gate would make one wide load wait for two narrow stores.
    const uint32_t word = instruction->word, pc = instruction->pc;
    gate.word = word;
    gate.pc = pc;
    const Traits &traits = kTraits[word >> 24];
    Time time = std::max(instruction->time, gate.opensAt);
    if ((gate.obstacle = findObstacle(gate, traits, time)))
      break;
    if (traits.isVisible && time > now && backend.options.keepsTime) {
      gate.dueAt = time;
      break;
    }
    backend.word = word;
    backend.pc = pc;
    backend.time = time;
    ++backend.thread->sequence;
    ++backend.statistics.instructions;
    execute(gate, traits.kind);
    gate.opensAt = backend.time + 1;
    gate.frontEnd.pop(backend.time);
    moved = true;
  }
  if (moved)
    notify(thread);
}

void Coprocessor::Implementation::resumeThreads() {
  while (std::exchange(backend.changed, false))
    for (uint32_t thread = 0; thread < gates.size(); ++thread)
      if (gates[thread].obstacle)
        run(thread);
}

void Coprocessor::Implementation::notify(uint32_t thread) {
  if (std::exchange(gates[thread].isWatched, false))
    backend.listener.threadProgressed(thread);
}

void Coprocessor::Implementation::resetUnits() {
  std::destroy_at(&packers);
  std::construct_at(&packers, backend);
  std::destroy_at(&vectorUnit_);
  std::construct_at(&vectorUnit_, backend);
  for (Thread &thread : backend.threads)
    thread.await(kAllUnits, thread.sequence);
  backend.clearUnitConfig();
}

void Coprocessor::Implementation::beginStore(uint32_t thread, uint32_t pc, Time time) {
  backend.thread = &backend.threads[thread];
  backend.word = 0;
  backend.pc = pc;
  backend.time = time;
}

Coprocessor::Coprocessor(absl::Span<uint8_t> l1, Listener &listener, Options options)
    : implementation_(std::make_unique<Implementation>(l1, listener, options)) {}

Coprocessor::~Coprocessor() = default;

Coprocessor::Time Coprocessor::push(uint32_t thread, uint32_t word, uint32_t pc, Time time) {
  Gate &gate = implementation_->gates[thread];
  if (gate.frontEnd.isFull()) {
    gate.isWatched = true;
    return kNever;
  }
  Time accepted = gate.frontEnd.push(word, pc, time);
  if (!gate.isStopped()) {
    implementation_->run(thread);
    implementation_->resumeThreads();
  }
  return accepted;
}

void Coprocessor::advance(Time now) {
  Implementation &self = *implementation_;
  for (Time due; (due = nextEvent()) <= now && due != kNever;) {
    self.now = std::max(self.now, due);
    while (self.packers.nextLanding() <= self.now)
      self.notify(self.packers.land());
    for (uint32_t thread = 0; thread < self.gates.size(); ++thread)
      if (self.gates[thread].dueAt <= self.now)
        self.run(thread);
    self.resumeThreads();
  }
  self.now = std::max(self.now, now);
}

void Coprocessor::softReset(uint32_t bits, Time now) {
  namespace reset = wormhole::reset;
  Implementation &self = *implementation_;
  for (uint32_t thread = 0; thread < self.gates.size(); ++thread)
    if (bits & reset::bitOf(wormhole::Core::T0) << thread)
      self.gates[thread].frontEnd.discardUnexpanded();
  if (!(bits & reset::kAllUnits))
    return;
  advance(now);
  if ((bits & reset::kAllUnits) == reset::kAllUnits)
    self.resetUnits();
  for (uint32_t index = 0; index < wormhole::kUnpackers; ++index) {
    if (!(bits & reset::kSrcA << index))
      continue;
    Source &source = self.backend.sources[index];
    source.unpackerIndex = source.matrixIndex = 0;
    for (Source::Bank &bank : source.banks) {
      bank.isFull = false;
      bank.since = now;
    }
  }
  self.backend.changed = true;
  self.resumeThreads();
}

Coprocessor::Time Coprocessor::nextEvent() const {
  const auto &gates = implementation_->gates;
  return std::min({implementation_->packers.nextLanding(), gates[0].dueAt, gates[1].dueAt, gates[2].dueAt});
}

Coprocessor::Time Coprocessor::idleTime(uint32_t index) {
  Gate &gate = implementation_->gates[index];
  if (!gate.frontEnd.isEmpty() || implementation_->packers.hasLandings(index)) {
    gate.isWatched = true;
    return kNever;
  }
  Thread &thread = implementation_->backend.threads[index];
  thread.await(kAllUnits, thread.sequence);
  thread.afterWrcfg = {};
  Time time = gate.opensAt;
  for (const Thread::UnitUse &use : thread.units)
    time = std::max(time, use.idleAt);
  return time;
}

Coprocessor::Time Coprocessor::mopIdleTime(uint32_t thread) {
  Gate &gate = implementation_->gates[thread];
  Time time = gate.frontEnd.mopIdleTime();
  gate.isWatched |= time == kNever;
  return time;
}

void Coprocessor::writeMopConfig(uint32_t thread, uint32_t index, uint32_t value, uint32_t pc, Time time) {
  FrontEnd &frontEnd = implementation_->gates[thread].frontEnd;
  implementation_->beginStore(thread, pc, time);
  if (std::exchange(frontEnd.mopConfig.at(index), value) != value && frontEnd.mopIdleTime() > time)
    implementation_->backend.brokenRule("changes the MOP configuration while a MOP is queued or being expanded");
}

uint32_t Coprocessor::readConfig(uint32_t word) const {
  const Backend &backend = implementation_->backend;
  if (word < 2 * config::kWords)
    return backend.readConfig(word / config::kWords, word % config::kWords);
  // Each of a thread's words takes sixteen bytes.
  uint32_t index = (word - 2 * config::kWords) / 4, thread = index / thread_config::kWords;
  return word % 4 == 0 && thread < backend.threads.size()
             ? backend.threads[thread].config[index % thread_config::kWords]
             : 0;
}

void Coprocessor::writeConfig(uint32_t thread, uint32_t word, uint32_t value, uint32_t pc, Time time) {
  implementation_->beginStore(thread, pc, time);
  uint32_t state = word >= config::kWords;
  implementation_->backend.writeConfig(state, word - state * config::kWords, value, true);
}

uint32_t Coprocessor::readRegister(uint32_t thread, uint32_t index) const {
  return implementation_->backend.threads[thread].registers.at(index);
}

void Coprocessor::writeRegister(uint32_t thread, uint32_t index, uint32_t value) {
  implementation_->backend.threads[thread].registers.at(index) = value;
}

uint32_t Coprocessor::readSemaphore(uint32_t index) const { return implementation_->semaphores.at(index).value; }

void Coprocessor::writeSemaphore(uint32_t index, uint32_t value) {
  implementation_->changeSemaphore(index, readSemaphore(index) + (value & 1 ? -1 : 1), implementation_->now);
  implementation_->resumeThreads();
}

std::string Coprocessor::describeWait(uint32_t thread) const {
  const Gate &gate = implementation_->gates[thread];
  if (!gate.obstacle)
    return {};
  std::string obstacle = gate.obstacle;
  if (const Wait &wait = gate.wait; wait.semaphores && wait.blocks & kTraits[gate.word >> 24].blockedBy) {
    uint32_t index = std::countr_zero(wait.semaphores);
    obstacle = fmt::format("semaphore {}, which is {} of {}", index, readSemaphore(index),
                           implementation_->semaphores[index].maximum);
  }
  const wormhole::InstructionInfo *info = wormhole::findInstruction(wormhole::opcodeOf(gate.word));
  return fmt::format("{} pushed at {:#x} waits for {}", info ? info->name : "an instruction", gate.pc, obstacle);
}

const Coprocessor::Statistics &Coprocessor::statistics() const { return implementation_->backend.statistics; }

} // namespace tilewright::simulator
