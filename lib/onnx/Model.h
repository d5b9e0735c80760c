#pragma once

// An ONNX file in MLIR's terms. Only Model.cpp sees protobuf.

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/StringMap.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tilewright::importer {

struct TensorData {
  /// Signless; of a low-bit type, its carrier.
  mlir::TypedAttr elements;
  mlir::RankedTensorType type;

  mlir::ArrayAttr toAttribute() const {
    return mlir::ArrayAttr::get(type.getContext(), {elements, mlir::TypeAttr::get(type)});
  }
  static std::optional<TensorData> fromAttribute(mlir::Attribute attribute);
};

/// What the graph declares of an input or output.
struct Declaration {
  struct Dimension {
    /// Negative if it is not a number.
    int64_t extent;
    std::string symbol;
  };

  std::string name;
  /// Null unless this is a tensor of a supported type.
  mlir::Type element;
  std::optional<std::vector<Dimension>> dimensions;
};

struct Graph;
struct Operator;

struct NodeData {
  /// The node's name; without one, its operator and first output.
  std::string name;
  /// With its domain in front, unless that is the standard one.
  std::string operatorName;
  /// An empty name stands for an operand that is left out.
  std::vector<std::string> inputs, outputs;
  /// Integers, floats, strings, and arrays of them. A tensor is `TensorData::toAttribute`, a reference to an attribute
  /// of the enclosing function is a symbol, and any other kind is a unit attribute.
  mlir::DictionaryAttr attributes;
  /// The attributes that are graphs.
  std::vector<Graph> branches;
  /// In a function in MLIR: the op, and how it is translated unless it is a call.
  mlir::Operation *op = nullptr;
  const Operator *entry = nullptr;
};

struct Graph {
  /// For a branch, the attribute that holds it.
  std::string name;
  std::vector<Declaration> inputs, outputs;
  std::vector<std::pair<std::string, TensorData>> initializers;
  std::vector<NodeData> nodes;
};

/// An operator that the model defines itself.
struct Function {
  Graph body;
  int64_t opset = 0;
  mlir::DictionaryAttr defaults;
};

struct Model {
  int64_t opset = 0;
  Graph graph;
  /// By `NodeData::operatorName`.
  llvm::StringMap<Function> functions;
  std::set<std::string> externalFiles;

  /// Nothing, after an error.
  static std::optional<Model> read(llvm::StringRef path, llvm::ArrayRef<std::string> externalData,
                                   mlir::MLIRContext &context);
};

/// The element type with this number in ONNX's `TensorProto.DataType`, or null if we have none.
mlir::Type elementTypeFor(int64_t dataType, mlir::MLIRContext &context);
/// The message for a number that has none.
std::string unsupportedType(int64_t dataType);

inline mlir::Location locationNamed(llvm::StringRef name, mlir::MLIRContext &context) {
  return mlir::NameLoc::get(mlir::StringAttr::get(&context, name));
}

} // namespace tilewright::importer
