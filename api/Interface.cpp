// The C interface: its handles and views, and the border that no exception crosses.

#include "api/Model.h"
#include "tilewright/tensor/Status.h"
#include "tilewright/tilewright.h"

#include <fmt/format.h>

#include <deque>

using namespace tilewright;

static_assert(TW_U64 + 1 == kElementTypeCount && TW_BOOL == static_cast<int>(ElementType::Bool) &&
              TW_U8 == static_cast<int>(ElementType::U8));

// NOLINTBEGIN(readability-identifier-naming): the names are C's.

struct tw_error {
  std::string message;
};

struct tw_device {
  std::string name;
  DeviceOptions options;
  std::mutex mutex;
  std::optional<Device> opened;
};

struct tw_model {
  api::Model model;
  std::deque<std::vector<tw_tensor>> signatures;
  std::deque<std::vector<int64_t>> shapes;
  std::vector<tw_entry> entries;
  /// For each entry point.
  std::vector<std::vector<tw_dimension>> dimensions;
};

struct tw_call {
  std::vector<std::string> names;
  std::string warning;
  /// Until the first wait. It holds the outputs' tiles.
  std::optional<PendingCall> pending;
  absl::StatusOr<CallResult> result = CallResult();
  std::vector<tw_tensor> outputs;
};

// NOLINTEND(readability-identifier-naming)

namespace {

/// Needs no memory, and is never freed.
tw_error outOfMemory{"out of memory"};

template <typename Body>
tw_error *guarded(Body body) noexcept {
  try {
    try {
      absl::Status status = body();
      return status.ok() ? nullptr : new tw_error{messageOf(status)};
    } catch (const std::bad_alloc &) {
      throw;
    } catch (const std::exception &exception) {
      return new tw_error{exception.what()};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

absl::Status require(bool hasArguments, std::string_view function) {
  return hasArguments ? absl::OkStatus() : absl::InvalidArgumentError(fmt::format("{}: an argument is null", function));
}

bool isType(tw_type type) { return static_cast<unsigned>(type) < kElementTypeCount; }

tw_tensor viewOf(const std::string &name, ElementType type, const std::vector<int64_t> &shape, const void *data) {
  return {name.c_str(), static_cast<tw_type>(type), shape.size(), shape.data(), data};
}

absl::StatusOr<api::Argument> argumentOf(const tw_tensor &view, size_t number) {
  auto refuse = [&](std::string_view problem) {
    return absl::InvalidArgumentError(view.name ? fmt::format("input '{}' {}", view.name, problem)
                                                : fmt::format("input {} {}", number, problem));
  };
  if (!isType(view.type))
    return refuse("has no valid type");
  std::span shape(view.shape, view.shape ? view.rank : 0);
  std::optional<int64_t> count = countElements(shape);
  if (!count || shape.size() != view.rank)
    return refuse("has no valid shape");
  if (*count > 0 && !view.data)
    return refuse("has no data");
  auto type = static_cast<ElementType>(view.type);
  return api::Argument{view.name ? std::optional<std::string_view>(view.name) : std::nullopt,
                       type,
                       shape,
                       {static_cast<const std::byte *>(view.data), *count * bytesOf(type)}};
}

absl::StatusOr<Device> openFor(tw_device &device, const Binary &binary) {
  std::lock_guard lock(device.mutex);
  if (!device.opened) {
    device.options.target = binary.machine();
    TILEWRIGHT_TRY_LET(opened, Device::open(device.name, device.options));
    device.opened = opened;
  }
  return *device.opened;
}

std::vector<tw_dimension> dimensionsOf(const Binary &entry) {
  std::vector<tw_dimension> dimensions;
  for (size_t input = 0; input < entry.inputs.size(); ++input) {
    for (size_t axis = 0; axis < entry.inputs[input].extents.size(); ++axis) {
      if (std::optional<size_t> number = entry.inputs[input].extents[axis].asVariable()) {
        const DimensionRange &range = entry.dimensions[*number];
        dimensions.push_back({range.name.c_str(), input, axis, range.lowest, range.highest});
      }
    }
  }
  return dimensions;
}

absl::Status load(tw_device &handle, std::vector<Binary> entryPoints, tw_model **result) {
  TILEWRIGHT_TRY_LET(device, openFor(handle, entryPoints[0]));
  TILEWRIGHT_TRY_LET(programs, device.load(entryPoints));
  std::unique_ptr<tw_model> model(new tw_model{api::Model(device, std::move(entryPoints), std::move(programs))});
  auto keep = [&](std::span<const Binding> bindings) {
    std::vector<tw_tensor> &views = model->signatures.emplace_back();
    for (const Binding &binding : bindings)
      views.push_back(viewOf(binding.name, binding.type, model->shapes.emplace_back(binding.declaredShape()), nullptr));
    return views.data();
  };
  for (const Binary &entry : model->model.entryPoints()) {
    std::span inputs = entry.visibleInputs(), outputs = entry.visibleOutputs();
    model->entries.push_back({entry.name.c_str(), keep(inputs), inputs.size(), keep(outputs), outputs.size()});
    model->dimensions.push_back(dimensionsOf(entry));
  }
  *result = model.release();
  return absl::OkStatus();
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are C's.

const char *tw_version() { return TILEWRIGHT_VERSION; }

const char *tw_type_name(tw_type type) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return isType(type) ? nameOf(static_cast<ElementType>(type)).data() : nullptr;
}

size_t tw_type_size(tw_type type) { return isType(type) ? bytesOf(static_cast<ElementType>(type)) : 0; }

const char *tw_error_message(const tw_error *error) { return error ? error->message.c_str() : ""; }

void tw_error_free(tw_error *error) {
  if (error != &outOfMemory)
    delete error;
}

tw_error *tw_device_create(const char *name, double timeout_seconds, tw_device **device) {
  return guarded([&] {
    TILEWRIGHT_TRY(require(name && device, "tw_device_create"));
    if (!(timeout_seconds >= 0 && timeout_seconds <= 1e8))
      return absl::InvalidArgumentError(
          fmt::format("the timeout must be from 0 to 1e8 seconds, not {}", timeout_seconds));
    DeviceOptions options;
    if (timeout_seconds > 0)
      options.timeout = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(timeout_seconds));
    *device = new tw_device{name, options};
    return absl::OkStatus();
  });
}

void tw_device_free(tw_device *device) { delete device; }

tw_error *tw_model_load(tw_device *device, const char *path, tw_model **model) {
  return guarded([&] {
    TILEWRIGHT_TRY(require(device && path && model, "tw_model_load"));
    absl::StatusOr<std::vector<Binary>> entryPoints = readEntryPoints(path);
    return entryPoints.ok() ? load(*device, std::move(*entryPoints), model) : entryPoints.status();
  });
}

tw_error *tw_model_load_bytes(tw_device *device, const void *bytes, size_t size, tw_model **model) {
  return guarded([&] {
    TILEWRIGHT_TRY(require(device && bytes && model, "tw_model_load_bytes"));
    std::span file(static_cast<const std::byte *>(bytes), size);
    std::vector<std::byte> aligned;
    if (reinterpret_cast<uintptr_t>(bytes) % alignof(uint64_t) != 0)
      file = aligned = {file.begin(), file.end()};
    absl::StatusOr<std::vector<Binary>> entryPoints = parseEntryPoints({file});
    return entryPoints.ok() ? load(*device, std::move(*entryPoints), model) : entryPoints.status();
  });
}

void tw_model_free(tw_model *model) { delete model; }

const tw_entry *tw_model_entries(const tw_model *model, size_t *count) {
  if (count)
    *count = model ? model->entries.size() : 0;
  return model ? model->entries.data() : nullptr;
}

const tw_dimension *tw_model_dimensions(const tw_model *model, size_t entry, size_t *count) {
  bool exists = model && entry < model->dimensions.size();
  if (count)
    *count = exists ? model->dimensions[entry].size() : 0;
  return exists ? model->dimensions[entry].data() : nullptr;
}

tw_error *tw_model_set(tw_model *model, const tw_tensor *input) {
  return guarded([&]() -> absl::Status {
    TILEWRIGHT_TRY(require(model && input, "tw_model_set"));
    TILEWRIGHT_TRY_LET(argument, argumentOf(*input, 0));
    return model->model.set(argument);
  });
}

tw_error *tw_model_enqueue(tw_model *model, const char *entry, const tw_tensor *inputs, size_t input_count,
                           const char *const *outputs, size_t output_count, tw_call **call) {
  return guarded([&]() -> absl::Status {
    TILEWRIGHT_TRY(require(model && call && (inputs || input_count == 0), "tw_model_enqueue"));
    std::vector<api::Argument> arguments;
    for (size_t i = 0; i < input_count; ++i) {
      TILEWRIGHT_TRY_LET(argument, argumentOf(inputs[i], i));
      arguments.push_back(argument);
    }
    auto wanted = outputs ? std::optional(std::span(outputs, output_count)) : std::nullopt;
    TILEWRIGHT_TRY_LET(enqueued, model->model.enqueue(entry, arguments, wanted));
    *call = new tw_call{std::move(enqueued.names), std::move(enqueued.warning), std::move(enqueued.call)};
    return absl::OkStatus();
  });
}

tw_error *tw_call_wait(tw_call *call, const tw_tensor **outputs, size_t *count) {
  return guarded([&] {
    TILEWRIGHT_TRY(require(call && outputs && count, "tw_call_wait"));
    if (call->pending) {
      call->outputs.reserve(call->names.size());
      call->result = call->pending->get();
      call->pending.reset();
      for (size_t i = 0; call->result.ok() && i < call->names.size(); ++i) {
        const Tensor &tensor = call->result->outputs[i];
        call->outputs.push_back(viewOf(call->names[i], tensor.type, tensor.shape, tensor.bytes.data()));
      }
    }
    *outputs = call->outputs.data();
    *count = call->outputs.size();
    return call->result.status();
  });
}

uint64_t tw_call_cycles(const tw_call *call) {
  return call && call->result.ok() ? call->result->report.cycles.value_or(0) : 0;
}

const char *tw_call_warning(const tw_call *call) { return call && call->result.ok() ? call->warning.c_str() : ""; }

void tw_call_free(tw_call *call) { delete call; }

// NOLINTEND(readability-identifier-naming)
