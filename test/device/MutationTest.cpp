// Plants faults in correct programs, and sees who catches them (docs/checks.md).

#include "test/device/Harness.h"
#include "tilewright/chip/Instructions.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/passes/Registration.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Endian.h"
#include <fmt/core.h>

#include <map>
#include <random>

using namespace mlir;

namespace tilewright::test {
namespace {

using namespace tensix;

constexpr const char *kModels[] = {
    R"(func.func @main(%a: tensor<128x96xf32>, %b: tensor<96x256xf32>, %c: tensor<256xf32>) -> tensor<128x256xf32> {
      %0 = tt.matmul %a, %b : (tensor<128x96xf32>, tensor<96x256xf32>) -> tensor<128x256xf32>
      %1 = tt.elementwise add %0, %c : (tensor<128x256xf32>, tensor<256xf32>) -> tensor<128x256xf32>
      return %1 : tensor<128x256xf32>
    })",
    R"(func.func @main(%a: tensor<96x64xf32>, %b: tensor<64x96xf32>) -> tensor<96x96xf32> {
      %0 = tt.matmul %a, %b : (tensor<96x64xf32>, tensor<64x96xf32>) -> tensor<96x96xf32>
      %1 = tt.transpose %0 [1, 0] : (tensor<96x96xf32>) -> tensor<96x96xf32>
      %2 = tt.softmax %1 axis -1 : tensor<96x96xf32>
      return %2 : tensor<96x96xf32>
    })"};

void addTo(OpOperand &operand, int32_t amount) {
  OpBuilder builder(operand.getOwner());
  Location location = operand.getOwner()->getLoc();
  operand.set(arith::AddIOp::create(builder, location, operand.get(),
                                    arith::ConstantIntOp::create(builder, location, amount, 32)));
}

struct Mutation {
  std::string kind, what;
  /// Of the operation, in a walk of the module; or the address of an instruction that becomes a RISC-V no-op.
  size_t position = 0;
  std::function<void(Operation *)> apply;
};

void listMutationsOf(Operation *op, size_t position, std::vector<Mutation> &all) {
  auto add = [&](const char *kind, const std::string &what, std::function<void(Operation *)> apply) {
    all.push_back({kind, fmt::format("{} {}: {}", op->getName().getStringRef().str(), position, what), position,
                   std::move(apply)});
  };
  auto change = [&](const char *kind, unsigned operand, int32_t amount) {
    add(kind, fmt::format("operand {} {:+}", operand, amount),
        [=](Operation *copy) { addTo(copy->getOpOperand(operand), amount); });
  };
  constexpr int32_t kTile = 2048, kRow = wormhole::kWorkerColumns, kAllRows = kRow * wormhole::kWorkerRowsN150;
  if (isa<BarrierOp, AcquireDstOp, CommitDstOp, ReceiveOp>(op))
    add("dropped wait", "erased", [](Operation *copy) { copy->erase(); });
  if (isa<ReserveOp, FrontOp>(op))
    add("dropped wait", "first page", [](Operation *copy) {
      OpBuilder builder(copy);
      uint32_t page = copy->getOperand(0).getDefiningOp<FifoOp>().getAddress();
      copy->replaceAllUsesWith(arith::ConstantIntOp::create(builder, copy->getLoc(), page, 32));
      copy->erase();
    });
  if (isa<PushOp, PopOp, ReleaseDstOp, SendOp>(op)) {
    add("wrong count", "erased", [](Operation *copy) { copy->erase(); });
    add("wrong count", "twice", [](Operation *copy) { OpBuilder(copy).clone(*copy); });
  }
  for (int32_t sign : {-1, 1}) {
    if (isa<scf::ForOp>(op))
      change("wrong count", 1, sign);
    if (isa<ReadOp, WriteOp, LoadOp, PackOp, MatmulOp>(op)) {
      change("address off by one", 0, sign);
      change("address off by one", 0, sign * kTile);
    }
    if (isa<ReadOp, WriteOp, ReceiveOp>(op))
      change("address off by one", 2, sign);
  }
  for (int32_t rows = 1; isa<SendOp>(op) && rows <= 3; ++rows)
    change("harvested row", 5, kAllRows + (rows - 1) * kRow);
  if (isa<ReceiveOp>(op))
    change("harvested row", 2, kAllRows);
  if (isa<ModuleOp>(op))
    add("harvested row", "a row less", [](Operation *copy) {
      tt::setTarget(copy, {.chip = describeChip(Architecture::Wormhole, wormhole::kWorkerRowsN150 - 1)});
    });
}

/// What became of the faults of one kind.
struct Tally {
  int planted = 0, refused = 0, refusedButHarmless = 0, failed = 0, silent = 0;
};

class Subject {
public:
  Subject(MLIRContext &context, const char *model) : module_(parseSourceString<ModuleOp>(model, &context)) {
    PassManager passes(&context);
    addPipeline(passes, {"bf16"}, Stage::Tensix);
    EXPECT_TRUE(succeeded(passes.run(*module_)));
    EXPECT_TRUE(passesCheck(*module_));
    binary_ = build(OwningOpRef(module_->clone()).get()).value();
    std::mt19937 random(1);
    for (const Binding &input : binary_.inputs)
      for (float &value : inputs_.emplace_back(Tensor::zeros(input.type, input.shape)).elements<float>())
        value = static_cast<float>(static_cast<int>(random() % 33) - 16) / 16;
    expected_ = run(binary_).value();
  }

  std::vector<Mutation> mutations() const {
    std::vector<Mutation> all;
    size_t position = 0;
    module_.get().walk([&](Operation *op) { listMutationsOf(op, position++, all); });
    std::span<const std::byte> code = binary_.segments.front().bytes;
    for (size_t address = 0; address < code.size(); address += 4)
      if (llvm::support::endian::read32le(&code[address]) ==
          wormhole::toRiscvStream(wormhole::encode(wormhole::Opcode::SFPNOP)))
        all.push_back({"missing NOP", fmt::format("at {:#x}", address), address});
    return all;
  }

  /// Runs what the static check has refused too, if `isThorough`.
  void plant(const Mutation &mutation, bool isThorough, Tally &tally) const {
    OwningOpRef<ModuleOp> copy = module_.get().clone();
    std::optional<Binary> binary;
    bool isRefused = false;
    if (mutation.apply) {
      std::vector<Operation *> ops;
      copy->walk([&](Operation *op) { ops.push_back(op); });
      mutation.apply(ops[mutation.position]);
      isRefused = !passesCheck(*copy);
      if (!isRefused || isThorough)
        binary = build(*copy);
      isRefused |= !binary;
    } else {
      constexpr uint32_t kRiscvNop = 0x13;
      binary = binary_;
      llvm::support::endian::write32le(&binary->segments.front().bytes[mutation.position], kRiscvNop);
      isRefused =
          failed(checkMachineCode(binary->segments.front().bytes, binary->symbols, defaultChip(), copy->getLoc()));
    }
    ++tally.planted;
    if (isRefused && (!isThorough || !binary)) {
      ++tally.refused;
      return;
    }
    absl::StatusOr<std::vector<std::byte>> outcome = run(*binary);
    EXPECT_NE(outcome.status().code(), absl::StatusCode::kDeadlineExceeded) << mutation.what << " hangs";
    bool isHarmless = outcome.ok() && *outcome == expected_;
    if (isRefused)
      ++(isHarmless ? tally.refusedButHarmless : tally.refused);
    else if (!isHarmless)
      ++(outcome.ok() ? tally.silent : tally.failed);
    EXPECT_TRUE(isRefused || isHarmless || !outcome.ok()) << mutation.what << " gives a wrong result unnoticed";
  }

private:
  static bool passesCheck(ModuleOp module) {
    PassManager passes(module.getContext());
    passes.addPass(createCheckProgram());
    return succeeded(passes.run(module));
  }

  static std::optional<Binary> build(ModuleOp module) {
    module->removeAttr(kCheckedAttribute);
    module->setAttr(kWatchAttribute, UnitAttr::get(module.getContext()));
    PassManager passes(module.getContext());
    addProgramPasses(passes);
    FailureOr<Image> image = failed(passes.run(module)) ? FailureOr<Image>() : emitImage(module);
    if (failed(image))
      return std::nullopt;
    Binary binary = readManifest(module);
    image->moveInto(binary);
    return binary;
  }

  absl::StatusOr<std::vector<std::byte>> run(const Binary &binary) const {
    Device device = Device::open(createSimulator({.garbage = true}), {.timeout = std::chrono::seconds(60)}).value();
    absl::StatusOr<CallResult> result = device.call(device.load(binary).value(), inputs_);
    if (!result.ok())
      return result.status();
    return result->outputs[0].bytes;
  }

  OwningOpRef<ModuleOp> module_;
  Binary binary_;
  std::vector<Tensor> inputs_;
  std::vector<std::byte> expected_;
};

void plantFaults(size_t mostOfEachKind, bool isThorough) {
  DialectRegistry registry;
  registerTilewright(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.getDiagEngine().registerHandler([](Diagnostic &) {});
  std::map<std::string, Tally> tallies;
  for (const char *model : kModels) {
    Subject subject(context, model);
    std::vector<Mutation> mutations = subject.mutations();
    llvm::shuffle(mutations.begin(), mutations.end(), std::mt19937(2));
    std::map<std::string, size_t> counts;
    for (const Mutation &mutation : mutations)
      if (counts[mutation.kind]++ < mostOfEachKind)
        subject.plant(mutation, isThorough, tallies[mutation.kind]);
  }
  int refused = 0, escaped = 0;
  fmt::print("| Fault | Planted | Harmless | Static check | Simulator or watcher | Nobody |\n");
  for (const auto &[kind, tally] : tallies) {
    fmt::print("| {} | {} | {} ({} refused) | {} | {} | {} |\n", kind, tally.planted,
               tally.planted - tally.refused - tally.failed - tally.silent, tally.refusedButHarmless, tally.refused,
               tally.failed, tally.silent);
    refused += tally.refused;
    escaped += tally.failed + tally.silent;
  }
  EXPECT_GE(100 * refused, 95 * (refused + escaped));
}

TEST(Mutation, FewFaultsGetPastTheStaticCheck) { plantFaults(25, /*isThorough=*/false); }
TEST(Mutation, DISABLED_FewOfThoseThatChangeBehaviourDo) { plantFaults(SIZE_MAX, /*isThorough=*/true); }

} // namespace
} // namespace tilewright::test
