#include "tools/tt-exec/Options.h"

#include <fmt/format.h>

#include <filesystem>
#include <getopt.h>

namespace tilewright::exec {
namespace {

constexpr std::string_view kHelp = R"(Runs a binary from tt-compile once.

usage: tt-exec FILE.ttb [options]

  --input=[NAME=]FILE.npy   one for each input, in the model's order unless named
  --output=[NAME=]FILE.npy  one for each output, or for some by name; with none, prints a summary of each
  --device=DEVICE           sim (the default, built in) or ttsim:PATH (the vendor's libttsim.so)
  --report=FILE.json        launches, and the modelled cycles and traffic of the launch
  --profile                 prints the cycles of each stage, and what bounds it
  --trace=FILE.json         a timeline of the workers and their NoC traffic, for Perfetto
  --timeout=SECONDS         gives up on a launch that takes longer (default 600)
  --help, --version
)";

absl::Status usageError(const std::string &problem) {
  return absl::InvalidArgumentError(problem + "; see tt-exec --help");
}

std::string listBindings(std::span<const Binding> bindings) {
  std::string list;
  for (const Binding &binding : bindings)
    list += fmt::format("{}'{}' {}", list.empty() ? "" : ", ", binding.name, describe(binding.type, binding.shape));
  return list.empty() ? "none" : list;
}

} // namespace

absl::StatusOr<Options> parseOptions(int count, char **arguments) {
  constexpr int kPositional = 1;
  constexpr option kOptions[] = {
      {"input", required_argument, nullptr, 'i'},   {"output", required_argument, nullptr, 'o'},
      {"device", required_argument, nullptr, 'd'},  {"report", required_argument, nullptr, 'r'},
      {"timeout", required_argument, nullptr, 't'}, {"help", no_argument, nullptr, 'h'},
      {"version", no_argument, nullptr, 'v'},       {"profile", no_argument, nullptr, 'P'},
      {"trace", required_argument, nullptr, 'T'},   {}};
  Options options;
  std::vector<std::string> binaries;
  for (int current = 1, code; (code = getopt_long(count, arguments, "-:h", kOptions, nullptr)) != -1;
       current = optind) {
    if (code == ':' || (code != kPositional && optarg && !*optarg))
      return usageError(fmt::format("'{}' needs a value", arguments[current]));
    switch (code) {
    case kPositional:
      binaries.emplace_back(optarg);
      break;
    case 'i':
      options.inputs.emplace_back(optarg);
      break;
    case 'o':
      options.outputs.emplace_back(optarg);
      break;
    case 'd':
      options.device = optarg;
      break;
    case 'r':
      options.report = optarg;
      break;
    case 'P':
      options.profile = true;
      break;
    case 'T':
      options.trace = optarg;
      break;
    case 't': {
      char *end = nullptr;
      double seconds = std::strtod(optarg, &end);
      if (*end || !(seconds > 0 && seconds <= 1e8))
        return usageError(fmt::format("--timeout takes a positive number of seconds, not '{}'", optarg));
      options.deviceOptions.timeout =
          std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
      break;
    }
    case 'h':
      return Options{.answer = std::string(kHelp)};
    case 'v':
      return Options{.answer = "tt-exec (Tilewright) " TILEWRIGHT_VERSION "\n"};
    default:
      return usageError(fmt::format("unknown option '{}'", arguments[current]));
    }
  }
  binaries.insert(binaries.end(), arguments + optind, arguments + count);
  if (binaries.size() != 1)
    return usageError(binaries.empty() ? "no binary is given" : fmt::format("unexpected argument '{}'", binaries[1]));
  options.binary = binaries[0];
  return options;
}

absl::StatusOr<std::vector<std::optional<std::string>>>
assignFiles(std::string_view role, std::span<const std::string> arguments, std::span<const Binding> bindings) {
  std::vector<std::optional<std::string>> files(bindings.size());
  std::vector<std::string> unnamed;
  for (const std::string &argument : arguments) {
    // Names and paths may both hold '=', so the longest name that fits wins. A model may list an output twice.
    std::optional<size_t> named;
    for (size_t i = 0; i < bindings.size(); ++i)
      if (argument.starts_with(bindings[i].name + '=') &&
          (!named || bindings[i].name.size() > bindings[*named].name.size() ||
           (bindings[i].name == bindings[*named].name && files[*named])))
        named = i;
    if (named && files[*named])
      return absl::InvalidArgumentError(fmt::format("{} '{}' is given twice", role, bindings[*named].name));
    if (named) {
      files[*named] = argument.substr(bindings[*named].name.size() + 1);
      if (files[*named]->empty())
        return absl::InvalidArgumentError(fmt::format("{} '{}' needs a file", role, bindings[*named].name));
      continue;
    }
    // What looks like a name is part of a path only if the file system says so.
    std::string folder = std::filesystem::path(argument).parent_path();
    std::error_code error;
    size_t equals = argument.find('=');
    if (equals != std::string::npos && !std::filesystem::exists(argument, error) &&
        !(!folder.empty() && std::filesystem::is_directory(folder, error)))
      return absl::InvalidArgumentError(fmt::format("there is no {} named '{}'; the {}s are: {}", role,
                                                    argument.substr(0, equals), role, listBindings(bindings)));
    unnamed.push_back(argument);
  }

  if (!unnamed.empty() && arguments.size() != bindings.size())
    return absl::InvalidArgumentError(fmt::format("the number of {}s is {}, but the program has {}: {}", role,
                                                  arguments.size(), bindings.size(), listBindings(bindings)));
  auto next = unnamed.begin();
  for (std::optional<std::string> &file : files)
    if (!file && next != unnamed.end())
      file = *next++;
  return files;
}

} // namespace tilewright::exec
