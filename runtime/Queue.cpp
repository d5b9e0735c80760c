#include "runtime/Engine.h"
#include "runtime/Resources.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <set>

namespace tilewright {
namespace {

using namespace runtime;
using namespace dispatch;

static_assert(kMaxSegments * sizeof(LaunchSegment) + sizeof(LaunchArguments) + kMaxPlanes * sizeof(uint32_t) <=
              kMaxLaunchPayload);

/// The host's copy of a buffer: for each plane, the images of the channels that hold any of its tiles.
struct Staging {
  explicit Staging(std::shared_ptr<const BufferState> source) : buffer(std::move(source)) {
    for (const TileLayout &plane : buffer->binding.planes)
      planes.emplace_back(std::min<int64_t>(plane.tiles(), kDramChannels) * plane.bytesPerChannel());
  }

  /// Calls `convert` as tilize and untilize want to be called.
  template <typename Elements, typename Convert>
  void convert(Elements &elements, Convert convert) {
    for (unsigned plane = 0; plane < planes.size(); ++plane) {
      const TileLayout &layout = buffer->binding.planes[plane];
      convert(buffer->binding.type, elements, plane, layout, planes[plane],
              Interleave::channels(layout.bytesPerChannel()));
    }
  }

  std::shared_ptr<const BufferState> buffer;
  std::vector<std::vector<std::byte>> planes;
};

template <typename Byte>
uint64_t enqueueTransfer(Engine &engine, unsigned queue, const std::shared_ptr<Staging> &staging) {
  std::vector<Request> requests;
  for (size_t plane = 0; plane < staging->planes.size(); ++plane) {
    size_t bytes = staging->buffer->binding.planes[plane].bytesPerChannel();
    std::vector<std::span<Byte>> channels;
    for (std::span<Byte> rest = staging->planes[plane]; !rest.empty(); rest = rest.subspan(bytes))
      channels.push_back(rest.first(bytes));
    engine.appendTransfer<Byte>(requests, staging->buffer->baseOf(plane), channels, staging);
  }
  return engine.enqueue(queue, std::move(requests));
}

absl::Status checkOwner(std::string_view what, const std::weak_ptr<Engine> &owner,
                        const std::shared_ptr<Engine> &engine) {
  return owner.lock() == engine ? absl::OkStatus()
                                : absl::InvalidArgumentError(fmt::format("the {} belongs to another device", what));
}

absl::Status checkBuffers(std::string_view role, std::span<const Binding> bindings, std::span<const Buffer> buffers) {
  if (buffers.size() != bindings.size())
    return absl::InvalidArgumentError(
        fmt::format("the number of {} buffers is {}, but the program takes {}", role, buffers.size(), bindings.size()));
  for (size_t i = 0; i < bindings.size(); ++i) {
    const Binding &wanted = bindings[i];
    const Binding &given = buffers[i].binding();
    if (given.type != wanted.type || given.shape != wanted.shape)
      return absl::InvalidArgumentError(fmt::format("{} '{}' needs a buffer of {}, not {}", role, wanted.name,
                                                    describe(wanted.type, wanted.shape),
                                                    describe(given.type, given.shape)));
    if (given.planes != wanted.planes)
      return absl::InvalidArgumentError(fmt::format("{} '{}' needs a buffer with another layout", role, wanted.name));
  }
  return absl::OkStatus();
}

struct PendingLaunch {
  std::shared_ptr<const ProgramState> program;
  /// Inputs, then outputs.
  std::vector<std::shared_ptr<const BufferState>> buffers;
  std::vector<std::byte> payload;
  LaunchResult result{};

  absl::Status checkResources(const std::shared_ptr<Engine> &engine) const {
    TILEWRIGHT_TRY(checkOwner("program", program->owner, engine));
    std::set<const BufferState *> seen;
    for (size_t i = 0; i < buffers.size(); ++i) {
      TILEWRIGHT_TRY(checkOwner("buffer", buffers[i]->owner, engine));
      if (size_t inputs = program->binary.inputs.size(); !seen.insert(buffers[i].get()).second && i >= inputs)
        return absl::InvalidArgumentError(
            fmt::format("output '{}' needs a buffer of its own", program->binary.outputs[i - inputs].name));
    }
    return absl::OkStatus();
  }

  template <typename Value>
  void append(const Value &value) {
    auto bytes = std::as_bytes(std::span(&value, 1));
    payload.insert(payload.end(), bytes.begin(), bytes.end());
  }

  Request makeRequest() {
    for (const LaunchSegment &segment : program->segments)
      append(segment);
    size_t argumentsStart = payload.size();
    append(LaunchArguments{.weightsBase = program->weights->address, .scratchBase = program->scratch->address});
    for (const auto &buffer : buffers)
      for (size_t plane = 0; plane < buffer->binding.planes.size(); ++plane)
        append(buffer->baseOf(plane));
    Launch launch{.program = program->number,
                  .columns = program->binary.gridColumns,
                  .rows = program->binary.gridRows,
                  .segments = static_cast<uint32_t>(program->segments.size()),
                  .argumentsAddress = program->binary.argumentsAddress,
                  .argumentsBytes = static_cast<uint32_t>(payload.size() - argumentsStart)};
    payload.resize(roundUp(payload.size(), kGranule));
    return {{.opcode = Opcode::Launch, .launch = launch}, {payload}, {std::as_writable_bytes(std::span(&result, 1))}};
  }

  absl::Status fault() const {
    if (!result.faultMessage)
      return absl::OkStatus();
    const std::vector<std::string> &messages = program->binary.faultMessages;
    if (result.faultMessage > messages.size())
      return absl::InternalError(fmt::format("worker {} reported fault {}, for which the binary has no message",
                                             result.faultWorker, result.faultMessage - 1));
    std::string message = messages[result.faultMessage - 1];
    for (size_t place; (place = message.find("{}")) != std::string::npos;)
      message.replace(place, 2, std::to_string(result.faultValue));
    return absl::AbortedError(message);
  }
};

} // namespace

absl::Status Queue::write(const Buffer &buffer, const Tensor &tensor) const {
  TILEWRIGHT_TRY(checkOwner("buffer", buffer.state_->owner, engine_));
  TILEWRIGHT_TRY(checkTensor(buffer.binding(), tensor));
  auto staging = std::make_shared<Staging>(buffer.state_);
  staging->convert(tensor.bytes, tilize);
  enqueueTransfer<const std::byte>(*engine_, index_, staging);
  return absl::OkStatus();
}

Future<Tensor> Queue::read(const Buffer &buffer) const {
  if (absl::Status status = checkOwner("buffer", buffer.state_->owner, engine_); !status.ok())
    return Future<Tensor>(status);
  auto staging = std::make_shared<Staging>(buffer.state_);
  uint64_t commands = enqueueTransfer<std::byte>(*engine_, index_, staging);
  return Future<Tensor>([queue = *this, staging, commands]() -> absl::StatusOr<Tensor> {
    TILEWRIGHT_TRY(queue.engine_->wait(queue.index_, commands));
    Tensor tensor = Tensor::zeros(staging->buffer->binding.type, staging->buffer->binding.shape);
    staging->convert(tensor.bytes, untilize);
    return tensor;
  });
}

Future<LaunchReport> Queue::launch(const Program &program, std::span<const Buffer> inputs,
                                   std::span<const Buffer> outputs) const {
  auto pending = std::make_shared<PendingLaunch>();
  pending->program = program.state_;
  for (std::span<const Buffer> buffers : {inputs, outputs})
    for (const Buffer &buffer : buffers)
      pending->buffers.push_back(buffer.state_);
  absl::Status status = checkBuffers("input", program.inputs(), inputs);
  status.Update(checkBuffers("output", program.outputs(), outputs));
  if (status.ok())
    status = pending->checkResources(engine_);
  if (!status.ok())
    return Future<LaunchReport>(status);

  Request request = pending->makeRequest();
  request.keptAlive = pending;
  uint64_t commands = engine_->enqueue(index_, {request});
  return Future<LaunchReport>([queue = *this, pending, commands]() -> absl::StatusOr<LaunchReport> {
    TILEWRIGHT_TRY(queue.engine_->wait(queue.index_, commands));
    TILEWRIGHT_TRY(pending->fault());
    if (!queue.engine_->hasTiming())
      return LaunchReport{};
    return LaunchReport{uint64_t{pending->result.cyclesHigh} << 32 | pending->result.cyclesLow};
  });
}

Event Queue::record() const {
  Event event;
  event.engine_ = engine_;
  event.queue_ = index_;
  event.commands_ = engine_->enqueueMark(index_, event.mark_);
  return event;
}

absl::Status Queue::wait(const Event &event) const {
  TILEWRIGHT_TRY(checkOwner("event", event.engine_, engine_));
  if (event.queue_ != index_)
    engine_->enqueue(index_, {Request{.command = {.opcode = Opcode::Wait, .mark = event.mark_}}});
  return absl::OkStatus();
}

absl::Status Queue::finish() const { return engine_->finish(index_); }

absl::Status Event::wait() const { return engine_->wait(queue_, commands_); }

} // namespace tilewright
