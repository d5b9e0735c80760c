// libtilewright-sim.so, and what only the vendor's firmware uses.

#include "runtime/Backends.h"
#include "test/simulator/Bench.h"
#include "tilewright/chip/Instructions.h"

#include <gmock/gmock.h>

#include <dlfcn.h>

namespace tilewright::simulator {
namespace {

/// In this process, so that the tests can call the library too.
Bench openLibrary() {
  alignas(4096) static std::array<std::byte, size_t{1} << 20> hostMemory;
  return Bench(runtime::startTtsim(SIMULATOR_LIBRARY, hostMemory).value());
}

template <typename Function>
Function *exported(const char *name) {
  void *library = dlopen(SIMULATOR_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  void *function = dlsym(library, name);
  dlclose(library);
  return reinterpret_cast<Function *>(function);
}

uint64_t libraryCounter(const char *name) { return exported<uint64_t(const char *)>("tilewright_sim_counter")(name); }

TEST(Library, TakesOneStepForEachCycle) {
  Bench bench = openLibrary();
  uint32_t before = bench.readWord(kHere, mmio::kWallClockLow);
  exported<void(uint32_t)>("libttsim_clock")(1);
  exported<void(uint32_t)>("libttsim_clock")(12'344);
  EXPECT_EQ(bench.readWord(kHere, mmio::kWallClockLow) - before, 12'345U);
}

TEST(Library, ReachesDramAndTheHost) {
  Bench bench = openLibrary();
  Words data = {1, 2, 3, 4, 5, 6, 7, 8};
  absl::Span<uint32_t> host = bench.mapHost(1024);
  bench.write(kBank, 0, data);
  Program program;
  program.issue({noc::kRead, in(kBank, 0), in(kHere, 0x30000), 32})
      .waitFor(noc::base(0) + noc::kReadResponses, 1)
      .issue({noc::kWrite, in(kHere, 0x30000), in(wormhole::kPcieTile, wormhole::pcie::kHostBase), 32})
      .waitFor(noc::base(0) + noc::kWriteAcknowledgements, 1);
  ASSERT_EQ(bench.run(program.finish()), "");
  EXPECT_EQ(Words(host.begin(), host.begin() + 8), data);
  EXPECT_EQ(libraryCounter("dram_bytes"), 32U);
}

TEST(Library, CountsHazardsUnlessAskedToStop) {
  Program racing;
  racing.store(0x30000, 1).add(rv32::typeI(rv32::Load, 0, 1, Program::kBase, 2)).finish();
  {
    Bench bench = openLibrary();
    EXPECT_EQ(bench.run(racing), "");
    EXPECT_EQ(libraryCounter("hazards"), 1U);
  }
  auto runStrictly = [&] {
    setenv("TILEWRIGHT_SIM_HAZARDS", "stop", 1);
    openLibrary().run(racing);
  };
  EXPECT_EXIT(runStrictly(), testing::ExitedWithCode(1), "core B pc .* can overtake");
}

TEST(Streams, KeepSeventeenBitsFromACoreOrTheCoprocessor) {
  constexpr uint32_t kStart = mmio::kStreams + 9 * mmio::kStreamStride + 0xC, kSize = kStart + 4;
  Program program;
  program.store(kStart, 0xFFFFFFFF)
      .store(mmio::kPushInstruction, wormhole::encode(wormhole::Opcode::SETDMAREG, 77, 0, 2))
      .store(mmio::kPushInstruction, wormhole::encode(wormhole::Opcode::STOREREG, 1, (kSize - mmio::kPrivateRam) / 4))
      .waitFor(kSize, 77)
      .copy(0x30000, kStart);
  Bench bench;
  ASSERT_EQ(bench.run(program.finish()), "");
  EXPECT_EQ(bench.readWord(kHere, 0x30000), 0x1FFFFU);
  EXPECT_THAT(Bench().run(Program().store(kSize + 4, 1).finish()), testing::HasSubstr("is modelled at"));
}

TEST(InstructionRam, RunsOnNcWhatTheMoverPutThere) {
  namespace mover = wormhole::mover;
  constexpr uint32_t kImage = 0x30000, kResult = 0x40000, kLastPart = 0x50000;
  auto jumpTo = [](Program &program, uint32_t address) -> Program & {
    return program.set(1, address).add(rv32::typeI(rv32::JumpRegister, 0, 0, 1, 0));
  };
  Program kernel, firmware, starter;
  jumpTo(kernel.idle(3).add(rv32::jump(2, 4)).save(kResult, 2), kLastPart);
  firmware.store(mover::kSource, kImage / mover::kUnitBytes)
      .store(mover::kDestination, mover::kInstructionRamBase / mover::kUnitBytes)
      .store(mover::kSize, 4)
      .store(mover::kMode, mover::kCopyOutOfL1)
      .store(mover::kCommand, mover::kMove)
      .waitFor(mover::kStatus, mover::kIdle);
  jumpTo(firmware, wormhole::kInstructionRam);
  const wormhole::CoreFacts &nc = wormhole::facts(wormhole::Core::NC);
  Bench bench;
  bench.write(kHere, kImage, kernel.words());
  bench.write(kHere, kLastPart, Program().finish().words());
  bench.write(kHere, nc.resetPc, firmware.words());
  ASSERT_EQ(bench.run(starter.store(mmio::kSoftReset, wormhole::kResetAllButB & ~(1U << nc.resetBit)).park()), "");
  EXPECT_EQ(bench.readWord(kHere, kResult), wormhole::kInstructionRam + Program().idle(3).pc() + 4);
}

} // namespace
} // namespace tilewright::simulator
