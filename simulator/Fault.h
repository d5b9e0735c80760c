#pragma once

#include <fmt/core.h>

#include <string>

namespace tilewright::simulator {

/// Ends a simulation. It is thrown where a rule breaks, gains its place on the way up, and leaves as a Status.
struct Fault {
  std::string message;
  bool located = false;

  void locate(const std::string &place) {
    if (!located)
      message = place + ": " + message;
    located = true;
  }
};

template <typename... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Values...> format, Values... values) {
  throw Fault{fmt::vformat(format, fmt::make_format_args(values...))};
}

} // namespace tilewright::simulator
