// tilewright._native: the runtime's C++ header, with Python's arrays for tensors. _native.pyi describes it.

#include "tilewright/tilewright.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>
#include <mutex>
#include <utility>

namespace nb = nanobind;

namespace {

/// The type that the buffer protocol means by a format of this machine's byte order.
std::optional<tw_type> typeOf(std::string_view format, Py_ssize_t bytes) {
  if (format.size() != 1)
    return std::nullopt;
  auto isOneOf = [&](std::string_view codes) { return codes.find(format[0]) != codes.npos; };
  std::initializer_list<tw_type> floats = {TW_F16, TW_F32, TW_F64}, signeds = {TW_I8, TW_I16, TW_I32, TW_I64},
                                 unsigneds = {TW_U8, TW_U16, TW_U32, TW_U64};
  if (isOneOf("efdbhilqBHILQ"))
    for (tw_type type : isOneOf("efd") ? floats : isOneOf("bhilq") ? signeds : unsigneds)
      if (std::cmp_equal(tw_type_size(type), bytes))
        return type;
  return isOneOf("?") ? std::optional(TW_BOOL) : std::nullopt;
}

/// Views of Python's arrays, whose memory stays in place while this lives.
class Inputs {
public:
  explicit Inputs(nb::handle adapt) : adapt_(adapt) {}
  Inputs(const Inputs &) = delete;
  ~Inputs() {
    for (Py_buffer &buffer : buffers_)
      PyBuffer_Release(&buffer);
  }

  void add(const std::string &name, nb::handle value) {
    if (borrow(name, value))
      return;
    nb::object adapted = adapt_(value);
    if (!borrow(name, adapted[0]))
      throw nb::type_error(("input " + (name.empty() ? std::to_string(tensors.size()) : "'" + name + "'") +
                            " must be an array of floats, integers or booleans")
                               .c_str());
    if (nb::cast<bool>(adapted[1]))
      tensors.back().type = TW_BF16;
    hasTorch |= nb::cast<bool>(adapted[2]);
  }

  std::vector<tw::Tensor> tensors;
  bool hasTorch = false;

private:
  bool borrow(const std::string &name, nb::handle value) {
    if (!PyObject_CheckBuffer(value.ptr()))
      return false;
    Py_buffer &buffer = buffers_.emplace_back();
    if (PyObject_GetBuffer(value.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      buffers_.pop_back();
      return false;
    }
    std::optional<tw_type> type = typeOf(buffer.format, buffer.itemsize);
    if (type)
      tensors.emplace_back(name, *type, buffer.buf, std::vector<int64_t>(buffer.shape, buffer.shape + buffer.ndim));
    return type.has_value();
  }

  nb::handle adapt_;
  std::list<Py_buffer> buffers_;
};

/// NumPy has no bf16, so those come as their bits.
nb::dlpack::dtype dtypeOf(tw_type type) {
  using Code = nb::dlpack::dtype_code;
  Code code = type == TW_BOOL                    ? Code::Bool
              : type == TW_BF16 || type >= TW_U8 ? Code::UInt
              : type >= TW_I8                    ? Code::Int
                                                 : Code::Float;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * tw_type_size(type)), 1};
}

struct Call {
  tw::Call call;
  bool hasTorch;
  /// Python's threads may all wait for one call.
  std::shared_ptr<std::mutex> waiting = std::make_shared<std::mutex>();

  std::vector<tw::Tensor> wait() const {
    nb::gil_scoped_release released;
    std::lock_guard lock(*waiting);
    return call.outputs();
  }

  uint64_t cycles() const {
    nb::gil_scoped_release released;
    std::lock_guard lock(*waiting);
    return call.cycles();
  }

  /// Only after `wait`, so that it need not release the interpreter.
  std::string warning() const { return call.warning(); }
};

/// The arrays lie in the call's memory, and keep it alive.
nb::list outputsOf(nb::pointer_and_handle<Call> self) {
  static char nothing;
  nb::list arrays;
  for (const tw::Tensor &output : self.p->wait()) {
    std::vector<size_t> shape(output.shape.begin(), output.shape.end());
    void *data = output.data ? const_cast<void *>(output.data) : &nothing;
    arrays.append(
        nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), self.h, nullptr, dtypeOf(output.type)).cast());
  }
  return arrays;
}

Call enqueue(const tw::Model &model, const std::string &entry, const nb::tuple &positional, const nb::dict &named,
             const std::optional<std::vector<std::string>> &outputs, nb::handle adapt) {
  Inputs inputs(adapt);
  for (nb::handle value : positional)
    inputs.add("", value);
  for (auto [name, value] : named)
    inputs.add(nb::str(name).c_str(), value);
  nb::gil_scoped_release released;
  return {model.enqueue(entry, inputs.tensors, outputs), inputs.hasTorch};
}

void set(const tw::Model &model, const std::string &name, nb::handle value, nb::handle adapt) {
  Inputs inputs(adapt);
  inputs.add(name, value);
  nb::gil_scoped_release released;
  model.set(inputs.tensors[0]);
}

nb::list entriesOf(const tw::Model &model) {
  auto describe = [](const std::vector<tw::Tensor> &tensors) {
    nb::list described;
    for (const tw::Tensor &tensor : tensors)
      described.append(nb::make_tuple(tensor.name, tw_type_name(tensor.type), tensor.shape));
    return described;
  };
  nb::list entries;
  for (const tw::Entry &entry : model.entries())
    entries.append(nb::make_tuple(entry.name, describe(entry.inputs), describe(entry.outputs)));
  return entries;
}

} // namespace

NB_MODULE(_native, module) {
  nb::exception<tw::Error> error(module, "Error", PyExc_RuntimeError);
  // What a framework caches may outlive the interpreter, which is no news to a user.
  nb::set_leak_warnings(false);
  module.attr("version") = tw_version();
  nb::class_<tw::Device>(module, "Device").def(nb::init<const std::string &, double>());
  nb::class_<Call>(module, "Call")
      .def("outputs", outputsOf)
      .def("cycles", &Call::cycles)
      .def("warning", &Call::warning)
      .def_ro("has_torch", &Call::hasTorch);
  nb::class_<tw::Model>(module, "Model")
      .def(nb::init<const std::string &, const tw::Device &>(), nb::call_guard<nb::gil_scoped_release>())
      .def("entries", entriesOf)
      .def("set", set, nb::arg(), nb::arg().none(), nb::arg())
      .def("enqueue", enqueue, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}
