#pragma once

// What Debian's Abseil lacks for passing errors up.

#include "absl/status/status.h"

#include <string>
#include <string_view>

#define TILEWRIGHT_TRY(expression)                                                                                     \
  do {                                                                                                                 \
    if (absl::Status tried = (expression); !tried.ok())                                                                \
      return tried;                                                                                                    \
  } while (false)

/// Declares `name` as the value of a StatusOr, or returns its error.
#define TILEWRIGHT_TRY_LET(name, expression)                                                                           \
  auto name##OrError = (expression);                                                                                   \
  if (!name##OrError.ok())                                                                                             \
    return name##OrError.status();                                                                                     \
  auto &name = *name##OrError // NOLINT(bugprone-macro-parentheses): a declarator

namespace tilewright {

inline std::string messageOf(const absl::Status &status) { return std::string(status.message()); }

/// Prefixes an error with "place: ".
inline absl::Status at(std::string_view place, const absl::Status &status) {
  return status.ok() ? status : absl::Status(status.code(), std::string(place) + ": " + messageOf(status));
}

} // namespace tilewright
