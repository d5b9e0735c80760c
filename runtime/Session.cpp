#include "tilewright/runtime/Session.h"

#include "tilewright/binary/Shapes.h"
#include "tilewright/runtime/Corners.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tilewright {
namespace {

auto findStoredLike(const std::vector<Buffer> &buffers, const Binding &binding) {
  return std::ranges::find_if(buffers, [&](const Buffer &buffer) { return buffer.binding().isStoredLike(binding); });
}

absl::Status checkOrigin(const std::string &input, const Future<LaunchReport> &origin) {
  return at(fmt::format("input '{}' has no value, as the call that feeds it has failed", input), origin.get().status());
}

absl::Status missing(const Binding &input) {
  return absl::FailedPreconditionError(fmt::format("input '{}' is neither set nor fed by an earlier call", input.name));
}

/// Enqueues reads of the hidden outputs, if the wanted ones have any extents that vary.
decltype(PendingCall::crop) cropperOf(const Program &program, std::span<const size_t> wanted,
                                      std::span<const Buffer> outputs, std::vector<int64_t> dimensions,
                                      const Queue &queue) {
  if (std::ranges::none_of(wanted, [&](size_t number) { return program.outputs()[number].varies(); }))
    return nullptr;
  std::vector<Binding> bindings;
  for (size_t number : wanted)
    bindings.push_back(program.outputs()[number]);
  std::vector<Future<Tensor>> hidden;
  for (size_t number = 0; number < outputs.size(); ++number)
    if (program.outputs()[number].isHidden)
      hidden.push_back(queue.read(outputs[number]));
  return [bindings, hidden, dimensions = std::move(dimensions)](std::vector<Tensor> &tensors) -> absl::Status {
    std::vector<int64_t> variables = dimensions;
    for (const Future<Tensor> &read : hidden) {
      TILEWRIGHT_TRY_LET(extent, read.get());
      variables.push_back(extent.elements<int32_t>()[0]);
    }
    for (size_t i = 0; i < tensors.size(); ++i)
      tensors[i] = runtime::cropTo(shapeFor(bindings[i], variables), std::move(tensors[i]));
    return absl::OkStatus();
  };
}

} // namespace

absl::StatusOr<CallResult> PendingCall::get() const {
  if (checkInputs)
    TILEWRIGHT_TRY(checkInputs());
  TILEWRIGHT_TRY_LET(report, launch.get());
  CallResult result{.report = report};
  for (const Future<Tensor> &read : outputs) {
    TILEWRIGHT_TRY_LET(output, read.get());
    result.outputs.push_back(std::move(output));
  }
  if (crop)
    TILEWRIGHT_TRY(crop(result.outputs));
  return result;
}

void Session::set(const std::string &name, Tensor tensor) {
  std::vector<int64_t> shape = tensor.shape;
  Input old = std::exchange(inputs_[name], {{std::move(tensor), {}, std::move(shape)}});
  growth_.earlier.erase(name);
  release(old.value);
  if (old.earlier)
    release(*old.earlier);
}

absl::StatusOr<Buffer> Session::upload(const Binding &input, std::span<const int64_t> shape,
                                       std::span<const std::byte> elements) {
  std::vector<std::byte> padded;
  if (!std::ranges::equal(shape, input.shape)) {
    if (!input.admits(shape) || !std::ranges::equal(shape, input.shape, std::less_equal()))
      return checkType(input, input.type, shape);
    TILEWRIGHT_TRY(checkSize({input.name, input.type, {shape.begin(), shape.end()}}, elements.size()));
    elements = padded = runtime::padToBound(input, shape, elements, device_.padsWithGarbage());
  }
  TILEWRIGHT_TRY_LET(buffer, takeSpare(input));
  TILEWRIGHT_TRY(queue_.write(buffer, elements));
  return buffer;
}

absl::Status Session::pass(const Binding &input, std::span<const std::byte> elements) {
  return pass(input, input.shape, elements);
}

absl::Status Session::pass(const Binding &input, std::span<const int64_t> shape, std::span<const std::byte> elements) {
  absl::StatusOr<Buffer> buffer = upload(input, shape, elements);
  if (buffer.ok())
    passed_.insert_or_assign(input.name, Value{.buffers = {*buffer}, .shape = {shape.begin(), shape.end()}});
  else
    passed_.clear();
  return buffer.status();
}

void Session::awaitGrowth() {
  Growth growth = std::exchange(growth_, {});
  if (!growth.earlier.empty() && !growth.origin->get().ok())
    for (auto &[name, shape] : growth.earlier)
      inputs_.at(name).value.shape = std::move(shape);
}

absl::StatusOr<std::vector<int64_t>> Session::measure(const Program &program, const Shapes &passed) {
  awaitGrowth();
  std::vector<std::vector<int64_t>> shapes;
  for (const Binding &input : program.binary().visibleInputs()) {
    if (auto promised = passed.find(input.name); promised != passed.end())
      shapes.push_back(promised->second);
    else if (auto given = passed_.find(input.name); given != passed_.end())
      shapes.push_back(given->second.shape);
    else if (auto held = inputs_.find(input.name); held != inputs_.end())
      shapes.push_back(held->second.value.shape);
    else
      return missing(input);
  }
  return measureDimensions(program.binary(), shapes);
}

absl::StatusOr<Program> Session::choose(const Program &entry, const Shapes &passed) {
  if (entry.binary().dimensions.empty())
    return entry;
  TILEWRIGHT_TRY_LET(dimensions, measure(entry, passed));
  Program best = entry;
  for (const Program &schedule : entry.schedules())
    if (schedule.binary().predictedCycles < best.binary().predictedCycles &&
        checkDimensions(schedule.binary(), dimensions).ok())
      best = schedule;
  return best;
}

absl::StatusOr<std::vector<int64_t>> Session::setExtents(const Program &program) {
  TILEWRIGHT_TRY_LET(dimensions, measure(program, {}));
  for (const Binding &input : program.inputs()) {
    if (!input.isHidden)
      continue;
    Tensor extent = Tensor::zeros(ElementType::I32, {});
    extent.elements<int32_t>()[0] = static_cast<int32_t>(input.value.evaluate(dimensions));
    if (!holds(input.name) || inputs_.at(input.name).value.tensor != extent)
      set(input.name, std::move(extent));
  }
  return dimensions;
}

void Session::release(const Value &value, std::span<const Buffer> kept) {
  for (const Buffer &buffer : value.buffers)
    if (std::ranges::find(kept, buffer) == kept.end())
      spares_.push_back(buffer);
}

void Session::awaitUpdates() {
  if (Origin update = std::exchange(update_, nullptr))
    update->get().IgnoreError();
}

absl::StatusOr<Buffer> Session::takeSpare(const Binding &binding) {
  awaitUpdates();
  auto spare = findStoredLike(spares_, binding);
  if (spare == spares_.end())
    return device_.allocate(binding);
  Buffer buffer = *spare;
  spares_.erase(spare);
  return buffer;
}

std::vector<std::string> Session::namesRead(const Program &program) const {
  std::vector<std::string> names;
  for (const Binding &input : program.inputs())
    if (!passed_.contains(input.name))
      names.push_back(input.name);
  return names;
}

std::vector<std::string> Session::namesFed(const Program &program) {
  std::vector<std::string> names;
  for (const Binding &output : program.outputs())
    if (!output.feeds.empty())
      names.push_back(output.feeds);
  return names;
}

Session::Origin Session::sharedOriginOf(const Program &program) const {
  Origin shared;
  for (const std::string &name : namesRead(program)) {
    auto held = inputs_.find(name);
    if (held == inputs_.end() || !held->second.origin)
      continue;
    if (held->second.earlier || (shared && shared != held->second.origin))
      return nullptr;
    shared = held->second.origin;
  }
  auto fallsWithIt = [&](const Binding &output) {
    auto held = inputs_.find(output.feeds);
    return output.feeds.empty() || (held != inputs_.end() && held->second.origin == shared && !held->second.earlier &&
                                    (!program.canFail() || fallbackFor(output)));
  };
  return shared && std::ranges::all_of(program.outputs(), fallsWithIt) ? shared : nullptr;
}

absl::Status Session::awaitInput(const std::string &name) {
  auto held = inputs_.find(name);
  if (held == inputs_.end() || !held->second.origin)
    return absl::OkStatus();
  Input &input = held->second;
  absl::Status status = checkOrigin(name, *input.origin);
  if (!status.ok() && !input.earlier)
    return status;
  if (!status.ok())
    std::swap(input.value, *input.earlier);
  if (input.earlier)
    release(*input.earlier);
  input = {std::move(input.value)};
  return absl::OkStatus();
}

absl::StatusOr<Session::Origin> Session::awaitInputsOf(const Program &program) {
  awaitUpdates();
  if (Origin shared = sharedOriginOf(program))
    return shared;
  for (const std::string &name : namesRead(program))
    TILEWRIGHT_TRY(awaitInput(name));
  for (const std::string &name : namesFed(program))
    if (!awaitInput(name).ok())
      release(inputs_.extract(name).mapped().value);
  return nullptr;
}

std::optional<Buffer> Session::fallbackFor(const Binding &output) const {
  if (device_.mesh().chips() > 1)
    return std::nullopt;
  if (auto held = inputs_.find(output.feeds); held != inputs_.end()) {
    const std::vector<Buffer> &buffers = held->second.value.buffers;
    if (auto stored = findStoredLike(buffers, output); stored != buffers.end())
      return *stored;
  }
  return std::nullopt;
}

void Session::feed(const std::string &name, Value value, Origin origin) {
  auto [held, isNew] = inputs_.try_emplace(name);
  Value old = std::exchange(held->second.value, std::move(value));
  if (origin && !isNew)
    held->second.earlier = std::move(old);
  else
    release(old, held->second.value.buffers);
  if (origin)
    held->second.origin = std::move(origin);
}

absl::StatusOr<Buffer> Session::bufferOf(const Binding &input) {
  if (auto passed = passed_.find(input.name); passed != passed_.end())
    return passed->second.buffers[0];
  auto found = inputs_.find(input.name);
  if (found == inputs_.end())
    return missing(input);
  auto &[tensor, buffers, shape] = found->second.value;
  if (auto stored = findStoredLike(buffers, input); stored != buffers.end())
    return *stored;
  // The launch says how a buffer that was fed does not suit it.
  if (!tensor)
    return buffers[0];
  if (tensor->type != input.type)
    return checkTensor(input, *tensor);
  TILEWRIGHT_TRY_LET(buffer, upload(input, shape, tensor->bytes));
  return buffers.emplace_back(buffer);
}

absl::StatusOr<std::vector<Buffer>> Session::buffersOfInputs(const Program &program) {
  std::vector<Buffer> buffers;
  for (const Binding &input : program.inputs()) {
    TILEWRIGHT_TRY_LET(buffer, bufferOf(input));
    buffers.push_back(buffer);
  }
  return buffers;
}

absl::Status Session::prepare(const Program &program) {
  TILEWRIGHT_TRY(setExtents(program).status());
  TILEWRIGHT_TRY(awaitInputsOf(program).status());
  return buffersOfInputs(program).status();
}

std::vector<std::string> Session::findNonFinite(const Program &program) {
  // What keeps the call itself from running is its own to tell.
  if (!program.probe() || !prepare(program).ok())
    return {};
  // The probe has layouts of its own.
  std::vector<Tensor> inputs;
  for (const Binding &input : program.inputs()) {
    absl::StatusOr<Tensor> tensor = queue_.read(*bufferOf(input)).get();
    if (!tensor.ok())
      return {};
    inputs.push_back(std::move(*tensor));
  }
  absl::StatusOr<CallResult> result = device_.call(*program.probe(), inputs);
  // So that the call itself moves no more than it would unwatched. If this fails, so does the call.
  queue_.reload(program).IgnoreError();
  if (!result.ok())
    return {"values were not watched: " + messageOf(result.status())};
  return describeSightings(program.lookouts(), result->outputs[0].bytes);
}

absl::StatusOr<PendingCall> Session::launch(const Program &program, std::span<const size_t> wanted) {
  for (size_t number : wanted)
    if (number >= program.outputs().size())
      return absl::InvalidArgumentError(
          fmt::format("there is no output {}; the program has {}", number, program.outputs().size()));
  TILEWRIGHT_TRY_LET(dimensions, setExtents(program));
  TILEWRIGHT_TRY_LET(awaited, awaitInputsOf(program));
  TILEWRIGHT_TRY_LET(inputs, buffersOfInputs(program));
  std::vector<Buffer> outputs;
  std::vector<std::optional<Buffer>> fallbacks;
  for (const Binding &output : program.outputs()) {
    TILEWRIGHT_TRY_LET(buffer,
                       output.isInPlace ? inputs[*findBinding(program.inputs(), output.feeds)] : takeSpare(output));
    outputs.push_back(buffer);
    // State that had no value starts with what its first call is given, even if that fails.
    if (!output.feeds.empty() && !holds(output.feeds) && passed_.contains(output.feeds))
      inputs_[output.feeds].value = passed_.extract(output.feeds).mapped();
    fallbacks.push_back(program.canFail() && !output.feeds.empty() ? fallbackFor(output) : std::nullopt);
  }
  PendingCall call{queue_.launch(program, inputs, outputs, fallbacks)};
  TILEWRIGHT_TRY(call.launch.refusal());
  for (const std::string &name : awaited ? namesRead(program) : std::vector<std::string>())
    if (!call.checkInputs && inputs_.at(name).origin)
      call.checkInputs = [name, awaited = awaited] { return checkOrigin(name, *awaited); };
  for (size_t number : wanted)
    call.outputs.push_back(queue_.read(outputs[number]));
  call.crop = cropperOf(program, wanted, outputs, dimensions, queue_);
  auto origin = std::make_shared<const Future<LaunchReport>>(call.launch);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Binding &output = program.outputs()[i];
    if (output.isInPlace)
      passed_.erase(output.feeds);
    if (output.feeds.empty()) {
      spares_.push_back(outputs[i]);
      continue;
    }
    Value value{.buffers = {outputs[i]}, .shape = shapeFor(output, dimensions)};
    if (program.canFail() && holds(output.feeds) && inputs_.at(output.feeds).value.shape != value.shape) {
      growth_.origin = origin;
      growth_.earlier[output.feeds] = inputs_.at(output.feeds).value.shape;
    }
    bool hasJournal = output.isInPlace && holds(output.feeds) &&
                      std::ranges::count(inputs_.at(output.feeds).value.buffers, outputs[i]) > 0;
    if (output.isInPlace && program.canFail() && device_.mesh().chips() > 1)
      update_ = origin;
    feed(output.feeds, std::move(value), program.canFail() && !fallbacks[i] && !hasJournal ? origin : nullptr);
  }
  return call;
}

absl::StatusOr<PendingCall> Session::enqueue(const Program &program, std::span<const size_t> wanted) {
  absl::StatusOr<PendingCall> call = launch(program, wanted);
  for (const auto &[name, value] : std::exchange(passed_, {}))
    release(value);
  return call;
}

absl::StatusOr<std::vector<CallResult>> Session::run(const Program &program, size_t count,
                                                     std::span<const size_t> wanted) {
  std::vector<PendingCall> calls;
  while (calls.size() < count) {
    TILEWRIGHT_TRY_LET(schedule, choose(program));
    TILEWRIGHT_TRY_LET(call, enqueue(schedule, wanted));
    calls.push_back(std::move(call));
  }
  std::vector<CallResult> results;
  for (const PendingCall &call : calls) {
    absl::StatusOr<CallResult> result = call.get();
    TILEWRIGHT_TRY(at(fmt::format("call {}", results.size() + 1), result.status()));
    results.push_back(std::move(*result));
  }
  return results;
}

} // namespace tilewright
