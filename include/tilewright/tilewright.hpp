// Tilewright's runtime for C++17 and later (docs/c-api.md). It is all inline over tilewright.h, so it works with any
// compiler and standard library. Copies of a Device, a Model or a Call share one object.

#pragma once

#include "tilewright/tilewright.h"

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace tw {

class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

inline void check(tw_error *error) {
  std::unique_ptr<tw_error, decltype(&tw_error_free)> owned(error, tw_error_free);
  if (error)
    throw Error(tw_error_message(error));
}

/// C++17 has no f16 or bf16; give those by their tw_type.
template <typename Element>
constexpr tw_type typeOf() {
  static_assert(std::is_arithmetic_v<Element> && sizeof(Element) <= 8);
  if (std::is_same_v<Element, bool>)
    return TW_BOOL;
  if (std::is_floating_point_v<Element>)
    return sizeof(Element) == 4 ? TW_F32 : TW_F64;
  int doublings = (sizeof(Element) > 1) + (sizeof(Element) > 2) + (sizeof(Element) > 4);
  return static_cast<tw_type>((std::is_signed_v<Element> ? TW_I8 : TW_U8) + doublings);
}

/// A view of elements in row-major order. An input without a name is taken by its position.
struct Tensor {
  Tensor(std::string name, tw_type type, const void *data, std::vector<int64_t> shape)
      : name(std::move(name)), type(type), data(data), shape(std::move(shape)) {}
  explicit Tensor(const tw_tensor &view) : Tensor(view.name, view.type, view.data, {}) {
    shape.assign(view.shape, view.shape + view.rank);
  }
  template <typename Element>
  Tensor(std::string name, const std::vector<Element> &elements, std::vector<int64_t> shape)
      : Tensor(std::move(name), typeOf<Element>(), elements.data(), std::move(shape)) {
    if (elements.size() != size())
      throw Error("the shape of '" + this->name + "' has " + std::to_string(size()) + " elements, but the vector has " +
                  std::to_string(elements.size()));
  }

  /// The number of elements.
  size_t size() const {
    size_t count = 1;
    for (int64_t extent : shape)
      count *= static_cast<size_t>(extent);
    return count;
  }

  template <typename Element>
  const Element *as() const {
    if (type != typeOf<Element>())
      throw Error("'" + name + "' holds " + tw_type_name(type) + ", not " + tw_type_name(typeOf<Element>()));
    return static_cast<const Element *>(data);
  }

  template <typename Element>
  std::vector<Element> copy() const {
    return std::vector<Element>(as<Element>(), as<Element>() + size());
  }

  tw_tensor view() const { return {name.empty() ? nullptr : name.c_str(), type, shape.size(), shape.data(), data}; }

  std::string name;
  tw_type type;
  const void *data;
  std::vector<int64_t> shape;
};

/// The signature of an entry point. Its tensors have no data, and -1 for each extent that may vary.
struct Entry {
  std::string name;
  std::vector<Tensor> inputs, outputs;
};

class Device {
public:
  explicit Device(const std::string &name = "sim", double timeoutSeconds = 0) {
    tw_device *device = nullptr;
    check(tw_device_create(name.c_str(), timeoutSeconds, &device));
    handle_.reset(device, tw_device_free);
  }

  tw_device *handle() const { return handle_.get(); }

private:
  std::shared_ptr<tw_device> handle_;
};

/// Each method waits for the call. The outputs' data lives as long as the call does.
class Call {
public:
  explicit Call(tw_call *call) : handle_(call, tw_call_free) {}

  std::vector<Tensor> outputs() const {
    const tw_tensor *views = nullptr;
    size_t count = 0;
    check(tw_call_wait(handle_.get(), &views, &count));
    return std::vector<Tensor>(views, views + count);
  }

  Tensor output(size_t number = 0) const { return outputs().at(number); }

  Tensor output(const std::string &name) const {
    for (const Tensor &tensor : outputs())
      if (tensor.name == name)
        return tensor;
    throw Error("the call has no output named '" + name + "'");
  }

  uint64_t cycles() const {
    outputs();
    return tw_call_cycles(handle_.get());
  }

  /// As tw_call_warning.
  std::string warning() const {
    outputs();
    return tw_call_warning(handle_.get());
  }

private:
  std::shared_ptr<tw_call> handle_;
};

class Model {
public:
  explicit Model(const std::string &path, const Device &device = Device()) {
    tw_model *model = nullptr;
    check(tw_model_load(device.handle(), path.c_str(), &model));
    handle_.reset(model, tw_model_free);
  }
  Model(const void *bytes, size_t size, const Device &device = Device()) {
    tw_model *model = nullptr;
    check(tw_model_load_bytes(device.handle(), bytes, size, &model));
    handle_.reset(model, tw_model_free);
  }

  std::vector<Entry> entries() const {
    size_t count = 0;
    const tw_entry *first = tw_model_entries(handle(), &count);
    std::vector<Entry> all;
    for (const tw_entry *entry = first; entry != first + count; ++entry)
      all.push_back({entry->name, std::vector<Tensor>(entry->inputs, entry->inputs + entry->input_count),
                     std::vector<Tensor>(entry->outputs, entry->outputs + entry->output_count)});
    return all;
  }

  /// As tw_model_set.
  void set(const Tensor &input) const {
    tw_tensor view = input.view();
    check(tw_model_set(handle(), &view));
  }

  /// As tw_model_enqueue. An empty `entry` stands for the only one.
  Call enqueue(const std::string &entry, const std::vector<Tensor> &inputs = {},
               const std::optional<std::vector<std::string>> &outputs = std::nullopt) const {
    std::vector<tw_tensor> views;
    for (const Tensor &input : inputs)
      views.push_back(input.view());
    // The extra null keeps an empty list apart from none.
    std::vector<const char *> names(outputs ? outputs->size() + 1 : 0);
    for (size_t i = 0; i + 1 < names.size(); ++i)
      names[i] = (*outputs)[i].c_str();
    tw_call *call = nullptr;
    check(tw_model_enqueue(handle(), entry.empty() ? nullptr : entry.c_str(), views.data(), views.size(),
                           outputs ? names.data() : nullptr, outputs ? outputs->size() : 0, &call));
    return Call(call);
  }

  /// Calls the only entry point, and waits.
  Call operator()(const std::vector<Tensor> &inputs) const {
    Call call = enqueue("", inputs);
    call.outputs();
    return call;
  }

  tw_model *handle() const { return handle_.get(); }

private:
  std::shared_ptr<tw_model> handle_;
};

} // namespace tw
