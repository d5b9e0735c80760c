#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

size_t Choices::choose(llvm::StringLiteral topic, mlir::Location location, std::vector<std::string> options) {
  if (options.size() == 1)
    return 0;
  Key key{topic, location.getAsOpaquePointer(), 0};
  key.occurrence = occurrences_[key]++;
  for (auto [number, option] : llvm::enumerate(options)) {
    if (llvm::is_contained(assumptions_, (topic + ": " + option).str())) {
      questions_.push_back({key, location, {option}, option});
      return number;
    }
  }
  if (topic == leaning.first && leaning.second < options.size())
    answers_.try_emplace(key, options[leaning.second]);
  auto answer = answers_.find(key);
  size_t chosen =
      answer == answers_.end() ? 0 : (llvm::find(options, answer->second) - options.begin()) % options.size();
  questions_.push_back({key, location, options, options[chosen]});
  return chosen;
}

bool Choices::decide(llvm::StringLiteral topic, mlir::Location location, bool guess) {
  return (choose(topic, location, {guess ? "yes" : "no", guess ? "no" : "yes"}) == 0) == guess;
}

} // namespace tilewright::tt
