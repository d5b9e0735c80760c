#include "tools/tt-exec/Options.h"

#include "tilewright/support/Suggest.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/Tool.h"

#include <fmt/format.h>

#include <charconv>
#include <getopt.h>

namespace tilewright::exec {
namespace {

constexpr std::string_view kHelp = R"(Runs a binary from tt-compile.

usage: tt-exec FILE.ttb [options]

  --input=[NAME=]FILE.npy   one for each input, in the model's order unless named
  --output=[NAME=]FILE.npy  one for each output, or for some by name; with none, prints a summary of each
  --input=FILE.safetensors  the inputs that it holds, by name; likewise --output, for all outputs
  --input=[NAME=][1,2,3]    an input's values in row-major order, or one for all; likewise --expect
  --expect=[NAME=]FILE      fails, showing the worst element, unless the output has these values
  --atol=X, --rtol=X        a float may be off by atol + rtol * |expected| (defaults 1e-5 and 1e-4)
  --calls=N                 calls N times, with outputs fed back on the device; --output is then the last call's
  --call=ENTRY[:N]          calls an entry point N times; repeat it for a sequence
  --call-input=[NAME=]FILE  after --call or --calls: an input's value from those calls on
  --call-output=[NAME=]FILE after --call or --calls: an output of the last of those calls
  --collect=NAME=FILE       an output of every call, stacked along a new first dimension
  --zero-state              inputs that are fed back start as zeros, unless they are given
  --device=DEVICE           sim (the default, built in), sim:fast (the same bits sooner, without cycles),
                            ttsim:PATH (the vendor's libttsim.so) or pcie:N (a card)
  --report=FILE.json        launches, and the modelled cycles and traffic of the launch
  --profile                 prints the cycles of each region, and what bounds it
  --trace=FILE.json         a timeline of the workers and their NoC traffic, for Perfetto
  --html=FILE.html          a page with the regions, their workers, L1, NoC load and a roofline
  --timeout=SECONDS         gives up on a launch that takes longer (default 600)
  --list-devices            lists the cards; this and the next two need no binary
  --reset                   resets the device first, as a card needs after some failures
  --self-test               checks the device in steps, and writes tilewright-self-test.json or the --report
  --help, --version
)";

constexpr option kOptions[] = {{"input", required_argument, nullptr, 'i'},
                               {"output", required_argument, nullptr, 'o'},
                               {"device", required_argument, nullptr, 'd'},
                               {"report", required_argument, nullptr, 'r'},
                               {"timeout", required_argument, nullptr, 't'},
                               {"help", no_argument, nullptr, 'h'},
                               {"version", no_argument, nullptr, 'v'},
                               {"profile", no_argument, nullptr, 'P'},
                               {"trace", required_argument, nullptr, 'T'},
                               {"calls", required_argument, nullptr, 'n'},
                               {"call", required_argument, nullptr, 'c'},
                               {"call-input", required_argument, nullptr, 'I'},
                               {"call-output", required_argument, nullptr, 'O'},
                               {"collect", required_argument, nullptr, 'C'},
                               {"zero-state", no_argument, nullptr, 'z'},
                               {"list-devices", no_argument, nullptr, 'L'},
                               {"reset", no_argument, nullptr, 'R'},
                               {"self-test", no_argument, nullptr, 'S'},
                               {"expect", required_argument, nullptr, 'e'},
                               {"atol", required_argument, nullptr, 'a'},
                               {"rtol", required_argument, nullptr, 'l'},
                               {"html", required_argument, nullptr, 'H'},
                               {}};

constexpr size_t kMostCalls = 1000000;

absl::Status usageError(const std::string &problem) {
  return absl::InvalidArgumentError(problem + "; see tt-exec --help");
}

absl::StatusOr<size_t> parseCount(std::string_view text) {
  size_t count = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 1 || count > kMostCalls)
    return usageError(fmt::format("the number of calls must be from 1 to {}, not '{}'", kMostCalls, text));
  return count;
}

absl::StatusOr<double> parseTolerance(const char *text) {
  char *end = nullptr;
  double tolerance = std::strtod(text, &end);
  if (*end || !(tolerance >= 0))
    return usageError(fmt::format("a tolerance is a number from 0 up, not '{}'", text));
  return tolerance;
}

absl::Status unknownOption(std::string_view argument) {
  std::vector<std::string> names;
  for (const option &known : kOptions)
    if (known.name)
      names.push_back(std::string("--") + known.name);
  std::string_view name = argument.substr(0, argument.find('='));
  if (std::ranges::count(names, name))
    return usageError(fmt::format("'{}' takes no value", name));
  return usageError(fmt::format("unknown option '{}'{}", name, suggest(name, names)));
}

} // namespace

absl::StatusOr<Options> parseOptions(int count, char **arguments) {
  constexpr int kPositional = 1;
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
    case 'e':
      options.expected.emplace_back(optarg);
      break;
    case 'a':
    case 'l': {
      TILEWRIGHT_TRY_LET(tolerance, parseTolerance(optarg));
      (code == 'a' ? options.tolerance.absolute : options.tolerance.relative) = tolerance;
      break;
    }
    case 'H':
      options.html = optarg;
      break;
    case 'C':
      options.collected.emplace_back(optarg);
      break;
    case 'L':
      options.listsDevices = true;
      break;
    case 'R':
      options.resets = true;
      break;
    case 'S':
      options.testsDevice = true;
      break;
    case 'z':
      options.zeroesState = true;
      break;
    case 'n': {
      TILEWRIGHT_TRY_LET(calls, parseCount(optarg));
      options.calls.push_back({"", calls});
      break;
    }
    case 'c': {
      std::string_view text = optarg;
      size_t colon = text.rfind(':');
      TILEWRIGHT_TRY_LET(calls, parseCount(colon == text.npos ? "1" : text.substr(colon + 1)));
      options.calls.push_back({std::string(text.substr(0, colon)), calls});
      break;
    }
    case 'I':
    case 'O':
      if (options.calls.empty())
        return usageError(fmt::format("'{}' must follow a --call or --calls", arguments[current]));
      (code == 'I' ? options.calls.back().inputs : options.calls.back().outputs).emplace_back(optarg);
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
      return Options{.answer = versionOf("tt-exec")};
    default:
      return unknownOption(arguments[current]);
    }
  }
  binaries.insert(binaries.end(), arguments + optind, arguments + count);
  if (binaries.empty() && (options.listsDevices || options.resets || options.testsDevice))
    return options;
  if (binaries.size() != 1)
    return usageError(binaries.empty() ? "no binary is given" : fmt::format("unexpected argument '{}'", binaries[1]));
  options.binary = binaries[0];
  if (options.binary.empty())
    return usageError("no binary is given");
  if (options.calls.empty())
    options.calls.emplace_back();
  return options;
}

} // namespace tilewright::exec
