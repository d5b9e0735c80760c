#include "test/device/Harness.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"

#include <fmt/core.h>

namespace tilewright::test {
namespace {

using testing::HasSubstr;

/// The block of code in docs/checks.md that follows `start`, which it includes.
std::string exampleFrom(std::string_view start) {
  absl::StatusOr<FileBytes> file = readFile(DOCS "/checks.md");
  std::string_view text(reinterpret_cast<const char *>(file.value().bytes.data()), file->bytes.size());
  text = text.substr(text.find(start));
  return std::string(text.substr(0, text.find("\n```")));
}

/// Stops answering once the program has come to rest.
class Vanishing final : public Backend {
public:
  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    return isGone_ ? gone() : card_->read(bar, offset, bytes);
  }
  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return isGone_ ? gone() : card_->write(bar, offset, bytes);
  }
  absl::StatusOr<PinnedMemory> pin(size_t size) override { return card_->pin(size); }
  absl::Status letRun() override {
    isGone_ = isGone_ || !card_->letRun().ok();
    return isGone_ ? gone() : absl::OkStatus();
  }
  bool hasTiming() const override { return true; }

private:
  static absl::Status gone() { return absl::UnavailableError("the card is gone"); }

  std::unique_ptr<Backend> card_ = createSimulator({});
  bool isGone_ = false;
};

std::string failureOfExample(std::unique_ptr<Backend> backend) {
  Binary binary = compileProgram(exampleFrom("module attributes {tensix.watch}"), {}, {}).value();
  Device device = Device::open(std::move(backend)).value();
  return messageOf(device.call(device.load(binary).value(), {}).status());
}

TEST(Watcher, ReportsAsTheManualSays) {
  EXPECT_THAT(failureOfExample(createSimulator({})), testing::EndsWith(exampleFrom("the watcher saw:")));
}

TEST(Watcher, FallsBackOnItsLastPoll) {
  EXPECT_THAT(
      failureOfExample(std::make_unique<Vanishing>()),
      HasSubstr("the card is gone\nthe watcher saw:\n  chip 0 does not answer; this is its last poll\n  chip 0,"));
}

class Guard : public DeviceTest {
protected:
  /// Worker 9 alone runs `body`, with `%page` and `%x`, a buffer of two tiles.
  std::string failureOf(std::string_view body) {
    std::vector<Tiles> inputs = {Tiles::zeros(TileFormat::BFloat16, 2)};
    absl::StatusOr<Binary> binary = compileProgram(fmt::format(R"(module attributes {{tensix.watch}} {{
      func.func @main() {{
        %x = tensix.buffer constant dram bf16 %in0 tiles 2 named "x"
        tensix.begin dst_sections 1
        %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 1 of 2048
        %works = arith.cmpi eq, %worker, %c9 : i32
        scf.if %works {{
          %page = tensix.reserve %fifo
          {}
        }}
        tensix.end
        return
      }}
    }})",
                                                               body),
                                                   inputs, {});
    return messageOf(binary.ok() ? launch(*binary, inputs).status() : binary.status());
  }
};
RUN_ON_EACH_DEVICE(Guard);

TEST_P(Guard, NamesThePlaceAndTheValues) {
  EXPECT_EQ(failureOf("tensix.read %page, dram bf16 %x[%worker] offset %c0 bytes %c2048"),
            "chip 0, worker 9 at (19,19), region 1, reader thread in @main at line 9: tensix.read reaches tile 9 of x, "
            "which has 2");
  EXPECT_EQ(failureOf("tensix.read %page, dram bf16 %x[%c1] offset %c0 bytes %c2048"), "");
}

TEST_P(Guard, CatchesEachKindOfAddress) {
  EXPECT_THAT(failureOf("tensix.read %page, dram bf16 %x[%c1] offset %c16 bytes %c32"),
              HasSubstr("differ by 16 more than a multiple of 32"));
  EXPECT_THAT(failureOf("tensix.fill %page, %c0 times %c513"), HasSubstr("of a page of FIFO 0, which has 2048"));
  EXPECT_THAT(failureOf(R"(tensix.acquire_dst
                           tensix.load bf16 plain %c1499120 into 0
                           tensix.commit_dst
                           tensix.release_dst)"),
              HasSubstr("unpack thread in @main at line 10: tensix.load does not fit"));
}

TEST(MachineCode, IsRefusedForEachHazard) {
  auto errorOf = [](std::string_view body) {
    return messageOf(compileProgram(fmt::format("func.func @main() {{\n{}\nreturn\n}}", body), {}, {}).status());
  };
  constexpr std::pair<const char *, const char *> kCases[] = {
      {"tensix.issue SFPMAD(vd=1)\ntensix.issue SFPMOV(vc=1 vd=2)", "takes two cycles"},
      {"scf.for %i = %c0 to %worker step %c1 : i32 {\ntensix.issue SFPMAD(va=1 vd=1)\n}", "takes two cycles"},
      {"tensix.issue REPLAY(count=1 record=1)\ntensix.issue SFPMAD(va=1 vd=1)\ntensix.issue REPLAY(count=1)\n"
       "tensix.issue REPLAY(count=1)",
       "takes two cycles"},
      {"tensix.issue SFPSWAP(vc=1)\ntensix.issue SFPMOV(vc=3 vd=2)", "straight after SFPSWAP"},
      {"tensix.issue MVMUL\ntensix.issue NOP\ntensix.issue SFPLOAD", "before the matrix unit has written it"},
      {"tensix.issue WRCFG\ntensix.issue PACR", "straight after the WRCFG"},
      {"tensix.issue SFPSTORE\ntensix.issue SEMPOST(semaphores=1)", "may still be using Dst"},
      {"tensix.issue STALLWAIT(block=256 condition=128)", "does not block the next wait"}};
  for (auto [body, error] : kCases)
    EXPECT_THAT(errorOf(body), testing::AllOf(HasSubstr("machine code of @main.math"), HasSubstr(error)));
  EXPECT_EQ(errorOf("tensix.issue SFPMAD(vd=1)\ntensix.issue SFPNOP\ntensix.issue SFPMOV(vc=1 vd=2)"), "");
}

} // namespace
} // namespace tilewright::test
