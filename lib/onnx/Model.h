#pragma once

// An ONNX file in MLIR's terms. Only Model.cpp sees protobuf.

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"

#include <optional>
#include <string>
#include <vector>

namespace tilewright::importer {

struct TensorData {
  /// Signless.
  mlir::TypedAttr elements;
  mlir::RankedTensorType type;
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

struct NodeData {
  /// The node's name; without one, its operator and first output.
  std::string name;
  /// With its domain in front, unless that is the standard one.
  std::string operatorName;
  /// An empty name stands for an operand that is left out.
  std::vector<std::string> inputs, outputs;
  /// Integer, float and string attributes, and dense arrays of i64 or f32. Any other kind is a unit attribute.
  mlir::DictionaryAttr attributes;
  /// The attribute `value`, if it is a tensor.
  std::optional<TensorData> value;
};

struct Model {
  int64_t opset = 0;
  std::vector<Declaration> inputs, outputs;
  std::vector<std::pair<std::string, TensorData>> initializers;
  std::vector<NodeData> nodes;

  /// Nothing, after an error.
  static std::optional<Model> read(llvm::StringRef path, mlir::MLIRContext &context);
};

/// The element type with this number in ONNX's `TensorProto.DataType`, or null if we have none.
mlir::Type elementTypeFor(int64_t dataType, mlir::MLIRContext &context);

inline mlir::Location locationNamed(llvm::StringRef name, mlir::MLIRContext &context) {
  return mlir::NameLoc::get(mlir::StringAttr::get(&context, name));
}

} // namespace tilewright::importer
