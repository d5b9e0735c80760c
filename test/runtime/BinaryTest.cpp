#include "runtime/adder/Adder.h"
#include "test/runtime/Support.h"
#include "tilewright/tensor/Files.h"

#include <zlib.h>

namespace tilewright {
namespace {

using namespace adder;

class BinaryTest : public testing::Test {
protected:
  std::vector<std::byte> fileBytes() {
    EXPECT_TRUE(succeeds(writeBinary(path_, binary_)));
    FileBytes file = valueOf(readFile(path_));
    return {file.bytes.begin(), file.bytes.end()};
  }

  absl::Status read(std::span<const std::byte> bytes) {
    EXPECT_TRUE(succeeds(writeFile(path_, bytes)));
    return readBinary(path_).status();
  }

  /// Reads a changed file whose checksum has been made to match.
  absl::Status readSealed(std::vector<std::byte> bytes) {
    constexpr size_t kChecksumOffset = 12;
    uint32_t checksum =
        crc32(0, reinterpret_cast<const Bytef *>(&bytes[kPreambleBytes]), bytes.size() - kPreambleBytes);
    std::memcpy(&bytes[kChecksumOffset], &checksum, sizeof checksum);
    return read(bytes);
  }

  static constexpr size_t kPreambleBytes = 24;
  Folder folder_;
  std::string path_ = folder_ / "a.ttb";
  Binary binary_ = makeBinary(ramp(40, 40, 3));
};

TEST_F(BinaryTest, SurvivesItsFile) {
  binary_.scratchBytesPerChannel = 96;
  binary_.predictedCycles = 5'000'000'000;
  binary_.regions.push_back({.kernel = "add", .predictedCycles = 700});
  binary_.inputs.push_back(matrixBinding("wide", ElementType::I64, 1, 7));
  binary_.outputs.push_back(matrixBinding("empty", ElementType::F16, 0, 7));
  ASSERT_TRUE(succeeds(writeBinary(path_, binary_)));
  Binary copy = valueOf(readBinary(path_));

  auto fields = [](const Binary &b) {
    return std::tie(b.target, b.precision, b.gridColumns, b.gridRows, b.segments, b.argumentsAddress, b.inputs,
                    b.outputs, b.scratchBytesPerChannel, b.faultMessages, b.symbols, b.l1Map, b.dramMap, b.architecture,
                    b.predictedCycles, b.regions);
  };
  EXPECT_TRUE(fields(copy) == fields(binary_));
  for (size_t channel = 0; channel < kDramChannels; ++channel)
    EXPECT_TRUE(std::ranges::equal(copy.weights[channel], binary_.weights[channel])) << channel;
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.weights[0].data()) % 4096, 0U);
}

TEST_F(BinaryTest, MalformedExtentsAreRefused) {
  binary_.dimensions = {{"rows", 1, 40}};
  binary_.inputs[0].extents = {ExtentFormula::variable(0), ExtentFormula::constant(40)};
  binary_.conditions = {{ExtentFormula::variable(0), ExtentFormula::constant(39), false, "at most 39"}};
  binary_.schedules = {binary_};
  ASSERT_TRUE(succeeds(writeBinary(path_, binary_)));
  Binary copy = valueOf(readBinary(path_));
  EXPECT_TRUE(copy.schedules.at(0).inputs == binary_.inputs && copy.conditions == binary_.conditions);

  auto changed = [&](auto change) {
    Binary other = binary_;
    change(other);
    return verify(other);
  };
  EXPECT_TRUE(failsWith(changed([](Binary &b) { b.dimensions[0].highest = 41; }), "does not suit the dimensions"));
  EXPECT_TRUE(failsWith(changed([](Binary &b) { b.inputs[0].extents[0] = ExtentFormula::variable(1); }), "malformed"));
  EXPECT_TRUE(
      failsWith(changed([](Binary &b) { b.conditions[0].left.append(ExtentFormula::Add, 0, 1); }), "malformed"));
  EXPECT_TRUE(failsWith(changed([](Binary &b) { b.schedules[0].outputs[0].name = "other"; }), "a schedule has other"));
}

TEST_F(BinaryTest, TheFirstVersionStaysReadable) {
  Binary old = valueOf(readBinary(VERSION1_BINARY));
  EXPECT_TRUE(old.inputs == std::vector{matrixBinding("x", ElementType::I32, 2, 3)});
  EXPECT_EQ(old.architecture, Architecture::Wormhole);
  EXPECT_EQ(old.gridColumns, 2U);
  EXPECT_EQ(old.argumentsAddress, 0x2000U);
  EXPECT_EQ(old.weightBytesPerChannel(), 4096U);
}

TEST_F(BinaryTest, DamageIsNamed) {
  const std::vector<std::byte> good = fileBytes();
  for (size_t size : {size_t{5}, size_t{23}, size_t{24}, size_t{4096}, good.size() - 1})
    EXPECT_TRUE(failsWith(read(std::span(good).first(size)), "a.ttb: the file is truncated")) << size;
  auto changed = [&](size_t offset, uint8_t value) {
    std::vector<std::byte> bytes = good;
    bytes.resize(std::max(bytes.size(), offset + 1));
    bytes[offset] = std::byte{value};
    return read(bytes);
  };
  EXPECT_TRUE(failsWith(read({}), "the file is empty"));
  EXPECT_TRUE(failsWith(changed(1, 'X'), "not a Tilewright binary"));
  EXPECT_TRUE(failsWith(changed(8, 200), "format version 200"));
  EXPECT_TRUE(failsWith(changed(good.size() - 1, 1), "checksum"));
  EXPECT_TRUE(failsWith(changed(good.size(), 0), "too long"));
}

TEST_F(BinaryTest, AMalformedHeaderIsRefusedDespiteItsChecksum) {
  std::vector<std::byte> bytes = fileBytes();
  bytes[kPreambleBytes + 2] = std::byte{0x7F};
  EXPECT_TRUE(failsWith(readSealed(bytes), "header is malformed"));
}

TEST_F(BinaryTest, AnUnknownArchitectureIsNamed) {
  std::vector<std::byte> bytes = fileBytes();
  auto name = std::ranges::search(bytes, std::as_bytes(std::span(std::string_view("wormhole"))));
  ASSERT_FALSE(name.empty());
  std::memcpy(name.data(), "mudpuppy", name.size());
  EXPECT_TRUE(failsWith(readSealed(bytes), "for the architecture 'mudpuppy', but this release knows only wormhole"));
  // With fewer DRAM channels its weights are shorter.
  bytes.resize(bytes.size() - 4096);
  EXPECT_TRUE(failsWith(readSealed(bytes), "for the architecture 'mudpuppy'"));
}

TEST_F(BinaryTest, WhatCannotRunIsNotWritten) {
  auto write = [&](void (*change)(Binary &)) {
    Binary binary = binary_;
    change(binary);
    return writeBinary(path_, binary);
  };
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.gridRows = 0; }), "grid is empty"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.segments[1].address = 16; }), "overlap"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.segments[1].address += 4; }), "misaligned"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.segments[1].address = wormhole::kL1Bytes; }), "outside L1"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.segments[0].address = 0x8000; }), "no segment is at address 0"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.inputs[0].shape[0] = 41; }), "input 'x': a layout of"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.outputs[0].type = ElementType::F32; }), "cannot hold f32"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.inputs[0].type = ElementType::I64; }), "takes 2 planes"));
  EXPECT_TRUE(failsWith(write([](Binary &b) { b.scratchBytesPerChannel = kChannelBytes; }), "too large"));
  EXPECT_EQ(folder_.entries(), 0);
}

} // namespace
} // namespace tilewright
