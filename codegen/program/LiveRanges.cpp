// When each range of L1 is in use, which the report draws.

#include "codegen/check/Uses.h"
#include "codegen/program/Emit.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Target.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_NOTELIVERANGES
#include "tilewright/codegen/Program.h.inc"

namespace {

/// From the first byte of a kernel's FIFOs to the last.
MemoryRange fifosOf(Operation *kernel) {
  uint32_t start = UINT32_MAX, end = 0;
  kernel->walk([&](tensix::FifoOp fifo) {
    start = std::min(start, fifo.getAddress());
    end = std::max(end, fifo.getAddress() + fifo.getPages() * fifo.getPageBytes());
  });
  return {"FIFO pages", start, end > start ? end - start : 0};
}

std::optional<MemoryRange> memoryOf(tensix::BufferOp buffer) {
  APInt address;
  if (!buffer || buffer.getSpace() != tensix::Space::L1 || !matchPattern(buffer.getAddress(), m_ConstantInt(&address)))
    return std::nullopt;
  int64_t bytes =
      llvm::divideCeilSigned(buffer.getTiles(), tt::workersOf(buffer)) * check::tileBytesOf(buffer.getFormat());
  return MemoryRange{buffer.getLabel().str(), static_cast<uint32_t>(address.getZExtValue()),
                     static_cast<uint32_t>(bytes)};
}

void noteLiveRanges(ModuleOp module) {
  SymbolTable symbols(module);
  auto main = symbols.lookup<func::FuncOp>("main");
  if (!main)
    return;
  std::vector<LiveRange> liveRanges;
  DenseMap<std::pair<Attribute, uint32_t>, size_t> rangeOfBuffer;
  uint32_t regions = 0;
  main.walk([&](func::CallOp call) {
    auto kernel = symbols.lookup<func::FuncOp>(call.getCallee());
    // What the preparation puts in L1 stays there, and what a prefetch does is there for the next region.
    bool prepares = call->getParentOp() != main && !call->getBlock()->getOps<tensix::EndPreparationOp>().empty();
    uint32_t first = prepares ? 0 : regions, last = prepares ? UINT32_MAX : regions;
    if (MemoryRange fifos = fifosOf(kernel); fifos.size > 0)
      liveRanges.push_back({fifos, first, last});
    for (Value argument : call.getOperands()) {
      auto buffer = argument.getDefiningOp<tensix::BufferOp>();
      if (std::optional<MemoryRange> memory = memoryOf(buffer)) {
        auto [place, isNew] = rangeOfBuffer.try_emplace({buffer.getLabelAttr(), buffer.getNumber()}, liveRanges.size());
        LiveRange &range = isNew ? liveRanges.emplace_back(LiveRange{*memory, first}) : liveRanges[place->second];
        range.lastRegion = std::max(range.lastRegion, last);
      }
    }
    regions +=
        !prepares && llvm::none_of(kernel.getOps<tensix::BeginOp>(), [](auto begin) { return begin.getAlone(); });
  });
  Builder builder(module);
  SmallVector<Attribute> described;
  for (const auto &[memory, first, last] : liveRanges)
    described.push_back(builder.getArrayAttr(
        {builder.getStringAttr(memory.name),
         builder.getDenseI64ArrayAttr({memory.address, memory.size, first, std::min(last, regions - 1)})}));
  module->setAttr(tensix::kLiveRangesAttribute, builder.getArrayAttr(described));
}

struct NoteLiveRanges : impl::NoteLiveRangesBase<NoteLiveRanges> {
  void runOnOperation() override { noteLiveRanges(getOperation()); }
};

} // namespace

std::vector<LiveRange> readLiveRanges(ModuleOp module) {
  std::vector<LiveRange> liveRanges;
  if (auto described = module->getAttrOfType<ArrayAttr>(tensix::kLiveRangesAttribute)) {
    for (auto parts : described.getAsRange<ArrayAttr>()) {
      auto numbers = llvm::to_vector_of<uint32_t>(cast<DenseI64ArrayAttr>(parts[1]).asArrayRef());
      liveRanges.push_back({{cast<StringAttr>(parts[0]).str(), numbers[0], numbers[1]}, numbers[2], numbers[3]});
    }
  }
  return liveRanges;
}

} // namespace tilewright
