#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tilewright {

/// An extent as a function of some variables (docs/binary-format.md).
struct ExtentFormula {
  /// Binaries store these numbers.
  enum Operation : uint8_t { Constant, Variable, Add, Multiply, Divide, Min, Max };

  static ExtentFormula constant(int64_t number) { return {{Constant, number, 0}}; }
  static ExtentFormula variable(int64_t number) { return {{Variable, number, 0}}; }

  /// Three words for each step: an operation, and then a number or the places of two earlier steps.
  std::vector<int64_t> words;

  /// Returns the step's place.
  int64_t append(Operation operation, int64_t first, int64_t second = 0);

  bool isConstant() const { return words.size() == 3 && words[0] == Constant; }
  std::optional<size_t> asVariable() const;
  bool isValid(size_t variables) const;
  /// The value of the last step. Sums and products wrap. A quotient is rounded down, and its divisor is at least 1.
  int64_t evaluate(std::span<const int64_t> variables) const;

  bool operator==(const ExtentFormula &) const = default;
};

} // namespace tilewright
