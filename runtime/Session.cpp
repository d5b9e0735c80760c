#include "tilewright/runtime/Session.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tilewright {
namespace {

auto findStoredLike(std::vector<Buffer> &buffers, const Binding &binding) {
  return std::ranges::find_if(buffers, [&](const Buffer &buffer) { return buffer.binding().isStoredLike(binding); });
}

} // namespace

absl::StatusOr<CallResult> PendingCall::get() const {
  TILEWRIGHT_TRY_LET(report, launch.get());
  CallResult result{.report = report};
  for (const Future<Tensor> &read : outputs) {
    TILEWRIGHT_TRY_LET(output, read.get());
    result.outputs.push_back(std::move(output));
  }
  return result;
}

void Session::set(const std::string &name, Tensor tensor) { replace(name, {std::move(tensor)}); }

absl::Status Session::write(const Binding &input, std::span<const std::byte> elements) {
  // The old value's buffer can take the new one.
  replace(input.name, {});
  inputs_.erase(input.name);
  TILEWRIGHT_TRY_LET(buffer, takeSpare(input));
  TILEWRIGHT_TRY(queue_.write(buffer, elements));
  replace(input.name, {.buffers = {buffer}});
  return absl::OkStatus();
}

void Session::replace(const std::string &name, Input input) {
  Input &current = inputs_[name];
  for (const Buffer &buffer : std::exchange(current, std::move(input)).buffers)
    if (std::ranges::find(current.buffers, buffer) == current.buffers.end())
      spares_.push_back(buffer);
}

absl::StatusOr<Buffer> Session::takeSpare(const Binding &binding) {
  auto spare = findStoredLike(spares_, binding);
  if (spare == spares_.end())
    return device_.allocate(binding);
  Buffer buffer = *spare;
  spares_.erase(spare);
  return buffer;
}

absl::StatusOr<Buffer> Session::bufferOf(const Binding &input) {
  auto found = inputs_.find(input.name);
  if (found == inputs_.end())
    return absl::FailedPreconditionError(
        fmt::format("input '{}' is neither set nor fed by an earlier call", input.name));
  auto &[tensor, buffers] = found->second;
  if (auto stored = findStoredLike(buffers, input); stored != buffers.end())
    return *stored;
  // The launch says how a buffer that was fed does not suit it.
  if (!tensor)
    return buffers[0];
  TILEWRIGHT_TRY(checkTensor(input, *tensor));
  TILEWRIGHT_TRY_LET(buffer, takeSpare(input));
  TILEWRIGHT_TRY(queue_.write(buffer, *tensor));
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

absl::StatusOr<PendingCall> Session::enqueue(const Program &program, std::span<const size_t> wanted) {
  for (size_t number : wanted)
    if (number >= program.outputs().size())
      return absl::InvalidArgumentError(
          fmt::format("there is no output {}; the program has {}", number, program.outputs().size()));
  TILEWRIGHT_TRY_LET(inputs, buffersOfInputs(program));
  std::vector<Buffer> outputs;
  for (const Binding &output : program.outputs()) {
    TILEWRIGHT_TRY_LET(buffer,
                       output.isInPlace ? inputs[*findBinding(program.inputs(), output.feeds)] : takeSpare(output));
    outputs.push_back(buffer);
  }
  PendingCall call{queue_.launch(program, inputs, outputs)};
  TILEWRIGHT_TRY(call.launch.refusal());
  for (size_t number : wanted)
    call.outputs.push_back(queue_.read(outputs[number]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const std::string &fed = program.outputs()[i].feeds; fed.empty())
      spares_.push_back(outputs[i]);
    else
      replace(fed, {.buffers = {outputs[i]}});
  }
  return call;
}

absl::StatusOr<std::vector<CallResult>> Session::run(const Program &program, size_t count,
                                                     std::span<const size_t> wanted) {
  std::vector<PendingCall> calls;
  while (calls.size() < count) {
    TILEWRIGHT_TRY_LET(call, enqueue(program, wanted));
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
