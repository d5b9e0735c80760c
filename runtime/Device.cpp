#include "tilewright/runtime/Device.h"

#include "runtime/Backends.h"
#include "runtime/Engine.h"
#include "runtime/Resources.h"
#include "tilewright/binary/Loops.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace tilewright {
namespace {

using namespace runtime;
using wormhole::kWorkerColumns;

/// Lays the segments end to end, and lists them with addresses from the image's start.
std::vector<std::byte> packSegments(const Binary &binary, std::vector<dispatch::LaunchSegment> &list) {
  std::vector<std::byte> image;
  for (const Segment &segment : binary.segments) {
    auto bytes = static_cast<uint32_t>(segment.bytes.size());
    list.push_back({static_cast<uint32_t>(image.size()), segment.address, roundUp(bytes, kSegmentAlignment)});
    image.insert(image.end(), segment.bytes.begin(), segment.bytes.end());
    image.resize(roundUp(image.size(), dispatch::kGranule));
  }
  // Each chip's own follows the image.
  if (binary.placeAddress)
    list.push_back({static_cast<uint32_t>(image.size()), binary.placeAddress, sizeof(ChipPlace)});
  return image;
}

/// Each comes just after its probe, and that after its schedules.
void listPrograms(const Binary &binary, std::vector<std::reference_wrapper<const Binary>> &programs) {
  for (const Binary &schedule : binary.schedules)
    listPrograms(schedule, programs);
  if (binary.probe)
    programs.emplace_back(*binary.probe);
  programs.emplace_back(binary);
}

absl::StatusOr<Allocation> allocateFor(Engine &engine, std::string_view purpose, uint64_t bytesPerChannel) {
  absl::StatusOr<Allocation> allocation = engine.allocate(bytesPerChannel);
  TILEWRIGHT_TRY(at(purpose, allocation.status()));
  return allocation;
}

absl::Status checkFits(const Binary &binary, Engine &engine) {
  if (binary.architecture != Architecture::Wormhole)
    return absl::FailedPreconditionError(
        fmt::format("the binary, compiled for {}, is for the architecture {}, but the device is a {}", binary.target,
                    nameOf(binary.architecture), nameOf(Architecture::Wormhole)));
  if (binary.mesh.extents != engine.mesh().extents)
    return absl::FailedPreconditionError(
        fmt::format("the binary, compiled for {}, needs a {} mesh of chips, but the device was opened as {}",
                    binary.target, binary.mesh.shape(), engine.mesh().shape()));
  if (binary.gridColumns > kWorkerColumns || binary.gridRows > engine.workerRows())
    return absl::FailedPreconditionError(
        fmt::format("the binary, compiled for {}, needs {} x {} workers, but the device has {} x {}", binary.target,
                    binary.gridColumns, binary.gridRows, kWorkerColumns, engine.workerRows()));
  if (binary.hasNocRaces() && !engine.tolerateNocRaces())
    return absl::FailedPreconditionError("the binary has a format version below 5, and uses the NoC in a way that can "
                                         "hang a card; recompile its model with this release's tt-compile");
  return absl::OkStatus();
}

} // namespace

const Binding &Buffer::binding() const { return state_->binding; }
const std::vector<Binding> &Program::inputs() const { return state_->binary.inputs; }
const std::vector<Binding> &Program::outputs() const { return state_->binary.outputs; }
bool Program::canFail() const {
  return state_->hasLoops || !state_->binary.faultMessages.empty() || !state_->binary.sites.empty();
}
std::optional<Program> Program::probe() const {
  return state_->probe ? std::optional(Program(state_->probe)) : std::nullopt;
}
const std::vector<Lookout> &Program::lookouts() const { return state_->binary.lookouts; }
std::vector<Program> Program::schedules() const {
  std::vector<Program> programs;
  for (const auto &schedule : state_->schedules)
    programs.push_back(Program(schedule));
  return programs;
}
const Binary &Program::binary() const { return state_->binary; }

absl::StatusOr<Device> Device::open(std::string_view name, const DeviceOptions &options) {
  TILEWRIGHT_TRY_LET(backend, openBackend(name, options));
  DeviceOptions own = options;
  own.padsWithGarbage |= holdsGarbage(name);
  return open(std::move(backend), own);
}

absl::StatusOr<Device> Device::open(std::unique_ptr<Backend> backend, const DeviceOptions &options) {
  TILEWRIGHT_TRY_LET(machine, Machine::open(std::move(backend), options));
  return Device(std::make_shared<Engine>(std::move(machine), options));
}

absl::Status Device::reset(std::string_view name, const DeviceOptions &options) { return resetBackend(name, options); }

absl::StatusOr<Program> Device::load(const Binary &binary) const {
  TILEWRIGHT_TRY_LET(programs, load({&binary, 1}));
  return programs[0];
}

absl::StatusOr<std::vector<Program>> Device::load(std::span<const Binary> entryPoints) const {
  TILEWRIGHT_TRY(verify(entryPoints));
  std::vector<std::reference_wrapper<const Binary>> binaries;
  for (const Binary &entry : entryPoints)
    listPrograms(entry, binaries);
  uint32_t scratchBytes = 0;
  for (const Binary &binary : binaries) {
    TILEWRIGHT_TRY(checkFits(binary, *engine_));
    scratchBytes = std::max(scratchBytes, binary.scratchBytesPerChannel);
  }
  const Binary &first = entryPoints[0];
  TILEWRIGHT_TRY_LET(weights, allocateFor(*engine_, "weights", first.weightSpacePerChannel()));
  // One launch runs at a time, and leaves nothing there for the next.
  TILEWRIGHT_TRY_LET(scratch, allocateFor(*engine_, "scratch memory", scratchBytes));

  // The payloads need not be kept alive: either the wait outlasts them, or the engine has failed and reads no more.
  std::vector<Request> requests;
  std::vector<std::vector<std::byte>> images;
  std::vector<Program> programs;
  uint32_t chips = engine_->mesh().chips();
  auto write = [&](uint32_t chip, const Allocation &to, size_t offset,
                   std::span<const std::span<const std::byte>> channels) {
    engine_->appendTransfer(requests, chip, to->address + offset, channels, to);
  };
  for (const Binary &binary : binaries) {
    auto state =
        std::make_shared<ProgramState>(ProgramState{engine_, binary, engine_->nextProgramNumber(), weights, scratch});
    state->hasLoops = std::ranges::count(binary.symbols, kEndRoundRoutine, &MemoryRange::name) != 0;
    state->binary.segments.clear();
    state->binary.shareWeightsOf({});
    if (std::exchange(state->binary.probe, nullptr)) {
      state->probe = programs.back().state_;
      programs.pop_back();
    }
    for (; !state->binary.schedules.empty(); state->binary.schedules.pop_back(), programs.pop_back())
      state->schedules.insert(state->schedules.begin(), programs.back().state_);
    std::span<const std::byte> image = images.emplace_back(packSegments(binary, state->segments));
    TILEWRIGHT_TRY_LET(code, allocateFor(*engine_, "code", image.size() + sizeof(ChipPlace)));
    state->code = code;
    for (dispatch::LaunchSegment &segment : state->segments)
      segment.dramAddress += code->address;
    for (uint32_t chip = 0; chip < chips; ++chip) {
      write(chip, code, 0, std::array{image});
      if (binary.placeAddress)
        write(chip, code, image.size(), std::array{std::as_bytes(std::span(&engine_->place(chip), 1))});
    }
    programs.push_back(Program(state));
  }
  for (uint32_t chip = 0; chip < chips; ++chip) {
    write(chip, weights, 0, first.weights);
    for (const ChipWeights &piece : first.chipWeights)
      if (piece.chips >> chip & 1)
        write(chip, weights, piece.address, piece.channels());
  }
  if (first.prepares)
    std::ranges::move(preparationOf(programs[0].state_), std::back_inserter(requests));
  TILEWRIGHT_TRY(engine_->wait(0, engine_->enqueue(0, std::move(requests))));
  return programs;
}

absl::StatusOr<Buffer> Device::allocate(const Binding &binding) const {
  std::string name = fmt::format("tensor '{}'", binding.name);
  TILEWRIGHT_TRY(at(name, verify(binding, engine_->mesh())));
  uint64_t bytes = 0;
  for (const TileLayout &plane : binding.planes)
    bytes += plane.bytesPerChannel();
  TILEWRIGHT_TRY_LET(memory, allocateFor(*engine_, name, bytes));
  return Buffer(std::make_shared<BufferState>(BufferState{engine_, binding, memory}));
}

Queue Device::queue(unsigned index) const {
  assert(index < dispatch::kQueues);
  return {engine_, index};
}

absl::StatusOr<CallResult> Device::call(const Program &program, std::span<const Tensor> inputs) const {
  if (inputs.size() != program.inputs().size())
    return absl::InvalidArgumentError(
        fmt::format("the number of inputs is {}, but the program takes {}", inputs.size(), program.inputs().size()));
  std::vector<Buffer> inputBuffers, outputBuffers;
  for (const Binding &input : program.inputs()) {
    TILEWRIGHT_TRY_LET(buffer, allocate(input));
    inputBuffers.push_back(buffer);
  }
  for (const Binding &output : program.outputs()) {
    TILEWRIGHT_TRY_LET(buffer, output.isInPlace ? inputBuffers[*findBinding(program.inputs(), output.feeds)]
                                                : allocate(output));
    outputBuffers.push_back(buffer);
  }
  Queue commands = queue(0);
  for (size_t i = 0; i < inputs.size(); ++i)
    TILEWRIGHT_TRY(commands.write(inputBuffers[i], inputs[i]));
  TILEWRIGHT_TRY(commands.levelChips());
  Future<LaunchReport> launch = commands.launch(program, inputBuffers, outputBuffers);
  std::vector<Future<Tensor>> reads;
  for (const Buffer &buffer : outputBuffers)
    reads.push_back(commands.read(buffer));

  TILEWRIGHT_TRY_LET(report, launch.get());
  CallResult result{.report = report};
  for (const Future<Tensor> &read : reads) {
    TILEWRIGHT_TRY_LET(output, read.get());
    result.outputs.push_back(std::move(output));
  }
  return result;
}

uint32_t Device::workerRows() const { return engine_->workerRows(); }
const Mesh &Device::mesh() const { return engine_->mesh(); }
bool Device::padsWithGarbage() const { return engine_->padsWithGarbage(); }
DeviceCounters Device::counters() const { return engine_->counters(); }
bool Device::hasTiming() const { return engine_->hasTiming(); }
std::vector<UnitSample> Device::takeSamples() const { return engine_->takeSamples(); }

absl::Status checkType(const Binding &binding, ElementType type, std::span<const int64_t> shape) {
  if (type != binding.type || !std::ranges::equal(shape, binding.shape))
    return absl::InvalidArgumentError(fmt::format("'{}' must be {}, not {}", binding.name,
                                                  describe(binding.type, binding.shape), describe(type, shape)));
  return absl::OkStatus();
}

absl::Status checkSize(const Binding &binding, size_t bytes) {
  if (size_t needed = countElements(binding.shape).value_or(0) * bytesOf(binding.type); bytes != needed)
    return absl::InvalidArgumentError(fmt::format("'{}' must have {} bytes, not {}", binding.name, needed, bytes));
  return absl::OkStatus();
}

absl::Status checkTensor(const Binding &binding, const Tensor &tensor) {
  TILEWRIGHT_TRY(checkType(binding, tensor.type, tensor.shape));
  return checkSize(binding, tensor.bytes.size());
}

} // namespace tilewright
