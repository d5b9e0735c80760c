// Make, Ninja and CMake each read a dialect of their own. A path that they cannot all read gets a symbolic link with a
// plain name, which they follow.

#include "tools/tt-compile/Depfile.h"

#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>

namespace tilewright {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

/// Whether all the readers understand the path, once it is escaped.
bool isPlain(StringRef path) {
  return !path.starts_with("~") && !path.ends_with(":") && !path.ends_with(" ") && llvm::all_of(path, [](char letter) {
    return llvm::isAlnum(letter) || !llvm::isASCII(letter) || StringRef("+,/_.~{}@!-= #$:").contains(letter);
  });
}

/// Whether Make can be told the path. With any other, Ninja at worst builds too often.
bool suitsMake(StringRef path) { return path.find_first_of(";|\t\r\n") == StringRef::npos; }

std::string escape(StringRef path, StringRef special = " #:") {
  std::string escaped;
  for (char letter : path) {
    // The backslashes before an escaped letter are doubled, lest they take its own.
    if (special.contains(letter))
      escaped.append(escaped.size() - (escaped.find_last_not_of('\\') + 1) + 1, '\\');
    escaped.append(letter == '$' ? 2 : 1, letter);
  }
  return escaped;
}

/// Make takes a target with a % for a pattern, and one with a = for an assignment.
std::string asTargetOfMake(StringRef path) { return llvm::join(llvm::split(escape(path, " #:%*?["), '='), "$(or =)"); }

std::string absolute(const std::string &path) {
  std::error_code error;
  fs::path whole = fs::absolute(path, error);
  return error ? path : whole.string();
}

} // namespace

absl::StatusOr<Depfile> Depfile::of(const std::string &path, const std::string &output,
                                    const std::set<std::string> &inputs, bool isForMake) {
  auto refuse = [](const std::string &file) {
    return absl::InvalidArgumentError(file +
                                      ": a depfile cannot name a path with a ;, a |, a tab or a line break here");
  };
  if (!suitsMake(output))
    return refuse(output);
  // The build tool may read this from another folder, but not if it knows the output by a relative path.
  auto plainNameOf = [&](const std::string &file) -> std::optional<std::string> {
    if (isPlain(absolute(file)))
      return absolute(file);
    std::string relative = fs::path(absolute(file)).lexically_relative(absolute("./"));
    return fs::path(output).is_relative() && isPlain(relative) ? std::optional(relative) : std::nullopt;
  };
  Depfile depfile;
  depfile.path_ = path;
  std::vector<std::string> names;
  for (const std::string &input : inputs) {
    std::optional<std::string> name = plainNameOf(input);
    if (std::string link = path + ".input" + std::to_string(names.size()); !name && (name = plainNameOf(link)))
      depfile.links_.emplace_back(link, absolute(input));
    if (!name && !suitsMake(absolute(input)))
      return refuse(absolute(input));
    names.push_back(name.value_or(absolute(input)));
  }

  // Make takes a = in the first prerequisite for an assignment, so the compiler itself then comes first.
  if (!names.empty() && StringRef(names.front()).contains('='))
    names.insert(names.begin(), llvm::sys::fs::getMainExecutable("", nullptr));
  std::string prerequisites = ":", placeholders;
  for (const std::string &name : names) {
    prerequisites += " \\\n  " + escape(name);
    // With these, a file that is gone causes a build and no error. To Ninja, a = would part Make's spelling.
    if (asTargetOfMake(name) == escape(name))
      placeholders += escape(name) + ":\n";
  }
  if (isForMake && asTargetOfMake(output) != escape(output))
    depfile.text_ = asTargetOfMake(output) + prerequisites + "\n";
  depfile.text_ += escape(output) + prerequisites + "\n" + placeholders;
  return depfile;
}

absl::Status Depfile::write() const {
  for (const auto &[link, target] : links_) {
    std::error_code error;
    if (fs::is_symlink(link, error))
      fs::remove(link, error);
    if (fs::create_symlink(target, link, error); error)
      return absl::UnavailableError(link + ": cannot make the link: " + error.message());
  }
  return writeFile(path_, std::as_bytes(std::span(text_)));
}

} // namespace tilewright
