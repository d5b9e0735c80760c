#include "runtime/Engine.h"
#include "runtime/Resources.h"
#include "runtime/Shards.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/binary/Loops.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <atomic>
#include <map>

namespace tilewright {
namespace {

using namespace runtime;
using namespace dispatch;

static_assert(kMaxSegments * sizeof(LaunchSegment) + sizeof(LaunchArguments) + kMaxPlanes * sizeof(uint32_t) <=
              kMaxLaunchPayload);

/// The host's copy of one shard of a buffer: for each plane, the images of the channels that hold any of its tiles.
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
void appendTransfer(std::vector<Request> &requests, const Engine &engine, uint32_t chip,
                    const std::shared_ptr<Staging> &staging) {
  for (size_t plane = 0; plane < staging->planes.size(); ++plane) {
    size_t bytes = staging->buffer->binding.planes[plane].bytesPerChannel();
    std::vector<std::span<Byte>> channels;
    for (std::span<Byte> rest = staging->planes[plane]; !rest.empty(); rest = rest.subspan(bytes))
      channels.push_back(rest.first(bytes));
    engine.appendTransfer<Byte>(requests, chip, staging->buffer->baseOf(plane), channels, staging);
  }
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
    if (given.planes != wanted.planes || given.splits != wanted.splits)
      return absl::InvalidArgumentError(fmt::format("{} '{}' needs a buffer with another layout", role, wanted.name));
  }
  return absl::OkStatus();
}

struct PendingLaunch {
  std::shared_ptr<const ProgramState> program;
  /// Inputs, then outputs.
  std::vector<std::shared_ptr<const BufferState>> buffers;
  std::vector<std::byte> payload;
  /// One for each chip.
  std::vector<LaunchResult> results;
  std::vector<std::shared_ptr<const BufferState>> fallbacks;
  std::vector<Undo> undos;
  std::atomic<bool> isTakenBack = false;

  /// `fallback` may be null.
  absl::Status addUndos(size_t number, std::shared_ptr<const BufferState> fallback,
                        const std::shared_ptr<Engine> &engine) {
    const Binding &output = program->binary.outputs[number];
    const auto &buffer = buffers[program->binary.inputs.size() + number];
    if (!fallback || fallback == buffer) {
      if (output.journal.entries > 0)
        undos.push_back({buffer->baseOf(0), program->scratch->address + output.journal.address, 0,
                         output.journal.entries, static_cast<uint32_t>(tileBytes(output.planes[0].format))});
      return absl::OkStatus();
    }
    TILEWRIGHT_TRY(checkOwner("buffer", fallback->owner, engine));
    if (!fallback->binding.isStoredLike(output) || engine->mesh().chips() > 1)
      return absl::InvalidArgumentError(
          fmt::format("the fallback of output '{}' must be stored like it, on one chip", output.name));
    for (size_t plane = 0; plane < output.planes.size(); ++plane)
      undos.push_back({buffer->baseOf(plane), fallback->baseOf(plane),
                       static_cast<uint32_t>(output.planes[plane].bytesPerChannel())});
    fallbacks.push_back(std::move(fallback));
    return absl::OkStatus();
  }

  absl::Status checkResources(const std::shared_ptr<Engine> &engine) const {
    TILEWRIGHT_TRY(checkOwner("program", program->owner, engine));
    std::map<const BufferState *, size_t> uses;
    for (const auto &buffer : buffers) {
      TILEWRIGHT_TRY(checkOwner("buffer", buffer->owner, engine));
      ++uses[buffer.get()];
    }
    const std::vector<Binding> &inputs = program->binary.inputs;
    for (size_t i = inputs.size(); const Binding &output : program->binary.outputs) {
      const auto &buffer = buffers[i++];
      if (output.isInPlace && (buffer != buffers[*findBinding(inputs, output.feeds)] || uses[buffer.get()] != 2))
        return absl::InvalidArgumentError(
            fmt::format("output '{}' is written in place, so it must share a buffer with input '{}' alone", output.name,
                        output.feeds));
      if (!output.isInPlace && uses[buffer.get()] != 1)
        return absl::InvalidArgumentError(fmt::format("output '{}' needs a buffer of its own", output.name));
    }
    return absl::OkStatus();
  }

  template <typename Value>
  void append(const Value &value) {
    auto bytes = std::as_bytes(std::span(&value, 1));
    payload.insert(payload.end(), bytes.begin(), bytes.end());
  }

  std::vector<Request> makeRequests(const std::shared_ptr<const void> &keptAlive, uint32_t flags = 0) {
    for (const LaunchSegment &segment : program->segments)
      append(segment);
    size_t argumentsStart = payload.size();
    append(LaunchArguments{.weightsBase = program->weights->address, .scratchBase = program->scratch->address});
    for (const auto &buffer : buffers)
      for (size_t plane = 0; plane < buffer->binding.planes.size(); ++plane)
        append(buffer->baseOf(plane));
    Launch launch{.program = program->number | flags | (program->binary.prepares ? kPrepares : 0) |
                             (program->hasLoops ? kLoops : 0),
                  .columns = program->binary.gridColumns,
                  .rows = program->binary.gridRows,
                  .segments = static_cast<uint32_t>(program->segments.size()),
                  .argumentsAddress = program->binary.argumentsAddress,
                  .argumentsBytes = static_cast<uint32_t>(payload.size() - argumentsStart)};
    payload.resize(roundUp(payload.size(), kGranule));
    for (const Undo &undo : undos)
      append(undo);
    results.resize(program->binary.mesh.chips());
    std::vector<Request> requests;
    for (uint32_t chip = 0; chip < results.size(); ++chip)
      requests.push_back({{.opcode = Opcode::Launch, .launch = launch},
                          {payload},
                          {std::as_writable_bytes(std::span(&results[chip], 1))},
                          keptAlive,
                          chip,
                          0,
                          program->binary.watchAddress ? &program->binary : nullptr});
    return requests;
  }

  /// For the chips that have met no fault, after another has. Each of the others has restored its own outputs.
  std::vector<Request> takeBack(const std::shared_ptr<const void> &keptAlive) {
    std::vector<Request> requests;
    if (undos.empty() || isTakenBack.exchange(true))
      return requests;
    for (uint32_t chip = 0; chip < results.size(); ++chip)
      if (!results[chip].faultMessage)
        requests.push_back(
            {{.opcode = Opcode::TakeBack, .launch = {}}, {std::as_bytes(std::span(undos))}, {}, keptAlive, chip});
    return requests;
  }

  absl::Status fault(const LaunchResult &result, const Engine &engine) const {
    if (result.faultMessage == kFaultOverdue)
      return absl::DeadlineExceededError(fmt::format(
          "the device did not finish a launch within {} s, so its loops were ended", engine.timeoutSeconds()));
    if (!result.faultMessage || result.faultWorker == kWorkerOfOtherChip)
      return absl::OkStatus();
    if (result.faultMessage >= kFaultAtSite)
      return absl::AbortedError(describeFaultAtSite(program->binary, &result - results.data(),
                                                    {result.faultMessage, result.faultValue, result.faultWorker}));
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

std::vector<Request> runtime::preparationOf(std::shared_ptr<const ProgramState> program) {
  auto pending = std::make_shared<PendingLaunch>();
  pending->program = std::move(program);
  return pending->makeRequests(pending, kOnlyPrepares);
}

absl::Status Queue::write(const Buffer &buffer, const Tensor &tensor) const {
  TILEWRIGHT_TRY(checkTensor(buffer.binding(), tensor));
  return write(buffer, tensor.bytes);
}

absl::Status Queue::write(const Buffer &buffer, std::span<const std::byte> elements) const {
  TILEWRIGHT_TRY(checkOwner("buffer", buffer.state_->owner, engine_));
  const Binding &binding = buffer.binding();
  TILEWRIGHT_TRY(checkSize(binding, elements.size()));
  std::vector<Request> requests;
  for (const std::vector<uint32_t> &chips : holdersOf(binding, engine_->mesh())) {
    auto staging = std::make_shared<Staging>(buffer.state_);
    if (binding.splits.empty()) {
      staging->convert(elements, tilize);
    } else {
      std::vector<std::byte> shard = cutShard(binding, engine_->mesh(), chips[0], elements);
      staging->convert(shard, tilize);
    }
    for (uint32_t chip : chips)
      appendTransfer<const std::byte>(requests, *engine_, chip, staging);
  }
  engine_->enqueue(index_, std::move(requests));
  return absl::OkStatus();
}

Future<Tensor> Queue::read(const Buffer &buffer) const {
  if (absl::Status status = checkOwner("buffer", buffer.state_->owner, engine_); !status.ok())
    return Future<Tensor>(status);
  std::vector<Request> requests;
  std::vector<std::pair<uint32_t, std::shared_ptr<Staging>>> shards;
  for (const std::vector<uint32_t> &chips : holdersOf(buffer.binding(), engine_->mesh())) {
    shards.emplace_back(chips[0], std::make_shared<Staging>(buffer.state_));
    appendTransfer<std::byte>(requests, *engine_, chips[0], shards.back().second);
  }
  uint64_t commands = engine_->enqueue(index_, std::move(requests));
  return Future<Tensor>([queue = *this, shards, commands]() -> absl::StatusOr<Tensor> {
    TILEWRIGHT_TRY(queue.engine_->wait(queue.index_, commands));
    const Binding &binding = shards[0].second->buffer->binding;
    Tensor tensor = Tensor::zeros(binding.type, binding.shape);
    if (binding.splits.empty()) {
      shards[0].second->convert(tensor.bytes, untilize);
      return tensor;
    }
    Tensor shard = Tensor::zeros(binding.type, binding.shardShape());
    for (const auto &[chip, staging] : shards) {
      staging->convert(shard.bytes, untilize);
      pasteShard(binding, queue.engine_->mesh(), chip, shard.bytes, tensor.bytes);
    }
    return tensor;
  });
}

Future<LaunchReport> Queue::launch(const Program &program, std::span<const Buffer> inputs,
                                   std::span<const Buffer> outputs,
                                   std::span<const std::optional<Buffer>> fallbacks) const {
  auto pending = std::make_shared<PendingLaunch>();
  pending->program = program.state_;
  for (std::span<const Buffer> buffers : {inputs, outputs})
    for (const Buffer &buffer : buffers)
      pending->buffers.push_back(buffer.state_);
  absl::Status status = checkBuffers("input", program.inputs(), inputs);
  status.Update(checkBuffers("output", program.outputs(), outputs));
  if (status.ok())
    status = pending->checkResources(engine_);
  for (size_t i = 0; status.ok() && i < outputs.size(); ++i)
    status = pending->addUndos(i, i < fallbacks.size() && fallbacks[i] ? fallbacks[i]->state_ : nullptr, engine_);
  if (sizeof(Command) + kMaxLaunchPayload + pending->undos.size() * sizeof(Undo) > engine_->ringBytes())
    status.Update(absl::ResourceExhaustedError("the program feeds too many inputs for rings of this size"));
  if (!status.ok())
    return Future<LaunchReport>(status);

  uint64_t commands = engine_->enqueue(index_, pending->makeRequests(pending));
  return Future<LaunchReport>([queue = *this, pending, commands]() -> absl::StatusOr<LaunchReport> {
    TILEWRIGHT_TRY(queue.engine_->wait(queue.index_, commands));
    uint64_t cycles = 0;
    for (const LaunchResult &result : pending->results) {
      if (result.faultMessage)
        queue.engine_->enqueue(queue.index_, pending->takeBack(pending));
      TILEWRIGHT_TRY(pending->fault(result, *queue.engine_));
      cycles = std::max(cycles, uint64_t{result.cyclesHigh} << 32 | result.cyclesLow);
    }
    if (!queue.engine_->hasTiming())
      return LaunchReport{};
    return LaunchReport{cycles};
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
    engine_->enqueueWait(index_, event.mark_);
  return absl::OkStatus();
}

absl::Status Queue::reload(const Program &program) const {
  TILEWRIGHT_TRY(checkOwner("program", program.state_->owner, engine_));
  if (!program.state_->binary.prepares)
    return absl::OkStatus();
  return engine_->wait(index_, engine_->enqueue(index_, preparationOf(program.state_)));
}

absl::Status Queue::finish() const { return engine_->finish(index_); }

absl::Status Queue::levelChips() const { return engine_->mesh().chips() > 1 ? finish() : absl::OkStatus(); }

absl::Status Event::wait() const { return engine_->wait(queue_, commands_); }

} // namespace tilewright
