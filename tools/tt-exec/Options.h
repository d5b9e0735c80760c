#pragma once

#include "tilewright/runtime/Device.h"
#include "tools/tt-exec/Expect.h"

namespace tilewright::exec {

/// Some calls of one entry point; of the only one, if the name is empty.
struct CallOption {
  std::string entry;
  size_t count = 1;
  /// Inputs that get these values before the first of the calls, and outputs to keep of the last.
  std::vector<std::string> inputs, outputs;
};

struct Options {
  /// If not empty, the tool prints this and does nothing else.
  std::string answer;
  std::string binary;
  std::string device = "sim";
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> collected;
  std::vector<std::string> expected;
  Tolerance tolerance;
  std::vector<CallOption> calls;
  bool zeroesState = false;
  /// These need no binary.
  bool listsDevices = false, resets = false, testsDevice = false;
  std::optional<std::string> report;
  bool profile = false;
  std::optional<std::string> trace, html;
  DeviceOptions deviceOptions;

  bool isProfiled() const { return profile || trace || html; }
};

absl::StatusOr<Options> parseOptions(int count, char **arguments);

} // namespace tilewright::exec
