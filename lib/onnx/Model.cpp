#include "lib/onnx/Model.h"

#include "lib/onnx/CarriedTypes.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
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

template <typename Proto>
int64_t opsetOf(const Proto &proto, int64_t usual) {
  for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
    if (isStandardDomain(opset.domain()))
      return opset.version();
  return usual;
}

/// Fields that are newer than the ONNX library that we build with.
constexpr int kNodeOverload = 8, kFunctionDefaults = 11, kFunctionOverload = 13;

SmallVector<StringRef> newerFields(const google::protobuf::Message &message, int number) {
  const google::protobuf::UnknownFieldSet &fields = message.GetReflection()->GetUnknownFields(message);
  SmallVector<StringRef> found;
  for (int i = 0; i < fields.field_count(); ++i)
    if (const auto &field = fields.field(i); field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      found.push_back(field.length_delimited());
  return found;
}

std::string qualified(StringRef domain, StringRef name, ArrayRef<StringRef> overloads) {
  std::string text = isStandardDomain(domain) ? name.str() : (domain + "." + name).str();
  return overloads.empty() || overloads.back().empty() ? text : text + ":" + overloads.back().str();
}

/// An attribute over `bytes`, which `owner` keeps alive.
template <typename Owner>
TypedAttr adopt(RankedTensorType type, ArrayRef<char> bytes, std::unique_ptr<Owner> owner) {
  constexpr size_t kAlignment = 8;
  if (bytes.size() <= kLargestCopiedBytes || !llvm::isAddrAligned(llvm::Align(kAlignment), bytes.data()))
    return tt::ConstantData::attribute(type, bytes);
  auto release = [owner = std::move(owner)](void *, size_t, size_t) {};
  return DenseResourceElementsAttr::get(
      type, tt::StoredData::resourceNameFor(type.getElementType()),
      UnmanagedAsmResourceBlob::allocateWithAlign(bytes, kAlignment, std::move(release)));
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

template <typename Proto>
using Repeated = google::protobuf::RepeatedPtrField<Proto>;

class Reader {
public:
  Reader(StringRef path, ArrayRef<std::string> externalData, MLIRContext &context)
      : path_(path), externalData_(externalData), builder_(&context) {}

  std::optional<Model> read() {
    onnx::ModelProto proto;
    if (failed(parse(proto)))
      return std::nullopt;
    Model model{opsetOf(proto, 0)};
    if (failed(graph(*proto.mutable_graph(), model.graph)))
      return std::nullopt;
    for (onnx::FunctionProto &source : *proto.mutable_functions()) {
      std::string name = qualified(source.domain(), source.name(), newerFields(source, kFunctionOverload));
      if (failed(function(source, model.functions[name] = {{}, opsetOf(source, model.opset)})))
        return std::nullopt;
    }
    model.externalFiles = std::move(externalFiles_);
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
    return success();
  }

  LogicalResult graph(onnx::GraphProto &proto, Graph &result) {
    if (!proto.sparse_initializer().empty())
      return error(path_) << "sparse initializers are not supported; store them as dense tensors";
    for (const onnx::ValueInfoProto &input : proto.input())
      result.inputs.push_back(declaration(input));
    for (const onnx::ValueInfoProto &output : proto.output())
      result.outputs.push_back(declaration(output));
    for (onnx::TensorProto &initializer : *proto.mutable_initializer()) {
      std::optional<TensorData> data = tensor(initializer, initializer.name());
      if (!data)
        return failure();
      result.initializers.emplace_back(initializer.name(), *data);
    }
    return nodes(*proto.mutable_node(), result);
  }

  LogicalResult function(onnx::FunctionProto &proto, Function &result) {
    for (const std::string &input : proto.input())
      result.body.inputs.push_back({input});
    for (const std::string &output : proto.output())
      result.body.outputs.push_back({output});
    Repeated<onnx::AttributeProto> defaults;
    for (StringRef bytes : newerFields(proto, kFunctionDefaults))
      if (!defaults.Add()->ParseFromArray(bytes.data(), bytes.size()))
        return error(proto.name()) << "a default attribute of this function is damaged";
    NodeData holder{proto.name()};
    if (failed(attributes(defaults, holder)))
      return failure();
    result.defaults = holder.attributes;
    return nodes(*proto.mutable_node(), result.body);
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
      error(name) << unsupportedType(proto.data_type());
      return std::nullopt;
    }
    if (const char *problem = tt::shapeProblem(shape)) {
      error(name) << "shape " << tt::describe(shape) << " " << problem;
      return std::nullopt;
    }
    bool isPacked = isLowBit(element);
    auto type = RankedTensorType::get(shape, isPacked ? carrierTypeOf(element) : tt::signless(element));
    size_t elementBytes = tt::ConstantData::elementBytes(element);
    size_t size = isPacked ? llvm::divideCeil(type.getNumElements() * element.getIntOrFloatBitWidth(), 8)
                           : type.getNumElements() * elementBytes;
    auto take = [&](ArrayRef<char> bytes, auto owner) {
      if (!isPacked)
        return adopt(type, bytes, std::move(owner));
      auto unpacked = std::make_unique<std::string>(unpackLowBits(element, bytes, type.getNumElements()));
      bytes = {unpacked->data(), unpacked->size()};
      return adopt(type, bytes, std::move(unpacked));
    };
    TypedAttr elements;
    if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
      if (std::unique_ptr<llvm::MemoryBuffer> file = external(proto, name, size)) {
        ArrayRef<char> bytes(file->getBufferStart(), size);
        elements = take(bytes, std::move(file));
      }
    } else {
      auto owner = std::make_unique<std::string>(proto.has_raw_data() ? std::move(*proto.mutable_raw_data())
                                                                      : packFields(proto, elementBytes));
      if (ArrayRef<char> bytes(owner->data(), owner->size()); bytes.size() == size)
        elements = take(bytes, std::move(owner));
      else
        error(name) << "the tensor holds " << bytes.size() << " bytes, but " << type.clone(element) << " takes "
                    << size;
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

    // Links are resolved first, so that they cannot lead out of the folder either. A model that is itself a link, as in
    // Hugging Face's cache, also owns the folder of its target.
    SmallString<256> folder, model, file;
    StringRef parent = llvm::sys::path::parent_path(path_);
    std::error_code problem = llvm::sys::fs::real_path(parent.empty() ? "." : parent, folder);
    bool isAllowed = llvm::sys::path::is_absolute(location) && llvm::is_contained(externalData_, location);
    std::string named = isAllowed ? location.str() : (folder + "/" + location).str();
    if (!problem && !(problem = llvm::sys::fs::real_path(path_, model)))
      problem = llvm::sys::fs::real_path(named, file);
    auto holdsFile = [&](StringRef place) { return file.starts_with((place.rtrim('/') + "/").str()); };
    bool climbs = llvm::is_contained(llvm::split(location, '/'), "..");
    if (!isAllowed && (climbs || llvm::sys::path::is_absolute(location) ||
                       (!problem && !holdsFile(folder) && !holdsFile(llvm::sys::path::parent_path(model)))))
      return refuse("must be a file in the model's folder, or an absolute path that --external-data repeats");
    if (problem || (problem = llvm::sys::fs::file_size(file, fileSize)))
      return refuse("cannot be read: " + problem.message());
    if (offset > fileSize || size > fileSize - offset)
      return refuse("is truncated");
    externalFiles_.insert(named);
    auto slice = llvm::MemoryBuffer::getFileSlice(file, size, offset);
    return slice ? std::move(*slice) : refuse("cannot be read: " + slice.getError().message());
  }

  /// Null after an error.
  Attribute attribute(onnx::AttributeProto &proto, StringRef nodeName) {
    if (!proto.ref_attr_name().empty())
      return FlatSymbolRefAttr::get(builder_.getContext(), proto.ref_attr_name());
    switch (proto.type()) {
    case onnx::AttributeProto::TENSOR: {
      std::optional<TensorData> data = tensor(*proto.mutable_t(), nodeName);
      return data ? data->toAttribute() : nullptr;
    }
    case onnx::AttributeProto::STRINGS:
      return builder_.getStrArrayAttr(SmallVector<StringRef>(proto.strings().begin(), proto.strings().end()));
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

  LogicalResult attributes(Repeated<onnx::AttributeProto> &protos, NodeData &data) {
    NamedAttrList list;
    for (onnx::AttributeProto &proto : protos) {
      if (proto.name().empty() || list.get(proto.name()))
        return error(data.name) << "each attribute needs a name of its own";
      Attribute value = attribute(proto, data.name);
      if (!value ||
          (proto.has_g() && failed(graph(*proto.mutable_g(), data.branches.emplace_back(Graph{proto.name()})))))
        return failure();
      list.set(proto.name(), value);
    }
    data.attributes = list.getDictionary(builder_.getContext());
    return success();
  }

  LogicalResult nodes(Repeated<onnx::NodeProto> &protos, Graph &result) {
    for (onnx::NodeProto &proto : protos) {
      NodeData &data = result.nodes.emplace_back();
      data.operatorName = qualified(proto.domain(), proto.op_type(), newerFields(proto, kNodeOverload));
      data.inputs.assign(proto.input().begin(), proto.input().end());
      data.outputs.assign(proto.output().begin(), proto.output().end());
      data.name = proto.name();
      if (data.name.empty())
        data.name = proto.op_type() + (data.outputs.empty() ? "" : ":" + data.outputs.front());
      if (failed(attributes(*proto.mutable_attribute(), data)))
        return failure();
    }
    return success();
  }

  StringRef path_;
  ArrayRef<std::string> externalData_;
  std::set<std::string> externalFiles_;
  Builder builder_;
};

} // namespace

std::optional<Model> Model::read(StringRef path, ArrayRef<std::string> externalData, MLIRContext &context) {
  return Reader(path, externalData, context).read();
}

std::optional<TensorData> TensorData::fromAttribute(Attribute attribute) {
  auto pair = dyn_cast_if_present<ArrayAttr>(attribute);
  if (!pair || pair.size() != 2 || !isa<TypeAttr>(pair[1]))
    return std::nullopt;
  return TensorData{cast<TypedAttr>(pair[0]), cast<RankedTensorType>(cast<TypeAttr>(pair[1]).getValue())};
}

std::string unsupportedType(int64_t dataType) {
  return "ONNX data type " + std::to_string(dataType) + " is not supported; docs/operators.md lists the types";
}

Type elementTypeFor(int64_t dataType, MLIRContext &context) {
  using Proto = onnx::TensorProto;
  // These are newer than the ONNX library that we build with.
  enum {
    Float8E4M3FN = 17,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    Uint4,
    Int4,
    Float4E2M1,
    Float8E8M0,
    Uint2,
    Int2
  };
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
      {Float8E4M3FN, builder.getType<Float8E4M3FNType>()},
      {Float8E4M3FNUZ, builder.getType<Float8E4M3FNUZType>()},
      {Float8E5M2, builder.getType<Float8E5M2Type>()},
      {Float8E5M2FNUZ, builder.getType<Float8E5M2FNUZType>()},
      {Float4E2M1, builder.getType<Float4E2M1FNType>()},
      {Float8E8M0, builder.getType<Float8E8M0FNUType>()},
      {Uint4, builder.getIntegerType(4, false)},
      {Int4, builder.getIntegerType(4)},
      {Uint2, builder.getIntegerType(2, false)},
      {Int2, builder.getIntegerType(2)},
  };
  for (auto [number, type] : types)
    if (number == dataType)
      return type;
  return {};
}

} // namespace tilewright::importer
