#pragma once

// ttsim writes to the standard output, and ends the process on any error. So the tool runs in a child process whose
// parent can still say what happened.

#include "absl/status/statusor.h"

#include <optional>

namespace tilewright::exec {

class Supervisor {
public:
  /// Returns twice. The child gets nothing; the parent waits, and gets the child's exit status or why it was stopped.
  absl::StatusOr<std::optional<int>> fork();

  /// In the child, between these, the standard output is kept as ttsim's last words. Without `fork` they do nothing.
  void startCapture();
  void endCapture();

private:
  int log_ = -1;
  int output_ = -1;
};

} // namespace tilewright::exec
