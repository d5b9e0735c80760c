#include "tilewright/linalg/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/thread.h"

using namespace mlir;

namespace tilewright {
namespace {

constexpr size_t kDeepest = 256, kDeepestExpanded = 2048, kMostParts = 10'000'000;

/// Of an attribute or a type, if it were written out without aliases.
struct Expansion {
  size_t depth = 0, parts = 1;

  void add(Expansion inner, size_t below) {
    depth = std::max(depth, inner.depth + below);
    parts += inner.parts;
  }

  std::optional<std::string> problem() const {
    if (depth > kDeepestExpanded)
      return "nests more than " + std::to_string(kDeepestExpanded) + " deep, counting what its aliases stand for";
    if (parts > kMostParts)
      return "has an alias that stands for more than " + std::to_string(kMostParts) + " others";
    return std::nullopt;
  }
};

class TextScanner {
public:
  explicit TextScanner(StringRef text) : text_(text), rest_(text) {}

  std::optional<std::string> findProblem() {
    while (!rest_.empty()) {
      takeToken();
      std::optional<std::string> problem = alias_ ? alias_->problem() : std::nullopt;
      if (open_.size() + signs_ > kDeepest)
        problem = "nests more than " + std::to_string(kDeepest) + " deep";
      else if (operators_ > kDeepestExpanded)
        problem = "has an expression of more than " + std::to_string(kDeepestExpanded) + " operators";
      if (problem)
        return "line " + std::to_string(text_.drop_back(rest_.size()).count('\n') + 1) + " " + *problem;
    }
    return std::nullopt;
  }

private:
  void takeToken() {
    if (rest_.starts_with("//")) {
      rest_ = rest_.substr(rest_.find('\n'));
      return;
    }
    if (rest_.consume_front("->") || rest_.consume_front(">=") || rest_.consume_front("<="))
      return;
    char next = rest_.front();
    StringRef start = std::exchange(rest_, rest_.drop_front());
    if (llvm::isSpace(next))
      return;
    // Each of a row of minus signs nests as a bracket does.
    signs_ = next == '-' ? signs_ + 1 : 0;
    if (next == '"')
      skipString();
    else if (StringRef("([{<").contains(next))
      open_.push_back(next);
    else if (StringRef(")]}>").contains(next) && !open_.empty())
      open_.pop_back();
    else if (next == '#' || next == '!')
      takeAlias(takeName(start, "_$.-"));
    else if (llvm::isAlpha(next))
      takeWord(takeName(start, "_$."));
    else if (StringRef("+-*").contains(next))
      countOperator();
    if (StringRef(",{}").contains(next) || open_.empty() || open_.back() == '{')
      operators_ = 0;
    if (alias_)
      alias_->depth = std::max(alias_->depth, open_.size());
  }

  /// From just after a string's opening quote, to just after its closing one.
  void skipString() {
    while ((rest_ = rest_.substr(rest_.find_first_of("\"\\\n"))).starts_with("\\"))
      rest_ = rest_.substr(2);
    rest_ = rest_.substr(1);
  }

  StringRef takeName(StringRef start, StringRef signs) {
    rest_ = rest_.drop_while([&](char letter) { return llvm::isAlnum(letter) || signs.contains(letter); });
    return start.drop_back(rest_.size());
  }

  void takeWord(StringRef word) {
    if (word == "mod" || word == "floordiv" || word == "ceildiv")
      countOperator();
    // An operation ends the definition before it.
    else if (open_.empty() && (word == "module" || word.contains('.')))
      alias_ = nullptr;
  }

  void countOperator() { ++operators_; }

  void takeAlias(StringRef name) {
    if (open_.empty() && rest_.ltrim().starts_with("="))
      alias_ = &aliases_[name];
    else if (auto known = aliases_.find(name); alias_ && known != aliases_.end())
      alias_->add(known->second, open_.size());
  }

  StringRef text_, rest_;
  std::string open_;
  size_t signs_ = 0, operators_ = 0;
  llvm::StringMap<Expansion> aliases_;
  /// The one whose definition is being read.
  Expansion *alias_ = nullptr;
};

/// Walks IR no deeper than the limits.
class Measurer {
public:
  std::optional<std::string> findProblem(Block &block, size_t depth = 0) {
    if (depth > kDeepest)
      return "nests more than " + std::to_string(kDeepest) + " deep";
    for (BlockArgument argument : block.getArguments())
      measure(argument.getType()), measure(Attribute(argument.getLoc()));
    for (Operation &op : block) {
      measure(Attribute(op.getLoc()));
      measure(Attribute(op.getAttrDictionary()));
      for (Type type : op.getResultTypes())
        measure(type);
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (std::optional<std::string> problem = findProblem(inner, depth + 1))
            return problem;
    }
    return problem_;
  }

private:
  template <typename Element>
  Expansion measure(Element element, size_t depth = 0) {
    if (auto known = known_.find(element.getAsOpaquePointer()); known != known_.end())
      return known->second;
    Expansion expansion{depth};
    if (!problem_ && !expansion.problem()) {
      expansion = {};
      auto add = [&](auto part) { expansion.add(measure(part, depth + 1), 1); };
      element.walkImmediateSubElements(add, add);
    }
    problem_ = problem_ ? problem_ : expansion.problem();
    return known_[element.getAsOpaquePointer()] = expansion;
  }

  DenseMap<const void *, Expansion> known_;
  std::optional<std::string> problem_;
};

/// What is damaged is for the real reading to tell.
std::optional<std::string> readAndMeasure(llvm::MemoryBufferRef file, MLIRContext &context) {
  // With an owner, large constants are not copied.
  auto owner = std::make_shared<llvm::SourceMgr>();
  owner->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(file, /*RequiresNullTerminator=*/false), {});
  MLIRContext scratch(context.getDialectRegistry(), MLIRContext::Threading::DISABLED);
  scratch.allowUnregisteredDialects();
  ScopedDiagnosticHandler quiet(&scratch, [](Diagnostic &) { return success(); });
  auto block = std::make_unique<Block>();
  if (failed(readBytecodeFile(owner, block.get(), ParserConfig(&scratch, /*verifyAfterParse=*/false))))
    return std::nullopt;
  std::optional<std::string> problem = Measurer().findProblem(*block);
  // MLIR would take quadratic time to destroy it.
  if (problem)
    std::ignore = block.release();
  return problem ? std::optional("the file " + *problem) : std::nullopt;
}

/// Only MLIR can read bytecode, so it does that on a stack as deep as the file could nest.
std::optional<std::string> findProblemInBytecode(llvm::MemoryBufferRef file, MLIRContext &context) {
  constexpr size_t kUsualStack = 8 << 20, kStackForEachByte = 64, kLargestStack = 1 << 30;
  std::optional<unsigned> stack = std::min(kUsualStack + kStackForEachByte * file.getBufferSize(), kLargestStack);
  std::optional<std::string> problem;
  llvm::thread(stack, [&] { problem = readAndMeasure(file, context); }).join();
  return problem;
}

} // namespace

LogicalResult checkNesting(llvm::MemoryBufferRef file, MLIRContext &context) {
  std::optional<std::string> problem =
      isBytecode(file) ? findProblemInBytecode(file, context) : TextScanner(file.getBuffer()).findProblem();
  // Given a line and column, MLIR would print the line, however long it is.
  return problem ? emitError(UnknownLoc::get(&context), *problem) : success();
}

} // namespace tilewright
