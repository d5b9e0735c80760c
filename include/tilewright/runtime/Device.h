#pragma once

// The runtime's interface (docs/runtime.md). Every class is a cheap handle: copies share one object, which lives while
// a handle or an enqueued command needs it. All of them may be used from several threads at once.

#include "tilewright/binary/Binary.h"
#include "tilewright/runtime/Backend.h"

#include <atomic>
#include <chrono>
#include <functional>

namespace tilewright {

namespace runtime {
class Engine;
struct BufferState;
struct ProgramState;
} // namespace runtime

struct DeviceOptions {
  /// If no command completes for this long, a running launch with loops is ended and fails. Otherwise, or if that takes
  /// as long again, the wait fails, and the device with it.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  /// The same if a link stays down for this long. The vendor's firmware keeps trying to retrain it.
  std::chrono::milliseconds linkTimeout = std::chrono::minutes(1);
  /// The size of each of the four rings: a power of two from 16 KiB to 256 MiB.
  uint32_t ringBytes = 2U << 20;
  /// The mesh to form from the chips that are found. The simulator takes this shape, unless its name gives another.
  Target target;
  /// Once a signal handler or another thread has set this, every wait fails. It must outlive the device.
  const std::atomic<bool> *interruption = nullptr;
  /// Whether NaNs and large integers lie beyond an input's extents, and not zeros. The device "sim:garbage" sets it.
  bool padsWithGarbage = false;
};

/// One tensor in the device's DRAM. It holds garbage until written.
class Buffer {
public:
  const Binding &binding() const;
  bool operator==(const Buffer &) const = default;

private:
  friend class Device;
  friend class Queue;
  explicit Buffer(std::shared_ptr<const runtime::BufferState> state) : state_(std::move(state)) {}
  std::shared_ptr<const runtime::BufferState> state_;
};

/// A binary whose code and weights are on the device.
class Program {
public:
  const std::vector<Binding> &inputs() const;
  const std::vector<Binding> &outputs() const;
  /// Whether a launch can report a fault.
  bool canFail() const;
  /// As in its Binary.
  std::optional<Program> probe() const;
  const std::vector<Lookout> &lookouts() const;
  std::vector<Program> schedules() const;
  /// Without its code, weights, probe and schedules.
  const Binary &binary() const;

private:
  friend class Device;
  friend class Queue;
  explicit Program(std::shared_ptr<const runtime::ProgramState> state) : state_(std::move(state)) {}
  std::shared_ptr<const runtime::ProgramState> state_;
};

/// The result of an enqueued command, or the reason why it was refused or failed.
template <typename Value>
class [[nodiscard]] Future {
public:
  /// Waits for the command.
  absl::StatusOr<Value> get() const { return refusal_.ok() ? get_() : refusal_; }
  /// Why the command was not enqueued, if it was not. Does not wait.
  const absl::Status &refusal() const { return refusal_; }

private:
  friend class Queue;
  explicit Future(std::function<absl::StatusOr<Value>()> get) : get_(std::move(get)) {}
  explicit Future(absl::Status refusal) : refusal_(std::move(refusal)) {}
  std::function<absl::StatusOr<Value>()> get_;
  absl::Status refusal_;
};

/// A point in a queue, reached when all commands before it are complete.
class Event {
public:
  absl::Status wait() const;

private:
  friend class Queue;
  Event() = default;
  std::shared_ptr<runtime::Engine> engine_;
  unsigned queue_ = 0;
  uint32_t mark_ = 0;
  uint64_t commands_ = 0;
};

struct LaunchReport {
  /// From the workers' release until the last has reported, on the slowest chip. Absent on a device without timing.
  std::optional<uint64_t> cycles;
};

/// Commands run in the order in which they were enqueued, and enqueueing never waits for the device. Only events order
/// one queue against the other.
class Queue {
public:
  /// The tensor is copied at once.
  absl::Status write(const Buffer &buffer, const Tensor &tensor) const;
  /// The same for elements of the buffer's own type and shape, wherever they lie.
  absl::Status write(const Buffer &buffer, std::span<const std::byte> elements) const;
  Future<Tensor> read(const Buffer &buffer) const;

  /// Each output takes a buffer of its own, unless it is written in place. A fault fails this launch alone. An output
  /// then gets the contents of its fallback, which only a single chip can have. Without one it holds garbage, or, if it
  /// is written in place, what it held before.
  Future<LaunchReport> launch(const Program &program, std::span<const Buffer> inputs, std::span<const Buffer> outputs,
                              std::span<const std::optional<Buffer>> fallbacks = {}) const;
  /// Brings back a program's resident weights after another has run, as its next launch otherwise would, and waits.
  absl::Status reload(const Program &program) const;

  Event record() const;
  /// Holds later commands until `event` is reached. The device waits, not the host.
  absl::Status wait(const Event &event) const;
  /// Waits for everything enqueued so far.
  absl::Status finish() const;
  /// The same on a mesh, and nothing on one chip. Chips that got their inputs at different speeds would count waiting
  /// for each other as the next launch's time.
  absl::Status levelChips() const;

private:
  friend class Device;
  Queue(std::shared_ptr<runtime::Engine> engine, unsigned index) : engine_(std::move(engine)), index_(index) {}
  std::shared_ptr<runtime::Engine> engine_;
  unsigned index_;
};

struct CallResult {
  std::vector<Tensor> outputs;
  LaunchReport report;
};

/// Totals since the device was opened.
struct DeviceCounters {
  uint64_t launches = 0;
  /// What programs and buffers hold now, on each chip.
  uint64_t dramBytesTaken = 0;
  /// Absent on a device that cannot count it.
  std::optional<Traffic> traffic;
};

class Device {
public:
  /// `name` is "sim", "sim:OPTIONS", "ttsim:PATH" or "pcie:N". The simulator's options, between commas, are a target,
  /// "fast" (no timing), "garbage" (unwritten memory holds NaNs) and "jitter=SEED" (random delays).
  static absl::StatusOr<Device> open(std::string_view name, const DeviceOptions &options = {});
  static absl::StatusOr<Device> open(std::unique_ptr<Backend> backend, const DeviceOptions &options = {});

  /// Brings a card that nobody has open back to its state after power-on, with the cards that are cabled to it, and
  /// waits until they have booted. A simulator starts afresh anyway.
  static absl::Status reset(std::string_view name, const DeviceOptions &options = {});

  /// The rows of workers that harvesting has left on every chip.
  uint32_t workerRows() const;
  const Mesh &mesh() const;
  bool padsWithGarbage() const;

  /// Returns once the weights are in DRAM.
  absl::StatusOr<Program> load(const Binary &binary) const;
  /// A program for each entry point of one file. They share one copy of the weights, and their scratch memory.
  absl::StatusOr<std::vector<Program>> load(std::span<const Binary> entryPoints) const;

  /// A buffer for one of a program's inputs or outputs, or for any other with the same type, shape and layout.
  absl::StatusOr<Buffer> allocate(const Binding &binding) const;

  /// `index` is 0 or 1.
  Queue queue(unsigned index) const;

  /// Writes the inputs, launches once and reads the outputs, on queue 0. Like a queue, it takes and gives whole
  /// buffers, hidden ones too; a Session knows of extents that vary.
  absl::StatusOr<CallResult> call(const Program &program, std::span<const Tensor> inputs) const;

  DeviceCounters counters() const;
  /// As in Backend.
  bool hasTiming() const;
  std::vector<UnitSample> takeSamples() const;

private:
  explicit Device(std::shared_ptr<runtime::Engine> engine) : engine_(std::move(engine)) {}
  std::shared_ptr<runtime::Engine> engine_;
};

/// Whether `tensor` has the type and shape of the binding's buffer. The error names the binding.
absl::Status checkTensor(const Binding &binding, const Tensor &tensor);
/// The two halves of that.
absl::Status checkType(const Binding &binding, ElementType type, std::span<const int64_t> shape);
absl::Status checkSize(const Binding &binding, size_t bytes);

} // namespace tilewright
