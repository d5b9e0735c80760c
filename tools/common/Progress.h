#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tilewright {

/// One line that says what a tool is doing and for how long it has run. It appears only once the tool has kept its user
/// waiting, only if the standard error stream is a terminal, and leaves nothing behind.
class Progress {
public:
  explicit Progress(std::string tool);
  ~Progress();

  void show(std::string activity);
  /// Makes room for other output.
  void erase();

private:
  using Clock = std::chrono::steady_clock;

  void keepDrawing();

  const std::string tool_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  std::condition_variable ended_;
  std::string activity_;
  Clock::time_point nextDraw_;
  bool isDrawn_ = false, hasEnded_ = false;
  std::thread drawer_;
};

} // namespace tilewright
