// One tile's own work: the vendor's ways to tilize and untilize, a thread at a time, and the mover. The sources do not
// state the format or the block; these take bf16, in rows of eight tiles, or of seven where banks must not conflict.

#include "test/calibration/Rows.h"
#include "test/coprocessor/Program.h"
#include "test/simulator/Bench.h"

#include <stdexcept>

namespace tilewright::simulator::calibration {
namespace {

using namespace wormhole;
using enum Opcode;
using Tensix = test::Program;

constexpr uint32_t kTimes = 0x20000, kInput = 0x80000, kOutput = 0xC0000;
constexpr uint32_t kTileBytes = 2048, kBlockTiles = 8, kBlocks = 8;
constexpr uint32_t kContextSemaphore = 5;
constexpr config::Unpacker kUnpacker{0};
// Scalar registers.
constexpr uint32_t kZeroWord = 4, kTileUnits = 5, kOffset = 6, kAddress = 8;

/// RISC-V code that feeds a Tensix thread.
class Thread : public Program {
public:
  template <typename... Values>
  Thread &push(Opcode opcode, Values... values) {
    add(toRiscvStream(Tensix::word(opcode, {static_cast<uint32_t>(values)...})));
    return *this;
  }
  void push(const Tensix &program) {
    for (const Tensix::Step &step : program.steps)
      add(toRiscvStream(step.value));
  }
  void configureMop(const Words &words) {
    for (uint32_t index = 0; index < words.size(); ++index)
      store(mmio::kMopConfig + 4 * index, words[index]);
  }
  void configureNestedMop(uint32_t outer, uint32_t start, uint32_t body, uint32_t end0, uint32_t end1) {
    configureMop({outer, 1, start, end0, end1, body, Tensix::word(NOP), body, body});
  }
  void runNestedMop() { push(MOP, 1, 0, 0); }
  void setConfig(Field field, uint32_t reg) {
    push(REG2FLOP, 1, 0, 0, 0, field.word - config::kFirstScalarUnitWord, reg);
  }

  /// Notes the time before and after `rounds` of `body`, with the thread idle.
  template <typename Body>
  void time(uint32_t rounds, Body body) {
    auto mark = [this](uint32_t address) {
      push(STALLWAIT, block::kAll, test::kAllUnitsIdle).push(NOP);
      store(mmio::kThreadIdle, 0).readBack(mmio::kThreadIdle).copy(address, mmio::kWallClockLow);
    };
    mark(kTimes);
    repeat(rounds, body);
    mark(kTimes + 4);
    finish();
  }

  /// The unpacker has two contexts. The core takes one once a semaphore says that it is free, and stores the address.
  template <typename Body>
  void inContext(uint32_t address, Body body) {
    uint32_t semaphore = mmio::kSemaphores + 4 * kContextSemaphore;
    set(kWanted, 2).load(kValue, semaphore).add(rv32::branch(7, kValue, kWanted, -4));
    store(mmio::kConfig + 4 * kUnpacker.address().word, address / 16 - 1).save(semaphore, 0);
    push(STALLWAIT, block::kUnpack | block::kSync, until::kConfigStored);
    body();
    push(SEMGET, 1 << kContextSemaphore);
    push(SETC16, thread_config::unpackContextOffset(0).word, 0);
  }
};

/// Runs the threads' code on cores T0, T1 and T2, and returns the cycles between the marks.
double cyclesOf(const std::array<Program, kTensixThreads> &threads) {
  Bench bench;
  uint32_t reset = kResetAllCores;
  for (uint32_t index = 0; index < kTensixThreads; ++index) {
    const CoreFacts &core = kCores[1 + index];
    if (threads[index].words().empty())
      continue;
    bench.write(kHere, core.resetPc, threads[index].words());
    reset &= ~(1U << core.resetBit);
  }
  bench.write(kHere, mmio::kSoftReset, {reset});
  if (std::string error = bench.wait(); !error.empty())
    throw std::runtime_error(error);
  Words times = bench.read(kHere, kTimes, 2);
  return times[1] - times[0];
}

double perTile(const std::array<Program, kTensixThreads> &threads) {
  return cyclesOf(threads) / (kBlocks * kBlockTiles);
}

uint32_t unpackWord(uint32_t outputY, uint32_t inputZ, bool handOver) {
  return Tensix::word(UNPACR, {0, outputY, 0, 0, inputZ, 0, 0, 0, 1, handOver, 0, 0, 0, 0, 0, 1});
}
/// The vendor's copies hand over an empty bank of SrcB with each of SrcA.
uint32_t clearSrcB() { return Tensix::word(UNPACR_NOP, {1, 1}); }
uint32_t handOverSrcB() { return Tensix::word(UNPACR_NOP, {1, 7}); }

/// Each UNPACR moves `values`.
Thread unpackingThread(uint32_t values, uint32_t modeBits) {
  Tensix setup;
  setup.boot();
  setup.setFormats(DataFormat::Bf16, DataFormat::Bf16, 0);
  setup.configureUnpacker(0, kInput, DataFormat::Bf16, DataFormat::Bf16, modeBits);
  setup.configure(kUnpacker.contextXSize(), modeBits ? kRowWidth : values);
  setup.push(SETADCXX, counters::kUnpacker0, values - 1, 0);
  setup.push(SEMINIT, 2, 0, 1 << kContextSemaphore);
  setup.setRegister(kZeroWord, 0);
  setup.setRegister(kOffset, 0);
  setup.setRegister(kTileUnits, kTileBytes / 16);
  Thread thread;
  thread.push(setup);
  return thread;
}

/// Stands in for the matrix unit, and gives back each pair of banks as soon as it gets them.
Program releasingThread(uint32_t banks) {
  Thread thread;
  thread.repeat(banks, [&] {
    thread.push(STALLWAIT, block::kMatrix | block::kSync, until::kSrcAValid | until::kSrcBValid)
        .push(SETRWC, 3, 0, 0, 0, 0, 15);
  });
  return thread.park();
}

/// A face to a bank: from a tile, four to a context, or gathered from rows that are `rowTiles` wide, two to a context.
double unpackFaces(uint32_t rowTiles = 0) {
  bool tilize = rowTiles != 0;
  uint32_t pitch = rowTiles * 64 / 16, faces = tilize ? 2 : 4;
  Thread thread = unpackingThread(256, tilize ? kUnpacker.tilize()(1) | kUnpacker.tilizePitch()(pitch) : 0);
  thread.configureNestedMop(faces, unpackWord(0, 1, true), clearSrcB(), handOverSrcB(), Tensix::word(NOP));
  thread.time(kBlocks * kBlockTiles * 4 / faces, [&] {
    thread.push(SETADCZW, counters::kUnpacker0, 0, 0, 0, 0, 15);
    thread.inContext(kInput, [&] { thread.runNestedMop(); });
  });
  return perTile({thread, releasingThread(kBlocks * kBlockTiles * 4)});
}

/// One row of a face to an UNPACR, from tile after tile, until a bank holds a row of the block.
double unpackRows() {
  Thread thread = unpackingThread(kRowWidth, 0);
  thread.push(REPLAY, 0, 5, 0, 1).push(DMANOP);
  for (int face = 0; face < 2; ++face)
    thread.add(toRiscvStream(unpackWord(1, 1, false)));
  thread.push(ADDDMAREG, 0, kOffset, kTileUnits, kOffset).push(ADDRCRZW, counters::kUnpacker0, 0, 0, 0, 0, 1);
  uint32_t setOffset =
      Tensix::word(REG2FLOP, {1, 0, 0, 0, kUnpacker.addressOffset().word - config::kFirstScalarUnitWord, kOffset});
  thread.configureMop({0, 1, setOffset, Tensix::word(REPLAY, {0, 5, 0, 0})});
  thread.time(2 * kBlocks, [&] {
    thread.push(SETADCXY, counters::kUnpacker0, 0, 0, 0, 0, 2).push(SETADC, counters::kUnpacker0, 0, 2, 0);
    thread.inContext(kInput, [&] {
      for (uint32_t row = 0; row < 16; ++row) {
        thread.push(MOP, 0, kBlockTiles - 1, 0);
        for (uint32_t word : {unpackWord(0, 0, true), clearSrcB(), handOverSrcB()})
          thread.add(toRiscvStream(word));
        thread.push(SETADCXY, counters::kUnpacker0, 0, 0, 0, 0, 8).push(MULDMAREG, 0, kOffset, kZeroWord, kOffset);
        thread.setConfig(kUnpacker.addressOffset(), kZeroWord);
        thread.push(INCADCXY, counters::kUnpacker0, 0, 0, 1, 0);
      }
    });
  });
  return perTile({thread, releasingThread(kBlocks * 32)});
}

/// Each packer takes `values` at a PACR.
Thread packingThread(uint32_t values) {
  Tensix setup;
  setup.boot();
  setup.configurePackers(kOutput, kBlockTiles * kTileBytes / kPackers, DataFormat::Bf16, DataFormat::Bf16, 0);
  setup.push(SETADCXX, counters::kPackers, values - 1, 0);
  Thread thread;
  thread.push(setup);
  return thread;
}

void setPackerAddress(Thread &thread, uint32_t packer) {
  uint32_t address = (kOutput + packer * kBlockTiles * kTileBytes / kPackers) / 16 - 1;
  thread.push(SETDMAREG, address & 0xFFFF, 0, 2 * kAddress).push(SETDMAREG, address >> 16, 0, 2 * kAddress + 1);
  thread.setConfig(config::Packer{packer}.address(), kAddress);
}

/// A face to each packer. For each tile the address is set, and taken up by a PACR that only flushes.
Thread packTiles(uint32_t tiles) {
  Thread thread = packingThread(256);
  uint32_t nothing = Tensix::word(NOP);
  thread.configureNestedMop(1, nothing, Tensix::word(PACR, {0, 0, 15, 0, 0, 0, 1}), nothing, nothing);
  thread.time(tiles, [&] {
    thread.push(SETADC, counters::kPackers, 0, 3, 0);
    setPackerAddress(thread, 0);
    thread.push(PACR, 0, 0, 15, 0, 0, 1, 0).push(SETDMAREG, 0, 0, 2 * kAddress + 1);
    thread.runNestedMop();
  });
  return thread;
}

/// Eight rows of the block to each packer, a row of a face to a PACR.
double packRows() {
  Thread thread = packingThread(kRowWidth);
  uint32_t packRow = Tensix::word(PACR, {0, 0, 15, 0, 1, 0, 0});
  thread.configureNestedMop(kBlockTiles, packRow, Tensix::word(INCADCXY, {counters::kPackers, 0, 0, 1, 0}), packRow,
                            Tensix::word(INCADCZW, {counters::kPackers, 0, 0, 1, 0}));
  thread.time(kBlocks, [&] {
    for (uint32_t packer = 0; packer < kPackers; ++packer)
      setPackerAddress(thread, packer);
    thread.push(PACR, 0, 0, 15, 0, 0, 1, 0);
    for (uint32_t row = 0; row < 8; ++row) {
      thread.push(SETADC, counters::kPackers, 0, 3, 0).runNestedMop();
      thread.push(ADDRCRXY, counters::kPackers, 0, 0, 1, 0, 2);
    }
    thread.push(PACR, 0, 0, 15, 0, 0, 1, 1);
  });
  return perTile({Program(), Program(), thread});
}

constexpr uint32_t kMovedBytes = 16384;

double copyByMover(bool whilePacking) {
  Program copier, packer;
  if (whilePacking) {
    Thread thread = packingThread(256);
    thread.repeat(1000, [&] { thread.push(PACR, 0, 0, 15, 0, 0, 0, 1); });
    packer = thread.park();
  }
  copier.idle(500)
      .store(mover::kSource, kInput / mover::kUnitBytes)
      .store(mover::kDestination, (kInput + kMovedBytes) / mover::kUnitBytes)
      .store(mover::kSize, kMovedBytes / mover::kUnitBytes)
      .store(mover::kMode, mover::kCopy)
      .copy(kTimes, mmio::kWallClockLow)
      .store(mover::kCommand, mover::kMove)
      .waitFor(mover::kStatus, mover::kIdle)
      .copy(kTimes + 4, mmio::kWallClockLow)
      .finish();
  return cyclesOf({copier, Program(), packer});
}

} // namespace

std::vector<Row> tileRows() {
  auto packWholeTiles = [] { return perTile({Program(), Program(), packTiles(kBlocks * kBlockTiles)}); };
  const char *tilize = "tt-llk #130", *untilize = "tt-llk #131", *moverPage = "ISA TensixTile/Mover.md";
  return {
      {"C1", "tilize: unpack a tile", tilize, 52, [] { return unpackFaces(kBlockTiles - 1); }},
      {"C1", "tilize: unpack a tile from rows in the same banks", "tt-metal #21624", 75,
       [] { return unpackFaces(kBlockTiles); }},
      {"C1", "tilize: pack a tile", tilize, 45, packWholeTiles},
      {"C2", "untilize by packer: unpack a tile", untilize, 38, [] { return unpackFaces(); }},
      {"C2", "untilize by packer: pack a tile", untilize, 57, packRows},
      {"C2", "untilize by unpacker: unpack a tile", untilize, 393, unpackRows},
      {"C2", "untilize by unpacker: pack a tile", untilize, 47, packWholeTiles},
      {"C7", "mover copies 16 KiB", moverPage, kMovedBytes * 11.0 / 128, [] { return copyByMover(false); }},
      {"C7", "mover copies 16 KiB while the packers run", moverPage, kMovedBytes * 4.0 / 16,
       [] { return copyByMover(true); }},
  };
}

} // namespace tilewright::simulator::calibration
