// Forwarded FIFOs and meetings, which keep workers in step without a multicast or a barrier.

#include "test/device/Harness.h"
#include "test/device/PageCopy.h"
#include "tilewright/target/Peers.h"

#include <fmt/ranges.h>

namespace tilewright::test {
namespace {

using testing::HasSubstr;

constexpr size_t kWorkers = 72, kColumns = 8, kRounds = 5;

const Tiles &input() {
  static const Tiles kInput = Tiles::random(TileFormat::Int32, kRounds * kWorkers, 12);
  return kInput;
}

/// Each tile is the input's at `sourceOf` the worker that writes it, in the same round.
Tiles expectedOf(size_t (*sourceOf)(size_t worker)) {
  Tiles expected = input();
  for (size_t tile = 0; tile < expected.count(); ++tile)
    std::copy_n(&input().bits[(tile - tile % kWorkers + sourceOf(tile % kWorkers)) * kTileElements], kTileElements,
                &expected.at(tile, 0, 0));
  return expected;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string errorOf(const std::string &text) {
  return std::string(compileProgram(text, {input()}, {input()}, /*isChecked=*/true).status().message());
}

void expectUnderJitter(const std::string &text, const Tiles &expected) {
  absl::StatusOr<Binary> binary = compileProgram(text, {input()}, {input()}, /*isChecked=*/true);
  ASSERT_TRUE(binary.ok()) << binary.status();
  std::vector<std::string> devices = deviceNames();
  devices.insert(devices.end(), {"sim:jitter=1", "sim:garbage,jitter=2"});
  for (const std::string &device : devices) {
    absl::StatusOr<std::vector<Tiles>> outputs = launchOn(device, *binary, {input()});
    ASSERT_TRUE(outputs.ok()) << device << ": " << outputs.status();
    EXPECT_TRUE(sameBits((*outputs)[0], expected)) << device;
  }
}

/// The first worker of each row reads a tile into the start or the end of a page, which goes along the row.
std::string chains(int noc, int pages, int tilesInPage) {
  return fmt::format(R"(
    func.func @main() {{
      %head = arith.andi %worker, %c120 : i32
      %place = arith.andi %worker, %c7 : i32
      %before = arith.subi %worker, %c1 : i32
      %next = arith.addi %worker, %c1 : i32
      %reads = arith.cmpi eq, %place, %c0 : i32
      %forwards = arith.cmpi slt, %place, %c7 : i32
      tensix.begin dst_sections 1
      %f = tensix.fifo 1 reader -> unpack at 524288 pages {1} of {2} shared on {0} forwarded
      %out = tensix.fifo 2 pack -> writer at 655360 pages 1 of 4096
      scf.for %round = %c0 to %c360 step %c72 : i32 {{
        %page = tensix.reserve %f
        %turn = arith.divui %round, %c72 : i32
        %end = arith.andi %turn, %c1 : i32
        %offset = arith.muli %end, %c{3} : i32
        scf.if %reads {{
          %source = arith.addi %round, %head : i32
          %into = arith.addi %page, %offset : i32
          tensix.read %into, dram i32 %in0[%source] offset %c0 bytes %c4096
          tensix.push %f
        }} else {{
          tensix.receive %f counter %c9 sender %before
        }}
        scf.if %forwards {{
          tensix.forward %f counter %c9 to %next
        }}
        {4}
      }}
      tensix.end
      return
    }})",
                     noc, pages, tilesInPage * 4096, (tilesInPage - 1) * 4096, pageCopyTo(0));
}

TEST(Forwarding, ReachesTheEndOfEachChainOnEitherNoc) {
  for (auto [noc, pages, tilesInPage] : {std::tuple(0, 1, 1), {0, 3, 5}, {1, 2, 4}})
    expectUnderJitter(chains(noc, pages, tilesInPage),
                      expectedOf([](size_t worker) { return worker / kColumns * kColumns; }));
}

TEST(Forwarding, IsRefusedUnlessBothEndsAgree) {
  std::string text = chains(1, 2, 1);
  EXPECT_THAT(errorOf(replaced(text, "slt, %place, %c7", "slt, %place, %c6")),
              HasSubstr("expects page 0 of FIFO 1 from worker 6, which does not send it here"));
  EXPECT_THAT(errorOf(replaced(text, "counter %c9 to", "counter %c8 to")), HasSubstr("offers it on counter 9, not 8"));
  EXPECT_THAT(errorOf(replaced(text, "to %next", "to %worker")), HasSubstr("needs another worker as the next"));
}

TEST(Forwarding, IsRefusedInARingThatNobodyFills) {
  std::string ring =
      replaced(chains(1, 2, 1), "%reads = arith.cmpi eq, %place, %c0", "%reads = arith.cmpi eq, %place, %c8");
  ring = replaced(ring, "slt, %place, %c7", "slt, %place, %c8");
  ring = replaced(ring, "%before = arith.subi %worker, %c1", "%before = arith.xori %worker, %c1");
  EXPECT_THAT(errorOf(replaced(ring, "%next = arith.addi", "%next = arith.xori")), HasSubstr("would hang"));
}

/// Each worker waits for the one whose number differs from its own in these bits.
std::string meeting(int counter, size_t bits) {
  Peers peers(kWorkers);
  for (size_t worker = 0; worker < kWorkers; ++worker)
    peers[worker].set(worker ^ bits);
  return fmt::format("tensix.meet counter {} peers [{}]\n", counter, fmt::join(wordsOf(peers), ", "));
}

/// In each round a worker puts a tile in its L1, and after the first wait takes that of the worker three places off.
std::string swaps(std::string (*beforeReading)(int round), std::string (*beforeOverwriting)(int round)) {
  auto copy = [](std::string_view from, std::string_view to) {
    return fmt::format(R"(
      tensix.begin dst_sections 1
      %f = tensix.fifo 0 reader -> writer at 524288 pages 1 of 4096
      %page = tensix.reserve %f
      tensix.read %page, {} offset %c0 bytes %c4096
      tensix.push %f
      %full = tensix.front %f
      tensix.write %full, {} offset %c0 bytes %c4096
      tensix.pop %f
      tensix.end
      return)",
                       from, to);
  };
  std::string text = fmt::format(R"(
    func.func private @put(%round: i32) {{
      %t = arith.addi %round, %worker : i32 {}
    }}
    func.func private @take(%round: i32) {{
      %t = arith.addi %round, %worker : i32
      %other = arith.xori %worker, %c3 : i32 {}
    }}
    func.func @main() {{
  )",
                                 copy("dram i32 %in0[%t]", "l1 i32 %c655360[%worker]"),
                                 copy("l1 i32 %c655360[%other]", "dram i32 %out0[%t]"));
  for (int round = 0; round < int{kRounds}; ++round)
    text += fmt::format("func.call @put(%c{0}) : (i32) -> ()\n{1}func.call @take(%c{0}) : (i32) -> ()\n{2}",
                        round * kWorkers, beforeReading(round), beforeOverwriting(round));
  return text + "return\n}";
}

std::string direct(int round) { return meeting(round, 3); }
std::string byAThird(int round) { return meeting(10 + round, 1) + meeting(20 + round, 2); }
std::string withAnother(int round) { return meeting(30 + round, 1); }

TEST(Meetings, OrderAWorkerAfterItsPeersAndTheirs) {
  expectUnderJitter(swaps(direct, byAThird), expectedOf([](size_t worker) { return worker ^ 3; }));
}

TEST(Meetings, AreRefusedWithoutThePeerThatMatters) {
  EXPECT_THAT(errorOf(swaps(withAnother, direct)), HasSubstr("may still be writing"));
  EXPECT_THAT(errorOf(swaps(direct, withAnother)), HasSubstr("may still be reading"));
}

TEST(Meetings, AreRefusedOnACounterThatIsTaken) {
  EXPECT_THAT(errorOf(swaps(direct, direct)),
              HasSubstr("takes counter 0, but a meeting has taken it since the last barrier"));
}

} // namespace
} // namespace tilewright::test
