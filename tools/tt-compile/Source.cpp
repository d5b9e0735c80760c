#include "tools/tt-compile/Source.h"

#include "tilewright/linalg/Import.h"
#include "tilewright/onnx/Import.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Prints a diagnostic that has no line to show, and leaves the others to MLIR.
LogicalResult printByName(const std::string &path, Diagnostic &diagnostic) {
  if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    return failure();
  auto name = diagnostic.getLocation()->findInstanceOf<NameLoc>();
  std::string place = name && name.getName() != path ? path + ": " + name.getName().str() : path;
  (diagnostic.getSeverity() == DiagnosticSeverity::Error    ? llvm::WithColor::error(llvm::errs(), place)
   : diagnostic.getSeverity() == DiagnosticSeverity::Remark ? llvm::WithColor::remark(llvm::errs(), place)
                                                            : llvm::WithColor::warning(llvm::errs(), place))
      << diagnostic << "\n";
  for (const Diagnostic &note : diagnostic.getNotes())
    llvm::WithColor::note(llvm::errs(), place) << note << "\n";
  return success();
}

} // namespace

Source::Source(MLIRContext &context)
    : context_(context), byLine_(text_, &context),
      byName_(&context, [this](Diagnostic &diagnostic) { return printByName(path_, diagnostic); }) {
  context.printOpOnDiagnostic(false);
}

OwningOpRef<ModuleOp> Source::parse() {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path_);
  if (!file) {
    error() << "cannot read the file: " << file.getError().message();
    return nullptr;
  }
  // Editors on Windows start a file with a byte order mark, and PowerShell redirects in UTF-16.
  StringRef bytes = (*file)->getBuffer();
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark({bytes.data(), bytes.size()}) &&
      llvm::convertUTF16ToUTF8String(ArrayRef(bytes.data(), bytes.size()), converted))
    *file = llvm::MemoryBuffer::getMemBufferCopy(converted, path_);
  else if (bytes.consume_front("\xEF\xBB\xBF"))
    *file = llvm::MemoryBuffer::getMemBufferCopy(bytes, path_);
  // The parser takes a manager's first buffer, and the diagnostics need all of them.
  llvm::SourceMgr alone;
  alone.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer((*file)->getMemBufferRef()), {});
  text_.AddNewSourceBuffer(std::move(*file), {});
  registerLinalgInput(context_);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(alone, &context_);
  return module && succeeded(importLinalg(*module)) ? std::move(module) : nullptr;
}

OwningOpRef<ModuleOp> Source::read(const std::string &path, const llvm::StringMap<int64_t> &dimensions) {
  turnTo(path);
  std::string extension = llvm::sys::path::extension(path_).lower();
  if (extension == ".onnx")
    return importOnnx(path_, {dimensions}, context_);
  if (extension != ".mlir" && extension != ".mlirbc" && path_ != "-")
    error() << "the name must end in .onnx, .mlir or .mlirbc, or be - for MLIR on the standard input";
  else if (!dimensions.empty())
    error() << "--dim binds the dimensions of an ONNX model; MLIR input has static shapes";
  else
    return parse();
  return nullptr;
}

} // namespace tilewright
