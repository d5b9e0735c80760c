#pragma once

#include "tilewright/runtime/Device.h"

#include <map>

namespace tilewright {

/// A call that has been enqueued.
struct PendingCall {
  Future<LaunchReport> launch;
  /// The outputs that were asked for.
  std::vector<Future<Tensor>> outputs;
  /// Fails if an input was to come from an earlier call that has failed.
  std::function<absl::Status()> checkInputs;
  /// If the extents of some outputs vary: cuts all of them to their true shapes.
  std::function<absl::Status(std::vector<Tensor> &)> crop;

  absl::StatusOr<CallResult> get() const;
};

/// A series of calls, of one program or several, whose inputs stay on the device. An output that `feeds` an input takes
/// its place from the next call on. A call that fails feeds nothing, and later calls run as if it had not been made.
/// For one thread at a time.
///
/// One chip sees to that itself. Where it cannot, as on a mesh, whose chips do not know of each other's faults,
/// `enqueue` first waits for the calls that feed the same inputs and can fail. So it does for a call that can fail and
/// that changes the shape of an input.
class Session {
public:
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  explicit Session(Device device, unsigned queue = 0) : device_(std::move(device)), queue_(device_.queue(queue)) {}

  /// Gives the input of this name a value for all later calls, until it is set again or an output feeds it.
  void set(const std::string &name, Tensor tensor);
  /// Gives it one for the next call alone, without a copy on the host. A failure drops all that was passed.
  absl::Status pass(const Binding &input, std::span<const std::byte> elements);
  /// The same for a tensor that need not fill the input's buffer.
  absl::Status pass(const Binding &input, std::span<const int64_t> shape, std::span<const std::byte> elements);
  /// Whether the input has been set, or an enqueued call feeds it.
  bool holds(const std::string &name) const { return inputs_.contains(name); }

  /// Of an entry point and its schedules, the one that is predicted to be the fastest for the next call. `passed` has
  /// the inputs that are yet to be passed, to that one.
  absl::StatusOr<Program> choose(const Program &entry, const Shapes &passed = {});

  /// Enqueues the writes that a call of `program` needs, which `enqueue` otherwise does.
  absl::Status prepare(const Program &program);

  /// Runs the program's probe on the inputs of its next call, and waits. Returns what `describeSightings` says.
  std::vector<std::string> findNonFinite(const Program &program);

  /// Enqueues one call, and reads of the outputs with the numbers in `wanted`.
  absl::StatusOr<PendingCall> enqueue(const Program &program, std::span<const size_t> wanted = {});

  /// Enqueues `count` calls of an entry point at once, and then waits for them.
  absl::StatusOr<std::vector<CallResult>> run(const Program &program, size_t count,
                                              std::span<const size_t> wanted = {});

private:
  struct Value {
    /// What the host has set, since programs may want it in different layouts.
    std::optional<Tensor> tensor;
    std::vector<Buffer> buffers;
    std::vector<int64_t> shape;
  };
  using Origin = std::shared_ptr<const Future<LaunchReport>>;

  struct Input {
    Value value;
    /// If not null, the value holds only if this launch succeeds; and otherwise the `earlier` one, if there is any.
    Origin origin;
    std::optional<Value> earlier;
  };

  /// The shapes that some inputs get back if a launch fails.
  struct Growth {
    Origin origin;
    Shapes earlier;
  };

  /// Waits for the launch that has changed some shapes, if it can fail.
  void awaitGrowth();
  /// The chips of a mesh take back what a launch has written in place only once the host has seen it fail. So nothing
  /// else may be written or launched before this.
  void awaitUpdates();
  /// The values of the program's dimensions in its next call.
  absl::StatusOr<std::vector<int64_t>> measure(const Program &program, const Shapes &passed);
  /// Sets the hidden inputs, and returns the values of the dimensions.
  absl::StatusOr<std::vector<int64_t>> setExtents(const Program &program);
  absl::StatusOr<Buffer> upload(const Binding &input, std::span<const int64_t> shape,
                                std::span<const std::byte> elements);

  /// The held inputs that a call of `program` reads, and those that it feeds.
  std::vector<std::string> namesRead(const Program &program) const;
  static std::vector<std::string> namesFed(const Program &program);
  /// The launch that may be left running, since the call stands or falls with it; or null.
  Origin sharedOriginOf(const Program &program) const;
  /// Waits for the input's origin, and keeps the value that holds. Fails if none does.
  absl::Status awaitInput(const std::string &name);
  /// Waits for all that the call cannot leave open, and returns the rest's origin.
  absl::StatusOr<Origin> awaitInputsOf(const Program &program);
  /// The buffer from which the device can restore what `output` feeds.
  std::optional<Buffer> fallbackFor(const Binding &output) const;
  void feed(const std::string &name, Value value, Origin origin);

  absl::StatusOr<Buffer> bufferOf(const Binding &input);
  absl::StatusOr<std::vector<Buffer>> buffersOfInputs(const Program &program);
  absl::StatusOr<Buffer> takeSpare(const Binding &binding);
  void release(const Value &value, std::span<const Buffer> kept = {});
  absl::StatusOr<PendingCall> launch(const Program &program, std::span<const size_t> wanted);

  Device device_;
  Queue queue_;
  std::map<std::string, Input> inputs_;
  /// Each has one buffer.
  std::map<std::string, Value> passed_;
  Growth growth_;
  /// The launch that `awaitUpdates` is yet to wait for, or null.
  Origin update_;
  /// The queue keeps its order, so a buffer can be used again as soon as its last reader is enqueued.
  std::vector<Buffer> spares_;
};

} // namespace tilewright
