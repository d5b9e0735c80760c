#include "tilewright/linalg/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"

using namespace mlir;

namespace tilewright {
namespace {

constexpr size_t kDeepest = 256;

/// From just after a string's opening quote, to just after its closing one.
StringRef skipString(StringRef text) {
  while (true) {
    text = text.substr(text.find_first_of("\"\\\n"));
    if (!text.starts_with("\\"))
      return text.substr(1);
    text = text.substr(2);
  }
}

} // namespace

LogicalResult checkNesting(llvm::MemoryBufferRef file, MLIRContext &context) {
  if (isBytecode(file))
    return success();
  // Each of a row of minus signs nests as a bracket does.
  size_t brackets = 0, signs = 0;
  StringRef text = file.getBuffer(), rest = text;
  while (!(rest = rest.ltrim()).empty() && brackets + signs <= kDeepest) {
    if (rest.consume_front("->") || rest.consume_front(">=") || rest.consume_front("<="))
      continue;
    if (rest.starts_with("//")) {
      rest = rest.substr(rest.find('\n'));
      continue;
    }
    char next = rest.front();
    rest = next == '"' ? skipString(rest.drop_front()) : rest.drop_front();
    signs = next == '-' ? signs + 1 : 0;
    if (StringRef("([{<").contains(next))
      ++brackets;
    else if (StringRef(")]}>").contains(next) && brackets > 0)
      --brackets;
  }
  if (brackets + signs <= kDeepest)
    return success();
  // Given a line and column, MLIR would print the line, however long it is.
  return emitError(UnknownLoc::get(&context)) << "line " << text.drop_back(rest.size()).rtrim().count('\n') + 1
                                              << " nests more than " << kDeepest << " deep";
}

} // namespace tilewright
