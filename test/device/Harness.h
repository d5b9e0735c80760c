#pragma once

// Compiles a program of the `tensix` dialect from text, and runs it through the runtime.

#include "tilewright/runtime/Device.h"

#include <gmock/gmock.h>

#include <bit>

namespace tilewright::test {

inline constexpr size_t kTileElements = kTileSide * kTileSide;

/// Whole tiles, one after the other and each row by row. An element is the bits of an i32, or of an f32.
struct Tiles {
  TileFormat format = TileFormat::Float32;
  std::vector<uint32_t> bits;

  static Tiles zeros(TileFormat format, size_t count) { return {format, std::vector<uint32_t>(count * kTileElements)}; }
  /// Any bits for the 32-bit formats; for the others, whole numbers from -`limit` to `limit`.
  static Tiles random(TileFormat format, size_t count, uint32_t seed, int limit = 100);

  size_t count() const { return bits.size() / kTileElements; }
  uint32_t &at(size_t tile, size_t row, size_t column) { return bits[(tile * kTileSide + row) * kTileSide + column]; }
  uint32_t at(size_t tile, size_t row, size_t column) const {
    return bits[(tile * kTileSide + row) * kTileSide + column];
  }
  float number(size_t tile, size_t row, size_t column) const { return std::bit_cast<float>(at(tile, row, column)); }
};

/// Names the first element that differs.
testing::AssertionResult sameBits(const Tiles &actual, const Tiles &expected);

/// Compiles a module. Only the formats and counts of the tiles matter here. Each function may use these without
/// declaring them: the i32 constants `%c0`, `%c1`, ..., the DRAM bases `%in0`, `%in1`, ... and `%out0`, `%out1`, ...,
/// and `%worker`. A fault with message number 0 reads "bad index {}". The static check runs only if `isChecked`.
absl::StatusOr<Binary> compileProgram(std::string_view text, const std::vector<Tiles> &inputs,
                                      const std::vector<Tiles> &outputs, bool isChecked = false);

/// A program in which worker 0 alone works. Each `%round` acquires a section of Dst, runs `body`, and packs slot `j` to
/// that tile of output `j`. The body may use FIFOs 0 and 1, and L1 from 0x60000 on.
std::string roundsOnOneWorker(size_t rounds, int sections, std::string_view body, const std::vector<Tiles> &outputs);

/// The simulator, which starts full of garbage, and ttsim too when TTSIM_LIB is set.
std::vector<std::string> deviceNames();

absl::StatusOr<std::vector<Tiles>> launchOn(const std::string &deviceName, const Binary &binary,
                                            const std::vector<Tiles> &inputs,
                                            std::optional<uint64_t> *cycles = nullptr);

/// A test that runs on each device. All tests share the devices, so each program finds what the last one left.
class DeviceTest : public testing::TestWithParam<std::string> {
protected:
  absl::StatusOr<std::vector<Tiles>> launch(const Binary &binary, const std::vector<Tiles> &inputs) {
    return launchOn(GetParam(), binary, inputs, &cycles_);
  }

  /// Compiles and launches; throws on an error, which fails the test.
  std::vector<Tiles> run(std::string_view text, const std::vector<Tiles> &inputs, const std::vector<Tiles> &outputs);

  /// Of the last launch, on a device with timing.
  std::optional<uint64_t> cycles_;
};

#define RUN_ON_EACH_DEVICE(Suite)                                                                                      \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::tilewright::test::deviceNames()), [](const auto &info) {       \
    return info.param.starts_with("sim:") ? "fast" : info.param.substr(0, info.param.find(':'));                       \
  })

} // namespace tilewright::test
