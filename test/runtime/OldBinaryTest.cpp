// Binaries from before the NoC's rules were known.

#include "test/runtime/Job.h"

namespace tilewright::runtime {
namespace {

Binary fixture(const char *name) {
  return valueOf(readBinary(std::filesystem::path(VERSION1_BINARY).replace_filename(name)));
}

/// It is release 0.1.0's product of two f32[128, 128] in bf16.
TEST(OldBinaries, WithMulticastsRunOnTheSimulator) {
  constexpr size_t kSide = 128;
  Tensor left = Tensor::zeros(ElementType::F32, {kSide, kSide}), twice = left, expected = left;
  for (size_t index = 0; index < kSide * kSide; ++index) {
    left.elements<float>()[index] = static_cast<float>(index % 61);
    expected.elements<float>()[index] = static_cast<float>(index % 61 * 2);
    twice.elements<float>()[index] = index / kSide == index % kSide ? 2 : 0;
  }
  Device device = valueOf(Device::open("sim"));
  Program program = valueOf(device.load(fixture("multicasts.ttb")));
  EXPECT_EQ(valueOf(device.call(program, std::array{left, twice})).outputs[0], expected);
}

TEST(OldBinaries, AreRefusedByACardOnlyIfTheyCouldHangIt) {
  SimulatedDriver driver;
  Device device = openCard(driver);
  EXPECT_TRUE(failsWith(device.load(fixture("multicasts.ttb")).status(), "can hang a card; recompile"));
  EXPECT_TRUE(succeeds(device.load(fixture("version4.ttb")).status()));
  EXPECT_EQ(Job::adding().run(device), 0);
}

TEST(OldBinaries, StayOldWhenWrittenAgain) {
  Folder folder;
  ASSERT_TRUE(succeeds(writeBinary(folder / "copy.ttb", fixture("multicasts.ttb"))));
  EXPECT_TRUE(valueOf(readBinary(folder / "copy.ttb")).hasNocRaces());
  EXPECT_FALSE(fixture("version5.ttb").predatesNocRules);
}

} // namespace
} // namespace tilewright::runtime
