#pragma once

#include "tilewright/runtime/Device.h"

namespace tilewright::exec {

struct Options {
  /// If not empty, the tool prints this and does nothing else.
  std::string answer;
  std::string binary;
  std::string device = "sim";
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> report;
  bool profile = false;
  std::optional<std::string> trace;
  DeviceOptions deviceOptions;
};

absl::StatusOr<Options> parseOptions(int count, char **arguments);

/// Gives each binding the file from its "[NAME=]FILE", or none. Files without a name go to the remaining bindings in
/// order, and must then be as many as those.
absl::StatusOr<std::vector<std::optional<std::string>>>
assignFiles(std::string_view role, std::span<const std::string> arguments, std::span<const Binding> bindings);

} // namespace tilewright::exec
