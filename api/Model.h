#pragma once

// A loaded binary as the C interface shows it: everything goes by name, and inputs are borrowed.

#include "tilewright/runtime/Session.h"

#include <mutex>

namespace tilewright::api {

/// An input in the caller's memory.
struct Argument {
  /// None, to go by position.
  std::optional<std::string_view> name;
  ElementType type;
  std::span<const int64_t> shape;
  std::span<const std::byte> bytes;
};

struct Enqueued {
  PendingCall call;
  /// One for each output that is read.
  std::vector<std::string> names;
  /// Lines from --watch.
  std::string warning;
};

class Model {
public:
  /// `programs` are the loaded `entryPoints`.
  Model(const Device &device, std::vector<Binary> entryPoints, std::vector<Program> programs);

  /// Without their code and weights.
  const std::vector<Binary> &entryPoints() const { return entryPoints_; }

  absl::Status set(const Argument &input);

  /// A call that is refused for its names, types or shapes changes nothing.
  absl::StatusOr<Enqueued> enqueue(const char *entry, std::span<const Argument> inputs,
                                   std::optional<std::span<const char *const>> outputs);

private:
  absl::StatusOr<size_t> findEntry(const char *name) const;
  /// For each of the entry point's inputs, its argument or null.
  absl::StatusOr<std::vector<const Argument *>> match(const Binary &entry, std::span<const Argument> arguments) const;

  std::vector<Binary> entryPoints_;
  std::vector<Program> programs_;
  Queue queue_;
  std::mutex mutex_;
  Session session_;
};

} // namespace tilewright::api
