#include "lib/onnx/Model.h"

#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <onnx/onnx_pb.h>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Smaller tensors are copied, which lets them print readably and be seen as splats.
constexpr size_t kLargestCopiedBytes = 1 << 16;

bool isStandardDomain(StringRef domain) { return domain.empty() || domain == "ai.onnx"; }

/// An attribute over `bytes`, which `owner` keeps alive.
template <typename Owner>
TypedAttr adopt(RankedTensorType type, ArrayRef<char> bytes, std::unique_ptr<Owner> owner) {
  constexpr size_t kAlignment = 8;
  if (bytes.size() <= kLargestCopiedBytes || !llvm::isAddrAligned(llvm::Align(kAlignment), bytes.data()))
    return tt::ConstantData::attribute(type, bytes);
  auto release = [owner = std::move(owner)](void *, size_t, size_t) {};
  return DenseResourceElementsAttr::get(
      type, "weights", UnmanagedAsmResourceBlob::allocateWithAlign(bytes, kAlignment, std::move(release)));
}

/// The bytes of a tensor that lists its elements as numbers, each in a field at least as wide as itself.
std::string packFields(const onnx::TensorProto &tensor, size_t elementBytes) {
  std::string bytes;
  auto append = [&](const auto &numbers) {
    for (const auto &number : numbers)
      bytes.append(reinterpret_cast<const char *>(&number), std::min(elementBytes, sizeof(number)));
  };
  append(tensor.float_data());
  append(tensor.double_data());
  append(tensor.int32_data());
  append(tensor.int64_data());
  append(tensor.uint64_data());
  return bytes;
}

class Reader {
public:
  Reader(StringRef path, MLIRContext &context) : path_(path), builder_(&context) {}

  std::optional<Model> read() {
    onnx::ModelProto proto;
    if (failed(parse(proto)))
      return std::nullopt;
    Model model;
    for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
      if (isStandardDomain(opset.domain()))
        model.opset = opset.version();
    onnx::GraphProto &graph = *proto.mutable_graph();
    for (const onnx::ValueInfoProto &input : graph.input())
      model.inputs.push_back(declaration(input));
    for (const onnx::ValueInfoProto &output : graph.output())
      model.outputs.push_back(declaration(output));
    for (onnx::TensorProto &initializer : *graph.mutable_initializer()) {
      std::optional<TensorData> data = tensor(initializer, initializer.name());
      if (!data)
        return std::nullopt;
      model.initializers.emplace_back(initializer.name(), *data);
    }
    for (onnx::NodeProto &source : *graph.mutable_node())
      if (failed(node(source, model.nodes.emplace_back())))
        return std::nullopt;
    return model;
  }

private:
  InFlightDiagnostic error(StringRef place) { return emitError(locationNamed(place, *builder_.getContext())); }

  LogicalResult parse(onnx::ModelProto &proto) {
    auto file = llvm::MemoryBuffer::getFile(path_, /*IsText=*/false, /*RequiresNullTerminator=*/false);
    if (!file)
      return error(path_) << "cannot read the model: " << file.getError().message();
    StringRef bytes = (*file)->getBuffer();
    if (bytes.size() > INT_MAX || !proto.ParseFromArray(bytes.data(), bytes.size()) || !proto.has_graph() ||
        proto.opset_import().empty())
      return error(path_) << "this is not an ONNX model, or it is truncated";
    if (!proto.graph().sparse_initializer().empty())
      return error(path_) << "sparse initializers are not supported";
    return success();
  }

  Declaration declaration(const onnx::ValueInfoProto &value) {
    const onnx::TypeProto_Tensor &type = value.type().tensor_type();
    Declaration result{value.name(), elementTypeFor(type.elem_type(), *builder_.getContext())};
    if (type.has_shape())
      result.dimensions.emplace();
    for (const auto &dimension : type.shape().dim())
      result.dimensions->push_back({dimension.has_dim_value() ? dimension.dim_value() : -1, dimension.dim_param()});
    return result;
  }

  /// Takes the data out of `proto`.
  std::optional<TensorData> tensor(onnx::TensorProto &proto, StringRef name) {
    Type element = elementTypeFor(proto.data_type(), *builder_.getContext());
    tt::Shape shape(proto.dims().begin(), proto.dims().end());
    if (!element) {
      error(name) << "ONNX data type " << proto.data_type() << " is not supported";
      return std::nullopt;
    }
    if (const char *problem = tt::shapeProblem(shape)) {
      error(name) << "shape " << tt::describe(shape) << " " << problem;
      return std::nullopt;
    }
    auto type = RankedTensorType::get(shape, tt::signless(element));
    size_t elementBytes = tt::ConstantData::elementBytes(element), size = type.getNumElements() * elementBytes;
    TypedAttr elements;
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      if (std::unique_ptr<llvm::MemoryBuffer> file = external(proto, name, size)) {
        ArrayRef<char> bytes(file->getBufferStart(), size);
        elements = adopt(type, bytes, std::move(file));
      }
    } else {
      auto owner = std::make_unique<std::string>(proto.has_raw_data() ? std::move(*proto.mutable_raw_data())
                                                                      : packFields(proto, elementBytes));
      if (ArrayRef<char> bytes(owner->data(), owner->size()); bytes.size() == size)
        elements = adopt(type, bytes, std::move(owner));
      else
        error(name) << "the tensor holds " << bytes.size() << " bytes, but " << type << " takes " << size;
    }
    return elements ? std::optional(TensorData{elements, type.clone(element)}) : std::nullopt;
  }

  std::unique_ptr<llvm::MemoryBuffer> external(const onnx::TensorProto &proto, StringRef name, uint64_t size) {
    llvm::StringMap<StringRef> entries;
    for (const onnx::StringStringEntryProto &entry : proto.external_data())
      entries[entry.key()] = entry.value();
    StringRef location = entries.lookup("location");
    auto refuse = [&](const Twine &why) {
      error(name) << "external data '" << location << "' " << why;
      return nullptr;
    };
    uint64_t offset = 0, length = size, fileSize = 0;
    if ((entries.contains("offset") && entries["offset"].getAsInteger(10, offset)) ||
        (entries.contains("length") && entries["length"].getAsInteger(10, length)) || length != size)
      return refuse("needs a numeric offset and a length of " + Twine(size) + " bytes");

    // Links are resolved first, so that they cannot lead out of the folder either.
    SmallString<256> folder, file;
    StringRef parent = llvm::sys::path::parent_path(path_);
    std::error_code problem = llvm::sys::fs::real_path(parent.empty() ? "." : parent, folder);
    if (!folder.ends_with("/"))
      folder += "/";
    if (!problem)
      problem = llvm::sys::fs::real_path(folder + location, file);
    if (llvm::sys::path::is_absolute(location) || (!problem && !file.starts_with(folder)))
      return refuse("must be a file in the model's folder");
    if (problem || (problem = llvm::sys::fs::file_size(file, fileSize)))
      return refuse("cannot be read: " + problem.message());
    if (offset > fileSize || size > fileSize - offset)
      return refuse("is truncated");
    auto slice = llvm::MemoryBuffer::getFileSlice(file, size, offset);
    return slice ? std::move(*slice) : refuse("cannot be read: " + slice.getError().message());
  }

  Attribute attribute(const onnx::AttributeProto &proto) {
    switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return builder_.getI64IntegerAttr(proto.i());
    case onnx::AttributeProto::FLOAT:
      return builder_.getF32FloatAttr(proto.f());
    case onnx::AttributeProto::STRING:
      return builder_.getStringAttr(proto.s());
    case onnx::AttributeProto::INTS:
      return builder_.getDenseI64ArrayAttr(ArrayRef(proto.ints().data(), proto.ints().size()));
    case onnx::AttributeProto::FLOATS:
      return builder_.getDenseF32ArrayAttr(ArrayRef(proto.floats().data(), proto.floats().size()));
    default:
      return builder_.getUnitAttr();
    }
  }

  LogicalResult node(onnx::NodeProto &proto, NodeData &data) {
    data.operatorName = isStandardDomain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type();
    data.inputs.assign(proto.input().begin(), proto.input().end());
    data.outputs.assign(proto.output().begin(), proto.output().end());
    data.name = proto.name();
    if (data.name.empty())
      data.name = proto.op_type() + (data.outputs.empty() ? "" : ":" + data.outputs.front());
    NamedAttrList attributes;
    for (onnx::AttributeProto &entry : *proto.mutable_attribute()) {
      if (entry.name().empty() || attributes.get(entry.name()))
        return error(data.name) << "each attribute needs a name of its own";
      if (entry.name() != "value" || !entry.has_t())
        attributes.set(entry.name(), attribute(entry));
      else if (!(data.value = tensor(*entry.mutable_t(), data.name)))
        return failure();
    }
    data.attributes = attributes.getDictionary(builder_.getContext());
    return success();
  }

  StringRef path_;
  Builder builder_;
};

} // namespace

std::optional<Model> Model::read(StringRef path, MLIRContext &context) { return Reader(path, context).read(); }

Type elementTypeFor(int64_t dataType, MLIRContext &context) {
  using Proto = onnx::TensorProto;
  Builder builder(&context);
  const std::pair<int64_t, Type> types[] = {
      {Proto::FLOAT, builder.getF32Type()},
      {Proto::DOUBLE, builder.getF64Type()},
      {Proto::FLOAT16, builder.getF16Type()},
      {Proto::BFLOAT16, builder.getBF16Type()},
      {Proto::BOOL, builder.getI1Type()},
      {Proto::INT8, builder.getI8Type()},
      {Proto::INT16, builder.getI16Type()},
      {Proto::INT32, builder.getI32Type()},
      {Proto::INT64, builder.getI64Type()},
      {Proto::UINT8, builder.getIntegerType(8, false)},
      {Proto::UINT16, builder.getIntegerType(16, false)},
      {Proto::UINT32, builder.getIntegerType(32, false)},
      {Proto::UINT64, builder.getIntegerType(64, false)},
  };
  for (auto [number, type] : types)
    if (number == dataType)
      return type;
  return {};
}

} // namespace tilewright::importer
