#include "tools/tt-compile/Leases.h"

#include "passes/mapping/Formats.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/KernelOps.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Each is [name, [address, size, first stage, last stage]].
constexpr StringLiteral kLeasesAttribute = "tt.leases";

/// From the first byte of a kernel's FIFOs to the last.
tilewright::Region fifosOf(Operation *kernel) {
  uint32_t start = UINT32_MAX, end = 0;
  kernel->walk([&](tensix::FifoOp fifo) {
    start = std::min(start, fifo.getAddress());
    end = std::max(end, fifo.getAddress() + fifo.getPages() * fifo.getPageBytes());
  });
  return {"FIFO pages", start, end > start ? end - start : 0};
}

std::optional<tilewright::Region> regionOf(tensix::BufferOp buffer) {
  APInt address;
  if (!buffer || buffer.getSpace() != tensix::Space::L1 || !matchPattern(buffer.getAddress(), m_ConstantInt(&address)))
    return std::nullopt;
  int64_t bytes = llvm::divideCeilSigned(buffer.getTiles(), tt::workersOf(buffer)) *
                  tileBytes(tt::tileFormatOf(buffer.getFormat()));
  return tilewright::Region{buffer.getLabel().str(), static_cast<uint32_t>(address.getZExtValue()),
                            static_cast<uint32_t>(bytes)};
}

} // namespace

void noteLeases(ModuleOp module) {
  SymbolTable symbols(module);
  auto main = symbols.lookup<func::FuncOp>("main");
  if (!main)
    return;
  std::vector<Lease> leases;
  DenseMap<std::pair<Attribute, uint32_t>, size_t> leaseOfBuffer;
  uint32_t stages = 0;
  main.walk([&](func::CallOp call) {
    auto kernel = symbols.lookup<func::FuncOp>(call.getCallee());
    // What the preparation puts in L1 stays there, and what a prefetch does is there for the next stage.
    bool prepares = call->getParentOp() != main;
    uint32_t first = prepares ? 0 : stages, last = prepares ? UINT32_MAX : stages;
    if (tilewright::Region fifos = fifosOf(kernel); fifos.size > 0)
      leases.push_back({fifos, first, last});
    for (Value argument : call.getOperands()) {
      auto buffer = argument.getDefiningOp<tensix::BufferOp>();
      if (std::optional<tilewright::Region> region = regionOf(buffer)) {
        auto [place, isNew] = leaseOfBuffer.try_emplace({buffer.getLabelAttr(), buffer.getNumber()}, leases.size());
        Lease &lease = isNew ? leases.emplace_back(Lease{*region, first}) : leases[place->second];
        lease.lastStage = std::max(lease.lastStage, last);
      }
    }
    stages += !prepares && llvm::none_of(kernel.getOps<tensix::BeginOp>(), [](auto begin) { return begin.getAlone(); });
  });
  Builder builder(module);
  SmallVector<Attribute> described;
  for (const auto &[region, first, last] : leases)
    described.push_back(builder.getArrayAttr(
        {builder.getStringAttr(region.name),
         builder.getDenseI64ArrayAttr({region.address, region.size, first, std::min(last, stages - 1)})}));
  module->setAttr(kLeasesAttribute, builder.getArrayAttr(described));
}

std::vector<Lease> readLeases(ModuleOp module) {
  std::vector<Lease> leases;
  if (auto described = module->getAttrOfType<ArrayAttr>(kLeasesAttribute)) {
    for (auto parts : described.getAsRange<ArrayAttr>()) {
      auto numbers = llvm::to_vector_of<uint32_t>(cast<DenseI64ArrayAttr>(parts[1]).asArrayRef());
      leases.push_back({{cast<StringAttr>(parts[0]).str(), numbers[0], numbers[1]}, numbers[2], numbers[3]});
    }
  }
  return leases;
}

} // namespace tilewright
