// ScalarUnit.md, ConfigurationUnit.md and MiscellaneousUnit.md.

#include "simulator/coprocessor/ScalarUnit.h"

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;

/// Copies one register, or an aligned four, to configuration words. Returns the units that would see a difference.
uint32_t copyToConfig(Backend &backend, uint32_t source, uint32_t index, bool wide) {
  uint32_t count = wide ? 4 : 1, units = 0;
  for (uint32_t i = 0; i < count; ++i)
    units |=
        backend.writeConfig(backend.state(), (index & -count) + i, backend.thread->registers[(source & -count) + i]);
  return units;
}

void moveRegisterToFlops(Backend &backend) {
  uint32_t word = backend.word, size = field<REG2FLOP, "size">(word), target = field<REG2FLOP, "target">(word);
  uint32_t source = field<REG2FLOP, "register">(word), flop = field<REG2FLOP, "flop">(word);
  if (target == 0 && flop + config::kFirstScalarUnitWord >= config::kFirstGlobalWord)
    return backend.undefined("writes beyond the words of the unpackers and packers");
  if (target == 0) {
    copyToConfig(backend, source, config::kFirstScalarUnitWord + flop, size == 0);
    return;
  }
  if (target == 1)
    return backend.unsupported("this target");

  uint32_t bits = size ? 64 >> size : 0, shift = 8 * field<REG2FLOP, "byte">(word);
  uint32_t value = bits && shift % bits == 0 ? Field{0, shift, bits}.extract(backend.thread->registers[source]) : 0;
  uint32_t thread = target == 3 ? field<REG2FLOP, "context">(word) : backend.thread->index, unit = flop >> 3 & 3;
  if (thread == 3 || unit == 3)
    return;
  Counter &counter = backend.threads[thread].addressCounters[unit][flop >> 5 & 1][flop & 3];
  (flop & 4 ? counter.mark : counter.value) = value & counter.mask;
  counter.isSet = true;
}

void setThreadConfig(Backend &backend, uint32_t index, uint32_t value) {
  Thread &thread = *backend.thread;
  if (index >= thread.config.size())
    return backend.undefined("writes beyond the thread's configuration words");
  thread.config[index] = value;
  for (uint32_t unpacker = 0; unpacker < wormhole::kUnpackers; ++unpacker)
    if (Field reset = thread_config::unpackContextReset(unpacker); index == reset.word && thread[reset])
      thread.unpackContext[unpacker] = 0;
}

/// Calls `change` with the address counters of each unit that the instruction names.
template <typename Change>
void forAddressCounters(Backend &backend, uint32_t threadPlusOne, Change change) {
  Thread &thread = threadPlusOne ? backend.threads[threadPlusOne - 1] : *backend.thread;
  for (uint32_t unit = 0; unit < thread.addressCounters.size(); ++unit)
    if (field<SETADC, "units">(backend.word) >> unit & 1)
      change(thread.addressCounters[unit]);
}

/// The six instructions that change two dimensions of both channels.
void changeCounterPairs(Backend &backend, Opcode opcode) {
  uint32_t word = backend.word, firstDimension = opcode >= SETADCZW ? 2 : 0;
  bool increments = opcode == INCADCXY || opcode == INCADCZW;
  uint32_t values[] = {field<SETADCXY, "x0">(word), field<SETADCXY, "y0">(word), field<SETADCXY, "x1">(word),
                       field<SETADCXY, "y1">(word)};
  forAddressCounters(backend, word >> 18 & 3, [&](Channels &channels) {
    for (uint32_t i = 0; i < 4; ++i) {
      Counter &counter = channels[i / 2][firstDimension + i % 2];
      if (!increments && !(field<SETADCXY, "mask">(word) >> i & 1))
        continue;
      if (opcode == SETADCXY || opcode == SETADCZW)
        counter.set(values[i]);
      else
        counter.add(values[i], !increments);
    }
  });
}

} // namespace

void executeScalar(Backend &backend) {
  uint32_t word = backend.word;
  auto &registers = backend.thread->registers;
  switch (Opcode opcode = wormhole::opcodeOf(word)) {
  case SETDMAREG: {
    if (field<SETDMAREG, "special">(word))
      return backend.unsupported("reading the packers' state");
    uint32_t index = field<SETDMAREG, "half">(word);
    Field half{index / 2, index % 2 * 16, 16};
    registers[half.word] = (registers[half.word] & ~half.mask()) | half(field<SETDMAREG, "value">(word));
    return;
  }
  case ADDDMAREG:
  case MULDMAREG: {
    uint32_t leftIndex = field<ADDDMAREG, "left">(word), rightIndex = field<ADDDMAREG, "right">(word);
    bool isConstant = field<ADDDMAREG, "rightIsConstant">(word);
    uint32_t left = registers[leftIndex], right = isConstant ? rightIndex : registers[rightIndex];
    registers[field<ADDDMAREG, "result">(word)] =
        opcode == ADDDMAREG ? left + right : (left & 0xFFFF) * (right & 0xFFFF);
    backend.time += isConstant || leftIndex / 4 == rightIndex / 4 ? 2 : 3;
    return;
  }
  case REG2FLOP:
    moveRegisterToFlops(backend);
    backend.time += 1;
    return;
  case STOREREG:
    if (!backend.listener.storeRegister(wormhole::mmio::kPrivateRam + 4 * field<STOREREG, "address">(word),
                                        registers[field<STOREREG, "register">(word)]))
      backend.unsupported("that register");
    backend.time += 2;
    return;
  default:
    return;
  }
}

void executeConfiguration(Backend &backend) {
  uint32_t word = backend.word;
  Thread &thread = *backend.thread;
  switch (Opcode opcode = wormhole::opcodeOf(word)) {
  case SETC16:
    return setThreadConfig(backend, field<SETC16, "word">(word), field<SETC16, "value">(word));
  case WRCFG:
    thread.afterWrcfg = {thread.sequence + 1, copyToConfig(backend, field<WRCFG, "register">(word),
                                                           field<WRCFG, "word">(word), field<WRCFG, "wide">(word))};
    return;
  case RDCFG:
    if (field<RDCFG, "word">(word) >= config::kWords)
      return backend.undefined("reads beyond the configuration words");
    thread.registers[field<RDCFG, "register">(word)] = backend[Field{field<RDCFG, "word">(word)}];
    backend.time += 1;
    return;
  default: {
    uint32_t index = field<RMWCIB0, "word">(word);
    if (index == config::kStateReset.word)
      return;
    Field byte{index, 8 * (static_cast<uint32_t>(opcode) - static_cast<uint32_t>(RMWCIB0)), 8};
    uint32_t mask = byte(field<RMWCIB0, "mask">(word)), old = index < config::kWords ? backend[Field{index}] : 0;
    backend.writeConfig(backend.state(), index, (old & ~mask) | (byte(field<RMWCIB0, "data">(word)) & mask));
  }
  }
}

void executeMiscellaneous(Backend &backend) {
  uint32_t word = backend.word;
  switch (Opcode opcode = wormhole::opcodeOf(word)) {
  case NOP:
    return;
  case SETDVALID:
    for (uint32_t source = 0; source < wormhole::kUnpackers; ++source)
      if (field<SETDVALID, "sources">(word) >> source & 1)
        backend.handOver(source, backend.time + 1);
    return;
  case SETADC:
    return forAddressCounters(backend, field<SETADC, "value">(word) >> 16, [&](Channels &channels) {
      channels[field<SETADC, "channel">(word)][field<SETADC, "dimension">(word)].set(field<SETADC, "value">(word));
    });
  case SETADCXX:
    return forAddressCounters(backend, 0, [&](Channels &channels) {
      channels[0].x.set(field<SETADCXX, "start">(word));
      channels[1].x.set(field<SETADCXX, "end">(word));
    });
  default:
    return changeCounterPairs(backend, opcode);
  }
}

} // namespace tilewright::simulator::coprocessor
