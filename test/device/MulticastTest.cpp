// Shared FIFOs, and the proof that their multicasts cannot meet.

#include "test/device/Harness.h"
#include "test/device/PageCopy.h"
#include "tilewright/codegen/Check.h"

#include "mlir/IR/Diagnostics.h"
#include <fmt/core.h>

namespace tilewright::test {
namespace {

using testing::HasSubstr;

constexpr size_t kWorkers = 72, kRounds = 5;

/// `groups` defines `%first`, `%last` and `%sender`.
struct Sharing {
  std::string_view groups;
  size_t (*senderOf)(size_t worker) = nullptr;
};

constexpr Sharing kRowsFromTheMiddle{R"(
  %first = arith.andi %worker, %c120 : i32
  %last = arith.addi %first, %c7 : i32
  %sender = arith.addi %first, %c5 : i32)",
                                     [](size_t worker) { return worker / 8 * 8 + 5; }};
constexpr Sharing kColumnsFromTheDiagonal{R"(
  %first = arith.andi %worker, %c7 : i32
  %last = arith.addi %first, %c64 : i32
  %sender = arith.muli %first, %c9 : i32)",
                                          [](size_t worker) { return worker % 8 * 9; }};
constexpr Sharing kHalfRowsFromTheRight{R"(
  %first = arith.andi %worker, %c124 : i32
  %last = arith.addi %first, %c3 : i32
  %sender = arith.addi %first, %c3 : i32)",
                                        [](size_t worker) { return worker / 4 * 4 + 3; }};
constexpr Sharing kGrid{R"(
  %first = arith.constant 0 : i32
  %last = arith.constant 71 : i32
  %sender = arith.constant 71 : i32)",
                        [](size_t) { return size_t{71}; }};
constexpr Sharing kNobody{R"(
  %first = tensix.worker
  %last = tensix.worker
  %sender = tensix.worker)",
                          [](size_t worker) { return worker; }};

/// In each round, a sender reads a tile into the start or the end of a page of `tiles`, and sends that in two parts.
/// Each worker writes it to the output that has the kernel's `number`. A loop of `idleTurns` comes first.
std::string kernel(int number, const Sharing &sharing, int noc, int tiles, int idleTurns = 0) {
  return fmt::format(R"(
    func.func private @kernel{0}() {{
      {1}
      %sends = arith.cmpi eq, %worker, %sender : i32
      tensix.begin dst_sections 1
      %f = tensix.fifo 1 reader -> unpack at 524288 pages 2 of {4} shared on {2}
      %out = tensix.fifo 2 pack -> writer at 655360 pages 1 of 4096
      scf.for %turn = %c0 to %c{6} step %c1 : i32 {{
        tensix.fill %c720896, %turn times %c1
      }}
      scf.for %round = %c0 to %c360 step %c72 : i32 {{
        %page = tensix.reserve %f
        %source = arith.addi %round, %sender : i32
        %turn = arith.divui %round, %c72 : i32
        %end = arith.andi %turn, %c1 : i32
        %offset = arith.muli %end, %c{3} : i32
        scf.if %sends {{
          %place = arith.addi %page, %offset : i32
          tensix.read %place, dram i32 %in0[%source] offset %c0 bytes %c4096
          tensix.send %f bytes %c0 to %c2048 counter %c{5} group %first to %last
          tensix.send %f bytes %c2048 to %c{4} counter %c{5} group %first to %last
        }} else {{
          tensix.receive %f counter %c{5} sender %sender
        }}
        {7}
      }}
      tensix.end
      return
    }})",
                     number, sharing.groups, noc, (tiles - 1) * 4096, tiles * 4096, 7 + 2 * number, idleTurns,
                     pageCopyTo(number));
}

constexpr std::string_view kFirst = "func.call @kernel0() : () -> ()\n", kSecond = "func.call @kernel1() : () -> ()\n",
                           kBarrier = "tensix.barrier\n";

template <typename... Lines>
std::string mainOf(Lines... lines) {
  return (std::string("func.func @main() {\n") + ... + std::string(lines)) + "return\n}";
}

const Tiles &input() {
  static const Tiles kInput = Tiles::random(TileFormat::Int32, kRounds * kWorkers, 11);
  return kInput;
}

Tiles expectedOf(const Sharing &sharing) {
  Tiles expected = input();
  for (size_t tile = 0; tile < expected.count(); ++tile)
    std::copy_n(&input().bits[(tile - tile % kWorkers + sharing.senderOf(tile % kWorkers)) * kTileElements],
                kTileElements, &expected.at(tile, 0, 0));
  return expected;
}

std::string errorOf(const std::string &text) {
  return std::string(compileProgram(text, {input()}, {input(), input()}, /*isChecked=*/true).status().message());
}

class Multicasts : public DeviceTest {};
RUN_ON_EACH_DEVICE(Multicasts);

TEST_P(Multicasts, ReachRowsColumnsAndTheGridOnEitherNoc) {
  for (auto [sharing, tiles] :
       {std::pair(kRowsFromTheMiddle, 5), {kColumnsFromTheDiagonal, 2}, {kGrid, 1}, {kNobody, 3}}) {
    // The second kernel's FIFO has the number of the first's, and another thread sends it.
    std::string text = kernel(0, sharing, 0, tiles) + kernel(1, sharing, 1, tiles) + mainOf(kFirst, kSecond);
    for (const Tiles &output : run(text, {input()}, {input(), input()}))
      EXPECT_TRUE(sameBits(output, expectedOf(sharing))) << sharing.groups;
  }
}

/// The pages take longer to send than to read, so both FIFOs always have more to send.
TEST_P(Multicasts, TakeTurnsOnOneNoc) {
  auto turnOf = [](std::string_view fifo, int counter) {
    return fmt::format(R"(
        %page{0} = tensix.reserve %{0}
        scf.if %sends {{
          tensix.read %page{0}, dram i32 %in0[%source] offset %c0 bytes %c4096
          tensix.send %{0} bytes %c0 to %c32768 counter %c{1} group %first to %last
        }} else {{
          tensix.receive %{0} counter %c{1} sender %sender
        }}
        %full{0} = tensix.front %{0}
        tensix.acquire_dst
        tensix.load i32 plain %full{0} into 0
        tensix.pop %{0}
        tensix.commit_dst
        %free{0} = tensix.reserve %out
        tensix.pack i32 0 into %free{0}
        tensix.push %out
        tensix.release_dst
        %result{0} = tensix.front %out
        tensix.write %result{0}, dram i32 %out{2}[%t] offset %c0 bytes %c4096
        tensix.pop %out)",
                       fifo, counter, counter == 0 ? 0 : 1);
  };
  std::string text = fmt::format(R"(
    func.func private @kernel0() {{
      {0}
      %sends = arith.cmpi eq, %worker, %sender : i32
      tensix.begin dst_sections 1
      %a = tensix.fifo 1 reader -> unpack at 524288 pages 3 of 32768 shared on 1
      %b = tensix.fifo 2 reader -> unpack at 655360 pages 3 of 32768 shared on 1
      %out = tensix.fifo 3 pack -> writer at 786432 pages 1 of 4096
      scf.for %round = %c0 to %c360 step %c72 : i32 {{
        %source = arith.addi %round, %sender : i32
        %t = arith.addi %round, %worker : i32
        {1}
        {2}
      }}
      tensix.end
      return
    }})",
                                 kRowsFromTheMiddle.groups, turnOf("a", 0), turnOf("b", 3));
  for (const Tiles &output : run(text + mainOf(kFirst), {input()}, {input(), input()}))
    EXPECT_TRUE(sameBits(output, expectedOf(kRowsFromTheMiddle)));
}

/// Jitter lets a packet land after those that follow it, unless they overlap.
TEST(Seals, LandAfterTheirPagesUnderJitter) {
  std::string text = kernel(0, kRowsFromTheMiddle, 0, 4) + kernel(1, kColumnsFromTheDiagonal, 1, 4);
  absl::StatusOr<Binary> binary = compileProgram(text + mainOf(kFirst, kSecond), {input()}, {input(), input()});
  ASSERT_TRUE(binary.ok()) << binary.status();
  for (int seed = 0; seed < 3; ++seed) {
    auto outputs = launchOn(fmt::format("sim:jitter={}", seed), *binary, {input()});
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    EXPECT_TRUE(sameBits((*outputs)[0], expectedOf(kRowsFromTheMiddle)));
    EXPECT_TRUE(sameBits((*outputs)[1], expectedOf(kColumnsFromTheDiagonal)));
  }
}

TEST(MulticastCheck, RefusesAPathRoundTheTorusThroughAnotherGroup) {
  EXPECT_EQ(errorOf(kernel(0, kHalfRowsFromTheRight, 1, 1) + mainOf(kFirst)), "");
  EXPECT_THAT(errorOf(kernel(0, kHalfRowsFromTheRight, 0, 1) + mainOf(kFirst)),
              HasSubstr("could hang NoC 0: its multicast to workers 4 to 7 can meet that of worker 3"));
}

TEST(MulticastCheck, NeedsABarrierBetweenKernelsWhosePathsCross) {
  std::string kernels = kernel(0, kRowsFromTheMiddle, 1, 1) + kernel(1, kColumnsFromTheDiagonal, 1, 1);
  constexpr std::string_view kLoop = "scf.for %i = %c0 to %c2 step %c1 : i32 {\n", kEnd = "}\n";
  EXPECT_THAT(errorOf(kernels + mainOf(kFirst, kSecond)), HasSubstr("could hang NoC 1"));
  EXPECT_EQ(errorOf(kernels + mainOf(kFirst, kBarrier, kSecond)), "");
  EXPECT_THAT(errorOf(kernels + mainOf(kLoop, kFirst, kBarrier, kSecond, kEnd)), HasSubstr("could hang NoC 1"));
  EXPECT_EQ(errorOf(kernels + mainOf(kLoop, kFirst, kBarrier, kSecond, kBarrier, kEnd)), "");
}

TEST(MulticastCheck, CoversKernelsThatAreTooLongToFollow) {
  constexpr int kTurns = 100'000'000;
  EXPECT_EQ(errorOf(kernel(0, kHalfRowsFromTheRight, 1, 1, kTurns) + mainOf(kFirst)), "");
  EXPECT_THAT(errorOf(kernel(0, kHalfRowsFromTheRight, 0, 1, kTurns) + mainOf(kFirst)), HasSubstr("could hang NoC 0"));
}

/// The dispatcher multicasts as soon as all have reported, and only a kernel's end waits for the worker's own.
TEST(MulticastCheck, KeepsSendsFromOutlastingALaunchOrABarrier) {
  constexpr int kTurns = 100'000'000;
  auto errorWith = [](std::string_view old, std::string_view replacement) {
    std::string text = kernel(0, kRowsFromTheMiddle, 0, 1, kTurns);
    return errorOf(text.replace(text.find(old), old.size(), replacement) + mainOf(kFirst));
  };
  EXPECT_THAT(errorWith("tensix.end", "tensix.end_preparation\n tensix.end"),
              HasSubstr("end_preparation stands within a kernel, whose multicasts could meet the dispatcher's"));
  EXPECT_THAT(errorWith("tensix.end", "tensix.barrier\n tensix.end"), HasSubstr("barrier stands within a kernel"));

  std::string text = kernel(0, kRowsFromTheMiddle, 0, 1, kTurns);
  for (std::string_view frame : {"tensix.begin dst_sections 1", "tensix.end"})
    text.erase(text.find(frame), frame.size());
  // The rest of the check gives up on this loop, before it comes to the call.
  constexpr std::string_view kLongLoop = R"(
    %last = scf.for %i = %c0 to %c100000000 step %c1 iter_args(%sum = %c0) -> i32 : i32 {
      %next = arith.addi %sum, %i : i32
      scf.yield %next : i32
    }
    %isOdd = arith.trunci %last : i32 to i1
    scf.if %isOdd {
      tensix.barrier
    }
  )";
  EXPECT_THAT(errorOf(text + mainOf(kLongLoop, kFirst)),
              HasSubstr("send stands outside a kernel, so its multicast could meet the dispatcher's"));
}

TEST(MulticastCheck, RefusesMachineCodeThatWaitsWithItsPathOpen) {
  mlir::MLIRContext context;
  std::string error;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) { error = diagnostic.str(); });
  auto passesPolling = [&](uint32_t offset) {
    // lw a1, offset(a0); bnez a1, -4; ret
    const uint32_t code[] = {offset << 20 | 0x00052583, 0xFE059EE3, 0x00008067};
    const MemoryRange symbols[] = {{"multicast", 0, sizeof code}};
    return succeeded(
        checkMachineCode(std::as_bytes(std::span(code)), symbols, defaultChip(), mlir::UnknownLoc::get(&context)));
  };
  EXPECT_TRUE(passesPolling(wormhole::noc::kGo));
  EXPECT_FALSE(passesPolling(0));
  EXPECT_THAT(error, HasSubstr("could wait while a linked multicast has its path open"));
}

} // namespace
} // namespace tilewright::test
