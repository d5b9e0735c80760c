#include "test/device/Harness.h"

#include "tilewright/chip/L1Map.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tensor/Status.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/Regex.h"
#include <fmt/core.h>

#include <map>
#include <random>
#include <set>

namespace tilewright::test {
namespace {

Binding bindingOf(const Tiles &tiles, std::string name) {
  auto count = static_cast<int64_t>(tiles.count());
  return {std::move(name),
          tiles.format == TileFormat::Int32 ? ElementType::I32 : ElementType::F32,
          {count, kTileSide, kTileSide},
          {{count, kTileSide, kTileSide, tiles.format}}};
}

std::string declarationOf(llvm::StringRef kind, llvm::StringRef digits, size_t inputs) {
  constexpr size_t kFirstInput = 2;
  if (kind == "worker")
    return "%worker = tensix.worker ";
  if (kind == "c")
    return fmt::format("%c{0} = arith.constant {0} : i32 ", digits.str());
  return fmt::format("%{}{} = tensix.argument {} ", kind.str(), digits.str(),
                     kFirstInput + (kind == "out" ? inputs : 0) + std::stoul(digits.str()));
}

/// Keeps the line numbers.
std::string declareNames(llvm::StringRef text, size_t inputs) {
  static const llvm::Regex kName("%(c|in|out)([0-9]+)|%(worker)");
  std::set<std::string> declarations;
  llvm::SmallVector<llvm::StringRef> match;
  for (llvm::StringRef rest = text; kName.match(rest, &match);
       rest = {match[0].end(), size_t(text.end() - match[0].end())})
    declarations.insert(declarationOf(match[1].empty() ? match[3] : match[1], match[2], inputs));
  std::string declared;
  for (llvm::StringRef line : llvm::split(text, '\n'))
    declared += line.str() + (line.contains("func.func") ? llvm::join(declarations, "") : "") + "\n";
  return declared;
}

absl::StatusOr<Image> compileImage(const std::string &text, bool isChecked) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<tensix::TensixDialect, mlir::func::FuncDialect, mlir::math::MathDialect>();
  std::string errors;
  llvm::raw_string_ostream log(errors);
  context.getDiagEngine().registerHandler(
      [&](mlir::Diagnostic &error) { log << error.getLocation() << ": " << error; });
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  mlir::PassManager passes(&context);
  if (isChecked)
    passes.addPass(createCheckProgram());
  addProgramPasses(passes);
  if (module && succeeded(passes.run(*module)))
    if (llvm::FailureOr<Image> image = emitImage(*module); succeeded(image))
      return *image;
  return absl::InvalidArgumentError(errors);
}

const absl::StatusOr<Device> &deviceNamed(const std::string &name) {
  static std::map<std::string, absl::StatusOr<Device>> devices;
  DeviceOptions options{.timeout = std::chrono::seconds(60)};
  if (!devices.contains(name))
    devices.emplace(name, name == "sim" ? Device::open(createSimulator({.garbage = true}), options)
                                        : Device::open(name, options));
  return devices.at(name);
}

} // namespace

Tiles Tiles::random(TileFormat format, size_t count, uint32_t seed, int limit) {
  Tiles tiles = zeros(format, count);
  std::mt19937 random(seed);
  bool isWide = format == TileFormat::Float32 || format == TileFormat::Int32;
  for (uint32_t &bits : tiles.bits)
    bits = isWide ? random() : std::bit_cast<uint32_t>(static_cast<float>(int(random() % (2 * limit + 1)) - limit));
  return tiles;
}

testing::AssertionResult sameBits(const Tiles &actual, const Tiles &expected) {
  if (actual.bits == expected.bits)
    return testing::AssertionSuccess();
  if (actual.count() != expected.count())
    return testing::AssertionFailure() << actual.count() << " tiles, not " << expected.count();
  auto [got, wanted] = std::ranges::mismatch(actual.bits, expected.bits);
  size_t index = got - actual.bits.begin();
  return testing::AssertionFailure() << fmt::format("tile {}, row {}, column {} holds {:#x} ({}), not {:#x} ({})",
                                                    index / kTileElements, index / kTileSide % kTileSide,
                                                    index % kTileSide, *got, std::bit_cast<float>(*got), *wanted,
                                                    std::bit_cast<float>(*wanted));
}

std::string roundsOnOneWorker(size_t rounds, int sections, std::string_view body, const std::vector<Tiles> &outputs) {
  std::string packs;
  for (size_t slot = 0; const Tiles &output : outputs)
    packs += fmt::format(R"(
      %empty{0} = tensix.reserve %results
      tensix.pack {1} {0} into %empty{0}
      tensix.push %results
      %full{0} = tensix.front %results
      tensix.write %full{0}, dram {1} %out{0}[%round] offset %c0 bytes %c{2}
      tensix.pop %results)",
                         slot++, nameOf(output.format), tileBytes(output.format));
  return fmt::format(R"(
    func.func @main() {{
      tensix.begin dst_sections {}
      %results = tensix.fifo 2 pack -> writer at 0x50000 pages 3 of 4096
      %works = arith.cmpi eq, %worker, %c0 : i32
      %rounds = arith.select %works, %c{}, %c0 : i32
      scf.for %round = %c0 to %rounds step %c1 : i32 {{
        tensix.acquire_dst
        {}
        tensix.commit_dst
        {}
        tensix.release_dst
      }}
      tensix.end
      return
    }})",
                     sections, rounds, body, packs);
}

absl::StatusOr<Binary> compileProgram(std::string_view text, const std::vector<Tiles> &inputs,
                                      const std::vector<Tiles> &outputs, bool isChecked) {
  absl::StatusOr<Image> image = compileImage(declareNames(text, inputs.size()), isChecked);
  if (!image.ok())
    return image.status();
  Binary binary{.target = "n150", .argumentsAddress = kArgumentsAddress, .faultMessages = {"bad index {}"}};
  image->moveInto(binary);
  for (const Tiles &input : inputs)
    binary.inputs.push_back(bindingOf(input, fmt::format("in{}", binary.inputs.size())));
  for (const Tiles &output : outputs)
    binary.outputs.push_back(bindingOf(output, fmt::format("out{}", binary.outputs.size())));
  return binary;
}

std::vector<std::string> deviceNames() {
  if (const char *library = std::getenv("TTSIM_LIB"))
    return {"sim", "sim:fast=3,garbage", fmt::format("ttsim:{}", library)};
  return {"sim", "sim:fast=3,garbage"};
}

absl::StatusOr<std::vector<Tiles>> launchOn(const std::string &deviceName, const Binary &binary,
                                            const std::vector<Tiles> &inputs, std::optional<uint64_t> *cycles) {
  const absl::StatusOr<Device> &device = deviceNamed(deviceName);
  absl::StatusOr<Program> program = device.ok() ? device->load(binary) : device.status();
  if (!program.ok())
    return program.status();
  std::vector<Tensor> tensors;
  for (auto [binding, input] : llvm::zip_equal(binary.inputs, inputs)) {
    auto bytes = std::as_bytes(std::span(input.bits));
    tensors.push_back({binding.type, binding.shape, {bytes.begin(), bytes.end()}});
  }
  absl::StatusOr<CallResult> result = device->call(*program, tensors);
  if (!result.ok())
    return result.status();
  if (cycles)
    *cycles = result->report.cycles;
  std::vector<Tiles> outputs;
  for (auto [binding, tensor] : llvm::zip_equal(binary.outputs, result->outputs)) {
    std::span bits = tensor.elements<uint32_t>();
    outputs.push_back({binding.planes.front().format, {bits.begin(), bits.end()}});
  }
  return outputs;
}

std::vector<Tiles> DeviceTest::run(std::string_view text, const std::vector<Tiles> &inputs,
                                   const std::vector<Tiles> &outputs) {
  absl::StatusOr<Binary> binary = compileProgram(text, inputs, outputs);
  absl::StatusOr<std::vector<Tiles>> results = binary.ok() ? launch(*binary, inputs) : binary.status();
  if (!results.ok())
    throw std::runtime_error(messageOf(results.status()));
  if (cycles_)
    RecordProperty("cycles", std::to_string(*cycles_));
  return *results;
}

} // namespace tilewright::test
