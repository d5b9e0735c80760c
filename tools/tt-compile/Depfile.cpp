#include "tools/tt-compile/Depfile.h"

#include <filesystem>

namespace tilewright {
namespace {

std::string escape(const std::string &path) {
  std::string escaped;
  for (char letter : path) {
    // The backslashes before a space are doubled, lest they take its own.
    if (letter == ' ')
      escaped.append(escaped.size() - (escaped.find_last_not_of('\\') + 1), '\\');
    if (letter == ' ' || letter == '#')
      escaped += '\\';
    escaped.append(letter == '$' ? 2 : 1, letter);
  }
  return escaped;
}

} // namespace

absl::StatusOr<std::string> formatDepfile(const std::string &output, const std::set<std::string> &inputs) {
  std::string rule = escape(output) + ":", placeholders;
  for (const std::string &input : inputs) {
    if ((output + input).find_first_of("\r\n") != std::string::npos)
      return absl::InvalidArgumentError("a depfile cannot name a file whose path has a line break");
    // The build tool may read this from another folder.
    std::error_code error;
    std::string path = escape(std::filesystem::absolute(input, error));
    rule += " \\\n  " + (error ? escape(input) : path);
    placeholders += (error ? escape(input) : path) + ":\n";
  }
  return rule + "\n" + placeholders;
}

} // namespace tilewright
