#include "passes/control/Copies.h"

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::control {

func::FuncOp buildCopyKernel(OpBuilder &outside, Location location, StringRef name,
                             ArrayRef<tensix::BufferOp> tensors) {
  using namespace tensix;
  constexpr uint32_t kPages = 2;
  Type word = outside.getI32Type();
  auto kernel = func::FuncOp::create(outside, location, name,
                                     outside.getFunctionType(SmallVector<Type>(2 * tensors.size(), word), {}));
  kernel.setPrivate();
  const Chip &chip = tt::chipOf(kernel);
  auto builder = OpBuilder::atBlockEnd(kernel.addEntryBlock());
  auto constant = [&](int64_t value) -> Value { return arith::ConstantIntOp::create(builder, location, value, 32); };

  BeginOp::create(builder, location, 1);
  Value fifo = FifoOp::create(builder, location, builder.getType<FifoType>(), 0, Thread::Reader, Thread::Writer,
                              chip.dataStart, tt::tileBytesOf(tt::Format::F32), kPages, nullptr);
  Value worker = WorkerOp::create(builder, location, word), workers = constant(chip.workers()), zero = constant(0);
  int64_t earlier = 0;
  for (size_t number = 0; number < tensors.size(); ++number) {
    BufferOp tensor = tensors[number];
    Value bytes = constant(tt::tileBytesOf(tensor.getFormat()));
    // Each tensor starts at the worker after the one that ends the last, so that small ones go side by side.
    Value shifted =
        arith::AddIOp::create(builder, location, worker, constant(chip.workers() - earlier % chip.workers()));
    Value first = arith::RemUIOp::create(builder, location, shifted, workers);
    auto loop = scf::ForOp::create(builder, location, first, constant(tensor.getTiles()), workers);
    auto body = OpBuilder::atBlockBegin(loop.getBody());
    ReadOp::create(body, location, ReserveOp::create(body, location, word, fifo), Space::Dram, tensor.getFormat(),
                   kernel.getArgument(2 * number), loop.getInductionVar(), zero, bytes);
    PushOp::create(body, location, fifo);
    WriteOp::create(body, location, FrontOp::create(body, location, word, fifo, Value()), Space::Dram,
                    tensor.getFormat(), kernel.getArgument(2 * number + 1), loop.getInductionVar(), zero, bytes);
    PopOp::create(body, location, fifo);
    earlier += tensor.getTiles();
  }
  EndOp::create(builder, location);
  func::ReturnOp::create(builder, location);
  return kernel;
}

} // namespace tilewright::control
