#include "tilewright/binary/ExtentFormula.h"

#include <algorithm>

namespace tilewright {
namespace {

constexpr size_t kStepWords = 3;

int64_t combine(int64_t operation, int64_t first, int64_t second) {
  switch (operation) {
  case ExtentFormula::Add:
    return static_cast<int64_t>(static_cast<uint64_t>(first) + static_cast<uint64_t>(second));
  case ExtentFormula::Multiply:
    return static_cast<int64_t>(static_cast<uint64_t>(first) * static_cast<uint64_t>(second));
  case ExtentFormula::Divide:
    second = std::max<int64_t>(second, 1);
    return first / second - (first % second < 0);
  case ExtentFormula::Min:
    return std::min(first, second);
  default:
    return std::max(first, second);
  }
}

} // namespace

int64_t ExtentFormula::append(Operation operation, int64_t first, int64_t second) {
  words.insert(words.end(), {operation, first, second});
  return static_cast<int64_t>(words.size() / kStepWords) - 1;
}

std::optional<size_t> ExtentFormula::asVariable() const {
  return words.size() == kStepWords && words[0] == Variable ? std::optional<size_t>(words[1]) : std::nullopt;
}

bool ExtentFormula::isValid(size_t variables) const {
  if (words.empty() || words.size() % kStepWords)
    return false;
  for (size_t at = 0; at < words.size(); at += kStepWords) {
    uint64_t operation = words[at], first = words[at + 1], second = words[at + 2];
    if (operation > Max || (operation == Variable && first >= variables) ||
        (operation > Variable && std::max(first, second) >= at / kStepWords))
      return false;
  }
  return true;
}

int64_t ExtentFormula::evaluate(std::span<const int64_t> variables) const {
  std::vector<int64_t> values;
  for (size_t at = 0; at < words.size(); at += kStepWords) {
    int64_t operation = words[at], first = words[at + 1], second = words[at + 2];
    values.push_back(operation == Constant   ? first
                     : operation == Variable ? variables[first]
                                             : combine(operation, values[first], values[second]));
  }
  return values.back();
}

} // namespace tilewright
