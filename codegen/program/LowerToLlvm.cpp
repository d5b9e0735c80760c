#include "tilewright/codegen/Program.h"
#include "tilewright/target/InstructionSet.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Target.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_LOWERTOLLVM
#include "tilewright/codegen/Program.h.inc"

namespace {

/// Replaces a run of instructions with assembly. In the core's own stream they stand rotated left by two bits, and
/// one to a line, since LLVM sizes branches by counting lines (BabyRISCV/PushTensixInstruction.md).
void assembleRun(tensix::IssueOp first) {
  const InstructionSet &set = *tt::chipOf(first).instructionSet;
  std::string text;
  Operation *next = first;
  OpBuilder builder(first);
  Location location = first.getLoc();
  while (auto issue = dyn_cast<tensix::IssueOp>(next)) {
    text += (text.empty() ? ".word 0x" : "\n.word 0x") + llvm::utohexstr(set.toRiscvStream(issue.getWord()));
    next = issue->getNextNode();
    issue.erase();
  }
  builder.setInsertionPoint(next);
  LLVM::InlineAsmOp::create(builder, location, TypeRange(), ValueRange(), text, "~{memory}", /*has_side_effects=*/true,
                            /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

struct LowerToLlvm : impl::LowerToLlvmBase<LowerToLlvm> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect, cf::ControlFlowDialect, arith::ArithDialect>();
  }

  void runOnOperation() override {
    SmallVector<tensix::IssueOp> runs;
    getOperation().walk([&](tensix::IssueOp issue) {
      if (!isa_and_present<tensix::IssueOp>(issue->getPrevNode()))
        runs.push_back(issue);
    });
    llvm::for_each(runs, assembleRun);

    LowerToLLVMOptions options(&getContext());
    options.overrideIndexBitwidth(32);
    LLVMTypeConverter types(&getContext(), options);
    SymbolTableCollection symbols;
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    populateFuncToLLVMConversionPatterns(types, patterns, &symbols);
    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect>();
    auto functions = llvm::to_vector_of<Operation *>(getOperation().getOps<func::FuncOp>());
    if (failed(applyFullConversion(functions, target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
