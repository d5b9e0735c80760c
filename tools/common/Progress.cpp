#include "tools/common/Progress.h"

#include <algorithm>
#include <cstdlib>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace tilewright {
namespace {

constexpr std::chrono::milliseconds kPatience(500), kPeriod(100);
constexpr std::string_view kClearLine = "\r\x1B[K";

bool isOnTerminal() {
  const char *kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) && !(kind && std::string_view(kind) == "dumb");
}

/// Without stdio, whose lock a forked child could inherit from the drawing thread.
void print(std::string_view text) { [[maybe_unused]] ssize_t written = write(STDERR_FILENO, text.data(), text.size()); }

/// A line that wrapped could not be erased.
size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

} // namespace

Progress::Progress(std::string tool) : tool_(std::move(tool)), nextDraw_(start_ + kPatience) {
  if (isOnTerminal())
    drawer_ = std::thread(&Progress::keepDrawing, this);
}

Progress::~Progress() {
  if (!drawer_.joinable())
    return;
  {
    std::lock_guard lock(mutex_);
    hasEnded_ = true;
  }
  ended_.notify_one();
  drawer_.join();
  erase();
}

void Progress::show(std::string activity) {
  std::ranges::replace_if(activity, [](unsigned char letter) { return letter < ' '; }, ' ');
  std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::erase() {
  std::lock_guard lock(mutex_);
  nextDraw_ = Clock::now() + kPatience;
  if (std::exchange(isDrawn_, false))
    print(kClearLine);
}

void Progress::keepDrawing() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, kPeriod, [&] { return hasEnded_; })) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (Clock::now() < nextDraw_ || (foreground > 0 && foreground != getpgrp()))
      continue;
    auto seconds = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_).count();
    std::string line = tool_ + ": " + std::to_string(seconds) + " s, " + activity_;
    print(std::string(kClearLine) + line.substr(0, terminalWidth() - 1));
    isDrawn_ = true;
  }
}

} // namespace tilewright
