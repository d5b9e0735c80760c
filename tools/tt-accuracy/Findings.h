#pragma once

// How far the device is from the reference, and how that is told.

#include "tilewright/tensor/Tensor.h"

namespace tilewright::accuracy {

class Error {
public:
  /// Both have the same type. Another shape is an infinite error.
  void add(const Tensor &actual, const Tensor &expected);

  /// Of the worst element.
  double absolute() const { return largest_; }
  /// The root mean square of the errors, over that of the expected values.
  double relative() const;

private:
  double largest_ = 0, squaredErrors_ = 0, squaredValues_ = 0;
};

struct NodeErrors {
  std::string name;
  /// Against the reference on the operands that the device gave the node, and on the model's inputs.
  Error own, total;
};

struct Findings {
  /// In the model's order.
  std::vector<NodeErrors> nodes;
  /// Of the model as tt-compile builds it, with its nodes fused.
  std::vector<std::pair<std::string, Error>> outputs;
  /// As describeSightings gives them.
  std::vector<std::string> sightings;
};

struct Presentation {
  /// The first node whose own error exceeds each is named.
  double relativeTolerance = 0, absoluteTolerance = 0;
  size_t worst = 0;
  bool listsAll = false;
};

std::string formatText(const Findings &findings, const Presentation &presentation);
std::string formatJson(const Findings &findings);

} // namespace tilewright::accuracy
