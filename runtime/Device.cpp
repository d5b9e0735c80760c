#include "tilewright/runtime/Device.h"

#include "runtime/Backends.h"
#include "runtime/Engine.h"
#include "runtime/Resources.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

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

absl::StatusOr<Allocation> allocateFor(Engine &engine, std::string_view purpose, uint64_t bytesPerChannel) {
  absl::StatusOr<Allocation> allocation = engine.allocate(bytesPerChannel);
  TILEWRIGHT_TRY(at(purpose, allocation.status()));
  return allocation;
}

absl::StatusOr<std::vector<Buffer>> allocateAll(const Device &device, const std::vector<Binding> &bindings) {
  std::vector<Buffer> buffers;
  for (const Binding &binding : bindings) {
    TILEWRIGHT_TRY_LET(buffer, device.allocate(binding));
    buffers.push_back(buffer);
  }
  return buffers;
}

} // namespace

const Binding &Buffer::binding() const { return state_->binding; }
const std::vector<Binding> &Program::inputs() const { return state_->binary.inputs; }
const std::vector<Binding> &Program::outputs() const { return state_->binary.outputs; }

absl::StatusOr<Device> Device::open(std::string_view name, const DeviceOptions &options) {
  TILEWRIGHT_TRY_LET(backend, openBackend(name, options));
  return open(std::move(backend), options);
}

absl::StatusOr<Device> Device::open(std::unique_ptr<Backend> backend, const DeviceOptions &options) {
  TILEWRIGHT_TRY_LET(machine, Machine::open(std::move(backend), options));
  return Device(std::make_shared<Engine>(std::move(machine), options));
}

absl::StatusOr<Program> Device::load(const Binary &binary) const {
  TILEWRIGHT_TRY(verify(binary));
  const Mesh &mesh = engine_->mesh();
  if (binary.mesh.extents != mesh.extents)
    return absl::FailedPreconditionError(
        fmt::format("the binary, compiled for {}, needs a {} mesh of chips, but the device was opened as {}",
                    binary.target, binary.mesh.shape(), mesh.shape()));
  if (binary.gridColumns > kWorkerColumns || binary.gridRows > engine_->workerRows())
    return absl::FailedPreconditionError(
        fmt::format("the binary, compiled for {}, needs {} x {} workers, but the device has {} x {}", binary.target,
                    binary.gridColumns, binary.gridRows, kWorkerColumns, engine_->workerRows()));

  auto state = std::make_shared<ProgramState>(ProgramState{engine_, binary, engine_->nextProgramNumber()});
  state->binary.segments.clear();
  state->binary.setWeights({});
  state->binary.chipWeights.clear();
  std::vector<std::byte> image = packSegments(binary, state->segments);
  TILEWRIGHT_TRY_LET(weights, allocateFor(*engine_, "weights", binary.weightRoomPerChannel()));
  TILEWRIGHT_TRY_LET(scratch, allocateFor(*engine_, "scratch memory", binary.scratchBytesPerChannel));
  TILEWRIGHT_TRY_LET(code, allocateFor(*engine_, "code", image.size() + sizeof(ChipPlace)));
  state->weights = weights;
  state->scratch = scratch;
  state->code = code;
  for (dispatch::LaunchSegment &segment : state->segments)
    segment.dramAddress += code->address;

  // The payloads need not be kept alive: either the wait outlasts them, or the engine has failed and reads no more.
  std::vector<Request> requests;
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip) {
    auto write = [&](uint32_t address, std::span<const std::span<const std::byte>> channels) {
      engine_->appendTransfer(requests, chip, address, channels, state);
    };
    write(code->address, std::array{std::span(std::as_const(image))});
    if (binary.placeAddress)
      write(code->address + image.size(), std::array{std::as_bytes(std::span(&engine_->place(chip), 1))});
    write(weights->address, binary.weights);
    for (const ChipWeights &piece : binary.chipWeights)
      if (piece.chips >> chip & 1)
        write(weights->address + piece.address, piece.channels());
  }
  TILEWRIGHT_TRY(engine_->wait(0, engine_->enqueue(0, std::move(requests))));
  return Program(state);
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
  TILEWRIGHT_TRY_LET(inputBuffers, allocateAll(*this, program.inputs()));
  TILEWRIGHT_TRY_LET(outputBuffers, allocateAll(*this, program.outputs()));
  Queue commands = queue(0);
  for (size_t i = 0; i < inputs.size(); ++i)
    TILEWRIGHT_TRY(commands.write(inputBuffers[i], inputs[i]));
  // Chips that get their inputs at different speeds would count waiting for each other as the program's time.
  if (engine_->mesh().chips() > 1)
    TILEWRIGHT_TRY(commands.finish());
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

DeviceCounters Device::counters() const { return engine_->counters(); }
std::vector<UnitSample> Device::takeSamples() const { return engine_->takeSamples(); }

absl::Status checkTensor(const Binding &binding, const Tensor &tensor) {
  if (tensor.type != binding.type || tensor.shape != binding.shape)
    return absl::InvalidArgumentError(fmt::format("'{}' must be {}, not {}", binding.name,
                                                  describe(binding.type, binding.shape),
                                                  describe(tensor.type, tensor.shape)));
  if (size_t bytes = countElements(binding.shape).value_or(0) * bytesOf(binding.type); tensor.bytes.size() != bytes)
    return absl::InvalidArgumentError(
        fmt::format("'{}' must have {} bytes, not {}", binding.name, bytes, tensor.bytes.size()));
  return absl::OkStatus();
}

} // namespace tilewright
