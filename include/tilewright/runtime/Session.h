#pragma once

#include "tilewright/runtime/Device.h"

#include <map>

namespace tilewright {

/// A call that has been enqueued.
struct PendingCall {
  Future<LaunchReport> launch;
  /// The outputs that were asked for.
  std::vector<Future<Tensor>> outputs;

  absl::StatusOr<CallResult> get() const;
};

/// A series of calls, of one program or several, whose inputs stay on the device. An output that `feeds` an input takes
/// its place from the next call on, and the host waits for neither. For one thread at a time.
class Session {
public:
  explicit Session(Device device, unsigned queue = 0) : device_(std::move(device)), queue_(device_.queue(queue)) {}

  /// Gives the input of this name a value for all later calls, until it is set again or an output feeds it.
  void set(const std::string &name, Tensor tensor);
  /// The same without a copy on the host, so only for programs that store the input as `input` says.
  absl::Status write(const Binding &input, std::span<const std::byte> elements);

  /// Enqueues the writes that a call of `program` needs, which `enqueue` otherwise does.
  absl::Status prepare(const Program &program) { return buffersOfInputs(program).status(); }

  /// Enqueues one call, and reads of the outputs with the numbers in `wanted`. Later calls run even if this one faults.
  absl::StatusOr<PendingCall> enqueue(const Program &program, std::span<const size_t> wanted = {});

  /// Enqueues `count` calls at once, and then waits for them.
  absl::StatusOr<std::vector<CallResult>> run(const Program &program, size_t count,
                                              std::span<const size_t> wanted = {});

private:
  struct Input {
    /// What the host has set, since programs may want it in different layouts.
    std::optional<Tensor> tensor;
    std::vector<Buffer> buffers;
  };

  absl::StatusOr<Buffer> bufferOf(const Binding &input);
  absl::StatusOr<std::vector<Buffer>> buffersOfInputs(const Program &program);
  absl::StatusOr<Buffer> takeSpare(const Binding &binding);
  void replace(const std::string &name, Input input);

  Device device_;
  Queue queue_;
  std::map<std::string, Input> inputs_;
  /// The queue keeps its order, so a buffer can be used again as soon as its last reader is enqueued.
  std::vector<Buffer> spares_;
};

} // namespace tilewright
