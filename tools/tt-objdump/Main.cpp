#include "tilewright/tensor/Status.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Tool.h"
#include "tools/tt-objdump/Disassembler.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"
#include <fmt/format.h>

namespace tilewright::objdump {
namespace {

namespace cl = llvm::cl;
using llvm::outs;

struct Options {
  cl::OptionCategory category{"What to show (everything, by default)"};
  cl::opt<std::string> path{cl::Positional, cl::Required, cl::desc("FILE.ttb"), cl::cat(category)};
  cl::opt<bool> signature{"signature", cl::desc("The target, the inputs and the outputs"), cl::cat(category)};
  cl::opt<bool> memoryMap{"memory-map", cl::desc("What lies where in L1 and DRAM"), cl::cat(category)};
  cl::opt<bool> code{"disassemble", cl::desc("The RISC-V and Tensix instructions"), cl::cat(category)};
  cl::alias codeAlias{"d", cl::desc("Alias for --disassemble"), cl::aliasopt(code)};
  cl::opt<std::string> entry{"entry", cl::desc("One entry point alone"), cl::value_desc("NAME"), cl::cat(category)};
  cl::opt<std::string> symbol{"symbol", cl::desc("The instructions of one function"), cl::value_desc("NAME"),
                              cl::cat(category)};
};

void printBindings(std::string_view role, std::span<const Binding> bindings) {
  for (const Binding &binding : bindings) {
    outs() << fmt::format("  {} {}: {}", role, binding.name, describe(binding));
    if (binding.varies())
      outs() << fmt::format(" within [{}]", fmt::join(binding.shape, ", "));
    for (const char *separator = ", held as "; const TileLayout &plane : binding.planes)
      outs() << fmt::format("{}{} x {} x {} {} tiles", std::exchange(separator, " and "), plane.batch, plane.tileRows(),
                            plane.tileColumns(), nameOf(plane.format));
    if (!binding.feeds.empty())
      outs() << (binding.isInPlace ? "; updates " : "; feeds ") << binding.feeds;
    outs() << '\n';
  }
}

std::string describeRanges(const Binary &binary) {
  std::vector<std::string> ranges;
  for (const DimensionRange &range : binary.dimensions)
    ranges.push_back(fmt::format("{}={}..{}", range.name, range.lowest, range.highest));
  return fmt::to_string(fmt::join(ranges, " "));
}

void printSignature(const Binary &binary) {
  outs() << fmt::format("\nSignature\n  target {}, {} x {} workers, precision {}\n", binary.target, binary.gridColumns,
                        binary.gridRows, binary.precision);
  outs() << fmt::format("  architecture {}\n", nameOf(binary.architecture));
  if (binary.predictedCycles != 0)
    outs() << fmt::format("  predicted to take {} modelled cycles\n", binary.predictedCycles);
  printBindings("input", binary.visibleInputs());
  printBindings("output", binary.visibleOutputs());
  if (!binary.dimensions.empty())
    outs() << "  takes " << describeRanges(binary) << '\n';
  for (const ShapeCondition &condition : binary.conditions)
    outs() << "  " << condition.text << '\n';
  for (const Binary &schedule : binary.schedules)
    outs() << fmt::format("  schedule for {}, predicted to take {} modelled cycles\n", describeRanges(schedule),
                          schedule.predictedCycles);
  for (const std::string &message : binary.faultMessages)
    outs() << "  may fail with: " << message << '\n';
}

void printRanges(std::string_view title, std::span<const MemoryRange> ranges) {
  outs() << '\n' << title << '\n';
  for (const MemoryRange &range : ranges)
    outs() << fmt::format("  {:#010x} {:>10}  {}\n", range.address, range.size, llvm::demangle(range.name));
}

void printMemoryMap(const Binary &binary) {
  std::vector<MemoryRange> segments;
  for (const Segment &segment : binary.segments)
    segments.push_back(
        {segment.isCode ? "code" : "data", segment.address, static_cast<uint32_t>(segment.bytes.size())});
  printRanges("Segments (address, bytes)", segments);
  printRanges("Functions", binary.symbols);
  printRanges(fmt::format("L1 of each worker, with the launch arguments at {:#x}", binary.argumentsAddress),
              binary.l1Map);
  printRanges(fmt::format("Each of {} DRAM channels, with {} bytes of weights and {} of scratch", kDramChannels,
                          binary.weightSpacePerChannel(), binary.scratchBytesPerChannel),
              binary.dramMap);
}

absl::StatusOr<const MemoryRange *> findSymbol(const Options &options, const Binary &binary) {
  if (!options.symbol.getNumOccurrences())
    return nullptr;
  for (const MemoryRange &range : binary.symbols)
    if (range.name == options.symbol || llvm::demangle(range.name) == options.symbol)
      return &range;
  return absl::NotFoundError(fmt::format("{}: there is no function '{}'; --memory-map lists them",
                                         options.path.getValue(), options.symbol.getValue()));
}

absl::Status print(const Options &options, const Binary &binary, bool isOneOfSeveral) {
  TILEWRIGHT_TRY_LET(only, findSymbol(options, binary));
  bool everything = !options.signature && !options.memoryMap && !options.code && !only;
  outs() << options.path << (isOneOfSeveral ? ", entry point " + binary.name : "") << ":\n";
  if (everything || options.signature)
    printSignature(binary);
  if (everything || options.memoryMap)
    printMemoryMap(binary);
  if (everything || options.code || only)
    disassemble(binary, only, outs());
  return absl::OkStatus();
}

absl::Status run(const Options &options) {
  TILEWRIGHT_TRY_LET(entryPoints, readEntryPoints(options.path));
  if (!options.entry.empty())
    TILEWRIGHT_TRY(at(options.path, findEntryPoint(entryPoints, options.entry).status()));
  for (const Binary &binary : entryPoints)
    if (options.entry.empty() || options.entry == binary.name)
      TILEWRIGHT_TRY(print(options, binary, entryPoints.size() > 1));
  outs().flush();
  std::error_code error = outs().error();
  outs().clear_error();
  return error ? absl::UnavailableError("cannot write to the standard output: " + error.message()) : absl::OkStatus();
}

} // namespace
} // namespace tilewright::objdump

int tilewright::objdumpMain(int count, char **arguments) {
  llvm::InitLLVM init(count, arguments);
  static objdump::Options options;
  parseCommandLine(count, arguments, "tt-objdump", "Shows what a binary from tt-compile holds", options.category);
  absl::Status status = objdump::run(options);
  if (status.ok())
    return 0;
  llvm::errs() << "tt-objdump: error: " << messageOf(status) << '\n';
  return 1;
}
