#pragma once

// Programs with known outputs, and cards whose system calls the simulator answers.

#include "runtime/adder/Adder.h"
#include "runtime/pcie/Pcie.h"
#include "test/runtime/Exchanger.h"
#include "test/runtime/SimulatedDriver.h"
#include "test/runtime/Support.h"
#include "tilewright/runtime/Session.h"

namespace tilewright::runtime {

inline absl::StatusOr<Device> tryCard(SimulatedDriver &driver, DeviceOptions options = {}, unsigned number = 0) {
  options.ringBytes = 16384;
  TILEWRIGHT_TRY_LET(card, openPcie(driver, number, options.target.mesh.chips() > 1));
  return Device::open(std::move(card), options);
}

inline Device openCard(SimulatedDriver &driver, const DeviceOptions &options = {}, unsigned number = 0) {
  return valueOf(tryCard(driver, options, number));
}

inline void letTimePass(SimulatedDriver &driver) {
  for (int turn = 0; turn < 100; ++turn)
    driver.pause({});
}

/// A program, and an input with the output that it must give.
struct Job {
  Binary binary;
  Tensor input, output;

  static Job adding() {
    using namespace adder;
    return {makeBinary(ramp(32, 64, 1, 0), 2, 1), ramp(32, 64, 0), ramp(32, 64, 1)};
  }

  static Job gathering(const Target &target, uint32_t tiles = 1) {
    using namespace exchanger;
    Binding input = tilesOnEachChip("x", target.mesh, tiles, TileFormat::Float32);
    Binding output = tilesOnEachChip("y", target.mesh, tiles * target.mesh.chips(), TileFormat::Float32);
    std::array jobs{allGather(MeshAxes::Both, tiles, TileFormat::Float32)};
    Tensor x = randomTensor(input, 1);
    return {exchanger::makeBinary(target, jobs, input, output), x,
            expectedOutput(target.mesh, jobs, x, randomTensor(output, 2))};
  }

  /// Enqueues three calls on each queue. Each must give the output, or fail with `error`; returns how many failed.
  int run(
      const Device &device, std::string_view error = "no error", const std::function<void()> &loaded = [] {}) const {
    absl::StatusOr<Program> program = device.load(binary);
    if (!program.ok()) {
      EXPECT_TRUE(failsWith(program.status(), error));
      return 1;
    }
    loaded();
    std::vector<PendingCall> calls;
    for (unsigned queue : {0, 1}) {
      Session session(device, queue);
      session.set("x", input);
      for (int call = 0; call < 3; ++call)
        calls.push_back(valueOf(session.enqueue(*program, std::array<size_t, 1>{0})));
    }
    int failures = 0;
    for (const PendingCall &call : calls) {
      absl::StatusOr<CallResult> result = call.get();
      failures += !result.ok();
      EXPECT_TRUE(result.ok() ? testing::AssertionResult(result->outputs[0] == output)
                              : failsWith(result.status(), error));
    }
    return failures;
  }
};

} // namespace tilewright::runtime
