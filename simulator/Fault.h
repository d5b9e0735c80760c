#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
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

/// How often each rule was broken, and the first report of it.
struct HazardCount {
  uint64_t count = 0;
  std::string first;
};
using HazardCounts = std::map<std::string, HazardCount>;

/// If set, hazards are counted here and end nothing. Only the shared library sets it, which is a singleton anyway.
inline HazardCounts *toleratedHazards = nullptr;

/// While one that is set exists, hazards go unreported. It is for the vendor's firmware, which runs on silicon as it
/// is, and for runs without timing.
class Leniency {
public:
  explicit Leniency(bool isSet) : before_(applies) { applies |= isSet; }
  Leniency(const Leniency &) = delete;
  ~Leniency() { applies = before_; }

  static inline thread_local bool applies = false;

private:
  bool before_;
};

/// Reports a race that silicon may lose, and after which the simulation could go on.
template <typename... Values>
[[gnu::cold, gnu::noinline]] void hazard(fmt::format_string<Values...> format, Values... values) {
  if (Leniency::applies)
    return;
  if (!toleratedHazards)
    fail<Values...>(format, values...);
  fmt::string_view rule = format;
  if (HazardCount &entry = (*toleratedHazards)[{rule.begin(), rule.end()}]; entry.count++ == 0)
    entry.first = fmt::vformat(format, fmt::make_format_args(values...));
}

} // namespace tilewright::simulator
