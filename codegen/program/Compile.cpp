#include "codegen/device/PrivateRam.h"
#include "codegen/program/Emit.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Core.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

// LLVM's C interface does all that is needed here, and its headers compile in a fraction of the time.

namespace tilewright {
namespace {

constexpr const char *kTriple = "riscv32-unknown-unknown-elf";

/// Kernels are loops of address arithmetic around inlined routines. Unrolling would only overflow the small caches.
constexpr const char *kOptimizations =
    "ipsccp,deadargelim,always-inline,globaldce,"
    "function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "instcombine<no-verify-fixpoint>,lower-constant-intrinsics,simplifycfg)";

using Machine = std::unique_ptr<LLVMOpaqueTargetMachine, decltype(&LLVMDisposeTargetMachine)>;

Machine createMachine() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTarget();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVAsmParser();
    LLVMInitializeRISCVAsmPrinter();
  });
  return {LLVMCreateTargetMachine(LLVMGetTargetFromName("riscv32"), kTriple, "generic-rv32", "+m,+relax",
                                  LLVMCodeGenLevelLess, LLVMRelocStatic, LLVMCodeModelSmall),
          LLVMDisposeTargetMachine};
}

std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, llvm::LLVMContext &context) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  mlir::OwningOpRef<mlir::ModuleOp> functions = mlir::ModuleOp::create(module.getLoc());
  for (mlir::Operation &op : module.getOps())
    if (mlir::isa<mlir::FunctionOpInterface, mlir::LLVM::GlobalOp>(op))
      functions->push_back(op.clone());
  return mlir::translateModuleToLLVMIR(*functions, context, "program");
}

/// The device library with only the bodies that are to be inlined; the linker supplies the others.
std::unique_ptr<llvm::Module> loadInlineRoutines(llvm::LLVMContext &context) {
  auto library = llvm::cantFail(llvm::getLazyBitcodeModule({asText(deviceLibraryBitcode()), "device"}, context));
  for (llvm::Function &routine : *library)
    if (routine.hasExternalLinkage() && !routine.hasFnAttribute(llvm::Attribute::AlwaysInline))
      routine.deleteBody();
  return library;
}

void prepareFunctions(llvm::Module &program) {
  for (llvm::Function &function : program) {
    if (function.isDeclaration())
      continue;
    bool isMain = function.getName().starts_with("main.");
    if (!isMain)
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
    // The linker places each by itself.
    function.setSection((".text." + function.getName()).str());
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    bool moves = function.getName().ends_with(".reader") || function.getName().ends_with(".writer");
    uint32_t kernelFrame = device::kernelFrameBytes(moves ? device::kMoverStackTop : device::kComputeStackTop);
    function.addFnAttr("warn-stack-size", std::to_string(isMain ? device::kMainFrameBytes : kernelFrame));
  }
}

/// A thread's main function is one long run of calls. LLVM would keep each address from its first use to its last, on a
/// stack that grows with the model; so each use makes its own, unless it is in the loop of a kernel that stands
/// in main itself. It does that itself where one instruction
/// is enough.
void rematerializeConstants(llvm::Function &main) {
  llvm::LoopInfo loops{llvm::DominatorTree(main)};
  llvm::IRBuilder<> builder(main.getContext());
  llvm::Type *word = builder.getInt32Ty();
  auto *load = llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false),
                                    "lui $0, %hi($1)\naddi $0, $0, %lo($1)", "=r,i", /*hasSideEffects=*/true);
  auto takesTwo = [](int64_t value) { return !llvm::isInt<12>(value) && !llvm::isShiftedInt<20, 12>(value); };
  auto callsKernel = [](const llvm::Instruction &instruction) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    return call && call->getCalledFunction() && call->getCalledFunction()->hasInternalLinkage();
  };
  llvm::SmallPtrSet<const llvm::Loop *, 8> loopsOfKernels;
  for (llvm::BasicBlock &block : main)
    for (llvm::Loop *loop = loops.getLoopFor(&block); loop && llvm::any_of(block, callsKernel);
         loop = loop->getParentLoop())
      loopsOfKernels.insert(loop);
  for (llvm::Instruction &user : llvm::instructions(main)) {
    auto *call = llvm::dyn_cast<llvm::CallInst>(&user);
    if (call ? call->isInlineAsm() || llvm::isa<llvm::IntrinsicInst>(call) : user.getOpcode() != llvm::Instruction::Add)
      continue;
    if (llvm::Loop *loop = loops.getLoopFor(user.getParent()); loop && !loopsOfKernels.contains(loop))
      continue;
    builder.SetInsertPoint(&user);
    for (llvm::Use &operand : user.operands())
      if (auto *constant = llvm::dyn_cast<llvm::ConstantInt>(operand); constant && takesTwo(constant->getSExtValue()))
        operand.set(builder.CreateCall(load, {constant}));
  }
}

/// The routines must have the types that tensix-lower-to-calls gave their calls.
bool matches(llvm::Module &program, llvm::Module &library) {
  return llvm::all_of(program, [&](llvm::Function &function) {
    llvm::Function *routine = library.getFunction(function.getName());
    return !routine || routine->getFunctionType() == function.getFunctionType();
  });
}

/// Whether nothing that needs a worker to be set up comes before the reader's first exchange.
bool startsWithExchange(const llvm::Module &program) {
  const llvm::Function *reader = program.getFunction("main.reader");
  if (!reader || reader->empty())
    return false;
  for (const llvm::Instruction &instruction : reader->front()) {
    const auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    llvm::StringRef name = call ? call->getCalledOperand()->getName() : "";
    if (call && name != "argument" && name != "route")
      return name == "exchange";
  }
  return false;
}

void recordProblem(const llvm::DiagnosticInfo *diagnostic, void *problem) {
  if (!static_cast<std::string *>(problem)->empty())
    return;
  llvm::raw_string_ostream text(*static_cast<std::string *>(problem));
  llvm::DiagnosticPrinterRawOStream printer(text);
  if (const auto *stack = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(diagnostic))
    text << "@" << stack->getFunction().getName() << " needs " << stack->getStackSize()
         << " bytes of stack, but its core's private RAM has room for " << stack->getStackLimit();
  else if (diagnostic->getSeverity() == llvm::DS_Error)
    diagnostic->print(printer);
}

} // namespace

llvm::FailureOr<llvm::SmallString<0>> compileObject(mlir::ModuleOp module) {
  llvm::LLVMContext context;
  std::string problem;
  context.setDiagnosticHandlerCallBack(recordProblem, &problem, /*RespectFilters=*/true);
  std::unique_ptr<llvm::Module> program = translate(module, context);
  if (!program)
    return mlir::failure();
  std::unique_ptr<llvm::Module> library = loadInlineRoutines(context);
  if (!matches(*program, *library))
    return mlir::emitError(module.getLoc(), "a call does not match its routine in the device library");
  program->setTargetTriple(library->getTargetTriple());
  program->setDataLayout(library->getDataLayout());
  llvm::Type *word = llvm::Type::getInt32Ty(context);
  auto define = [&](llvm::StringRef name, uint64_t value) {
    llvm::GlobalVariable *constant = program->getOrInsertGlobal(name, word);
    constant->setInitializer(llvm::ConstantInt::get(word, value));
    constant->setConstant(true);
  };
  define("kWorkers", tt::workersOf(module));
  define("kIsThrottled", module->hasAttr(tensix::kThrottledAttribute) ? 1 : 0);
  define("kIsWatched", module->hasAttr(tensix::kWatchAttribute) ? 1 : 0);
  define("kStartsWithExchange", startsWithExchange(*program) ? 1 : 0);
  if (llvm::Linker::linkModules(*program, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return mlir::emitError(module.getLoc(), problem);
  prepareFunctions(*program);

  Machine machine = createMachine();
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::cantFail(llvm::unwrap(LLVMRunPasses(llvm::wrap(program.get()), kOptimizations, machine.get(), options)));
  LLVMDisposePassBuilderOptions(options);
  for (llvm::Function &function : *program)
    if (function.getName().starts_with("main."))
      rematerializeConstants(function);

  char *message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), llvm::wrap(program.get()), LLVMObjectFile, &message, &buffer))
    problem = message;
  LLVMDisposeMessage(message);
  std::unique_ptr<llvm::MemoryBuffer> object(llvm::unwrap(buffer));
  if (!problem.empty())
    return mlir::emitError(module.getLoc(), problem);
  return llvm::SmallString<0>(object->getBuffer());
}

} // namespace tilewright
