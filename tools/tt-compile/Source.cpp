#include "tools/tt-compile/Source.h"

#include "tilewright/linalg/Nesting.h"
#include "tilewright/passes/Import.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace tilewright {
namespace {

/// MLIR's printer may leave the weights out, and its parser then takes them for empty.
LogicalResult checkResources(ModuleOp module) {
  WalkResult walked = module.walk([](Operation *op) {
    return op->getAttrDictionary().walk([&](DenseResourceElementsAttr resource) {
      DenseResourceElementsHandle handle = resource.getRawHandle();
      return handle.getBlob() ? WalkResult::advance()
                              : emitError(op->getLoc()) << "the file lacks the data of '" << handle.getKey() << "'";
    });
  });
  return failure(walked.wasInterrupted());
}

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

Source::Source(MLIRContext &context, const std::string &tool, bool showsRemarks)
    : tool_(tool), context_(context), progress_(tool), byLine_(text_, &context),
      byName_(&context, [this, showsRemarks](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Remark && !showsRemarks)
          return success();
        progress_.erase();
        return printByName(path_, diagnostic);
      }) {
  context.printOpOnDiagnostic(false);
  // A model need not use this dialect, but its module is given a target.
  context.loadDialect<tt::TTDialect>();
}

LogicalResult Source::fail(const Twine &message) {
  progress_.erase();
  llvm::WithColor::error(llvm::errs(), tool_) << message << "\n";
  return failure();
}

OwningOpRef<ModuleOp> Source::parse(std::unique_ptr<llvm::MemoryBuffer> text) {
  if (failed(checkNesting(*text, context_)))
    return nullptr;
  // The parser takes a manager's first buffer, and the diagnostics need all of them.
  llvm::SourceMgr alone;
  alone.AddNewSourceBuffer(std::move(text), {});
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(alone, ParserConfig(&context_));
  if (module && module.get()->hasAttr(tt::kCheckpointAttribute) && failed(checkResources(*module)))
    return nullptr;
  return module;
}

Modules Source::readMlir() {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path_);
  if (!file) {
    error() << "cannot read the file: " << file.getError().message();
    return {};
  }
  // Editors on Windows start a file with a byte order mark, and PowerShell redirects in UTF-16.
  StringRef bytes = (*file)->getBuffer();
  std::string converted;
  if (llvm::hasUTF16ByteOrderMark({bytes.data(), bytes.size()}) &&
      llvm::convertUTF16ToUTF8String(ArrayRef(bytes.data(), bytes.size()), converted))
    *file = llvm::MemoryBuffer::getMemBufferCopy(converted, path_);
  else if (bytes.consume_front("\xEF\xBB\xBF"))
    *file = llvm::MemoryBuffer::getMemBufferCopy(bytes, path_);
  llvm::MemoryBufferRef whole = **file;
  text_.AddNewSourceBuffer(std::move(*file), {});
  StringRef text = whole.getBuffer();
  Modules modules;
  if (isBytecode(whole) || !text.contains(kModuleSeparator) || !text.contains(tt::kCheckpointAttribute)) {
    modules.push_back(parse(llvm::MemoryBuffer::getMemBuffer(whole)));
    return modules;
  }
  for (StringRef piece : llvm::split(text, kModuleSeparator)) {
    // Each piece keeps the numbers of its lines.
    std::string earlierLines(text.take_front(piece.data() - text.data()).count('\n'), '\n');
    modules.push_back(parse(llvm::MemoryBuffer::getMemBufferCopy(earlierLines + piece.str(), path_)));
  }
  return modules;
}

Modules Source::bindShapes(Modules modules, const InputExtents &extents) {
  if (modules.empty() || llvm::any_of(modules, [](const OwningOpRef<ModuleOp> &module) { return !module; }))
    return {};
  if (!extents.seedInput.empty()) {
    error() << "--seed-input is for ONNX models, whose operators may draw random numbers";
    return {};
  }
  if (modules.size() == 1 && isGraph(*modules[0]))
    return importGraphs(path_, *modules[0], extents);
  if (!extents.dimensions.empty() || !extents.ranges.empty() || !extents.shapes.empty()) {
    error() << (extents.shapes.empty() ? "--dim" : "--shape")
            << " binds symbolic dimensions, but no input of this model has a ?";
    return {};
  }
  return modules;
}

Modules Source::read(const std::string &path, const InputExtents &extents) {
  turnTo(path);
  progress_.show("reading " + path);
  if (path != "-")
    files_.insert(path);
  std::string extension = llvm::sys::path::extension(path_).lower();
  Modules modules;
  if (extension == ".onnx")
    modules = importOnnxSchedules(path_, extents, context_, &files_);
  else if (extension != ".mlir" && extension != ".mlirbc" && path_ != "-")
    error() << "the name must end in .onnx, .mlir or .mlirbc, or be - for MLIR on the standard input";
  else
    modules = bindShapes(readMlir(), extents);
  return modules;
}

} // namespace tilewright
