#pragma once

// Where a pass could go several ways, it asks. The scheduler prices the whole program under each answer.

#include "passes/cost/Estimates.h"

#include <map>

namespace tilewright::tt {

/// The factor by which a rewrite's estimates can be wrong. A way that is further behind is not worth a trial.
inline constexpr int64_t kLargestMisestimate = 4;

class Choices {
public:
  /// Tells a question from all others, in each copy of a function.
  struct Key {
    llvm::StringRef topic;
    const void *location;
    unsigned occurrence;

    bool operator==(const Key &) const = default;
    bool operator<(const Key &other) const {
      return std::tie(topic, location, occurrence) < std::tie(other.topic, other.location, other.occurrence);
    }
  };
  using Answers = std::map<Key, std::string>;

  struct Question {
    Key key;
    mlir::Location location;
    std::vector<std::string> options;
    std::string answer;
  };

  /// Each of the `assumptions`, as "patches: yes", is the only option of all questions that have it.
  explicit Choices(const Estimates &estimates, Answers answers = {}, llvm::ArrayRef<std::string> assumptions = {})
      : estimates(estimates), answers_(std::move(answers)), assumptions_(assumptions) {}

  /// The number of one of the `options`, whose names remarks show. The first is the guess that the search starts from.
  size_t choose(llvm::StringLiteral topic, mlir::Location location, std::vector<std::string> options);
  /// The same for yes or no.
  bool decide(llvm::StringLiteral topic, mlir::Location location, bool guess);

  const std::vector<Question> &questions() const { return questions_; }
  const Answers &answers() const { return answers_; }

  const Estimates &estimates;
  /// A topic, and the number of the option that its questions take in place of their guess.
  std::pair<llvm::StringRef, size_t> leaning;

private:
  Answers answers_;
  llvm::ArrayRef<std::string> assumptions_;
  std::vector<Question> questions_;
  std::map<Key, unsigned> occurrences_;
};

} // namespace tilewright::tt
