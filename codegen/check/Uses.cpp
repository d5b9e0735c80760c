#include "codegen/check/Uses.h"

#include "codegen/device/Operands.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::check {
namespace {

using namespace tensix;

/// Of the unpackers and packers.
constexpr uint32_t kTileAlignment = 16;

uint32_t slotsFrom(uint32_t first, uint32_t count = 1) { return ((1U << count) - 1) << first; }
uint32_t scratchOf(std::optional<uint32_t> first) { return first ? slotsFrom(*first, 2) : 0; }

uint32_t maskOf(ArrayRef<int32_t> slots) {
  uint32_t mask = 0;
  for (int32_t slot : slots)
    mask |= slotsFrom(slot);
  return mask;
}

LocalUse tilesAt(OpOperand &address, tt::Format format, uint32_t tiles, Thread thread) {
  return {&address, nullptr, tiles * tileBytesOf(format), thread, thread == Thread::Pack, kTileAlignment};
}

template <typename Op>
Uses usesOfTransfer(Op op, Thread thread) {
  bool reads = thread == Thread::Reader;
  return {{{&op.getLocalMutable(), op.getBytes(), 1, thread, reads}},
          RemoteUse{op.getSpace(), op.getFormat(), op.getBase(), op.getTile(), op.getOffset(), op.getBytes(), !reads}};
}

LocalUse windowAt(OpOperand &address, ArrayRef<int32_t> window, const WindowSweeps &sweeps = {}) {
  auto bytes = static_cast<uint32_t>(
      std::min<int64_t>(bytesUnder(fieldsOf<Window>(window), sweeps), tt::chipOf(address.getOwner()).l1Bytes));
  return {&address, nullptr, bytes, Thread::Unpack, false, kTileAlignment};
}

LocalUse unpacked(OpOperand &address, uint32_t tiles = 1, tt::Format format = tt::Format::BF16) {
  return tilesAt(address, format, tiles, Thread::Unpack);
}

Uses addingTo(uint32_t sums, std::initializer_list<LocalUse> operands) {
  return {operands, std::nullopt, SlotUse{sums, sums}};
}

template <typename Op>
Uses usesOfProducts(Op op, const LocalUse &left) {
  LocalUse right =
      unpacked(op.getRightMutable(), op.getDepth() * (op.getWidth() + op.getGap()) - op.getGap(), op.getRightFormat());
  right.overshoots = true;
  return addingTo(slotsFrom(op.getSlot(), op.getWidth()), {left, right});
}

} // namespace

uint32_t tileBytesOf(tt::Format format) { return device::tileBytes(static_cast<device::Format>(format)); }
uint32_t elementBytesOf(tt::Format format) { return device::elementBytes(static_cast<device::Format>(format)); }

uint32_t RemoteUse::congruence(const Chip &chip) const {
  return space == Space::Dram && !writes ? chip.channelAlignment : chip.l1Alignment;
}

Uses usesOf(Operation *op) {
  constexpr uint32_t kWord = 4, kProductScratch = 4;
  return TypeSwitch<Operation *, Uses>(op)
      .Case([](ReadOp read) { return usesOfTransfer(read, Thread::Reader); })
      .Case([](WriteOp write) { return usesOfTransfer(write, Thread::Writer); })
      .Case([](FetchOp fetch) {
        return Uses{.remote = RemoteUse{fetch.getSpace(), fetch.getFormat(), fetch.getBase(), fetch.getTile(),
                                        fetch.getElement()}};
      })
      .Case(
          [&](PeekOp peek) { return Uses{{{&peek.getLocalMutable(), nullptr, kWord, Thread::Writer, false, kWord}}}; })
      .Case([&](FillOp fill) {
        return Uses{{{&fill.getLocalMutable(), fill.getWords(), kWord, Thread::Reader, true, kWord}}};
      })
      .Case([](ClearPaddingOp clear) {
        return Uses{{{&clear.getLocalMutable(), nullptr, tileBytesOf(clear.getFormat()), Thread::Reader, true,
                      kTileAlignment}}};
      })
      .Case([](LoadOp load) {
        return Uses{.local = {tilesAt(load.getLocalMutable(), load.getFormat(), 1, Thread::Unpack)},
                    .slots = SlotUse{.writes = slotsFrom(load.getSlot())}};
      })
      .Case([](AddOp add) { return addingTo(slotsFrom(add.getSlot()), {unpacked(add.getLocalMutable())}); })
      .Case([](AddSumOp add) {
        return addingTo(slotsFrom(add.getSlot()), {unpacked(add.getLocalMutable()), unpacked(add.getRowMutable())});
      })
      .Case([](MaximaOp op) { return addingTo(slotsFrom(op.getSlot()), {unpacked(op.getLocalMutable())}); })
      .Case([](SpreadOp op) { return addingTo(slotsFrom(op.getSlot()), {}); })
      .Case([](SquaresOp op) {
        LocalUse tiles = unpacked(op.getLocalMutable(), op.getDepth() * (1 + op.getGap()) - op.getGap());
        tiles.overshoots = op.getGap() != 0;
        return addingTo(slotsFrom(op.getSlot()) | slotsFrom(op.getLastSlot()), {tiles});
      })
      .Case([](WindowSquaresOp op) {
        return addingTo(slotsFrom(op.getSlot()) | slotsFrom(op.getLastSlot()),
                        {windowAt(op.getLeftMutable(), op.getWindow(), fieldsOf<WindowSweeps>(op.getSweeps()))});
      })
      .Case([](OffsetOp op) {
        return addingTo(
            slotsFrom(op.getSlot(), op.getWidth()),
            {unpacked(op.getLeftMutable()), unpacked(op.getRightMutable(), op.getWidth(), op.getRightFormat())});
      })
      .Case([](PrefetchOp block) {
        return Uses{{{&block.getLocalMutable(), block.getRows(), block.getLocalPitch() * tileBytesOf(block.getFormat()),
                      Thread::Reader, true, static_cast<uint32_t>(tt::chipOf(block).channelAlignment)}}};
      })
      .Case([](PackOp pack) {
        return Uses{.local = {tilesAt(pack.getLocalMutable(), pack.getFormat(), 1, Thread::Pack)},
                    .slots = SlotUse{slotsFrom(pack.getSlot())}};
      })
      .Case([](MatmulOp op) { return usesOfProducts(op, unpacked(op.getLeftMutable(), op.getDepth())); })
      .Case([](WindowMatmulOp op) {
        return usesOfProducts(op,
                              windowAt(op.getLeftMutable(), op.getWindow(), fieldsOf<WindowSweeps>(op.getSweeps())));
      })
      .Case([](WindowLoadOp load) {
        return Uses{.local = {windowAt(load.getLocalMutable(), load.getWindow())},
                    .slots = SlotUse{.writes = slotsFrom(load.getSlot())}};
      })
      .Case(
          [](ClearOp clear) { return Uses{.slots = SlotUse{.writes = slotsFrom(clear.getSlot(), clear.getWidth())}}; })
      .Case([](MapOp map) {
        return Uses{.slots = SlotUse{maskOf(map.getInputs()), maskOf(map.getOutputs()), scratchOf(map.getScratch())}};
      })
      .Case([](ReduceOp reduction) {
        return Uses{.slots = SlotUse{maskOf(reduction.getSources()), maskOf(reduction.getSlots()),
                                     scratchOf(reduction.getScratch())}};
      })
      .Case([](NormOp norm) {
        return Uses{.slots = SlotUse{maskOf(norm.getSlots()), slotsFrom(norm.getSlots().front())}};
      })
      .Case([](TopKOp topK) {
        uint32_t best = slotsFrom(topK.getBest()), others = slotsFrom(topK.getOthers());
        return Uses{.slots = topK.getKeepsRest() ? SlotUse{best | others, best | others}
                                                 : SlotUse{best | others, best, others}};
      })
      .Case([&](ProductOp product) {
        uint32_t operands = slotsFrom(product.getLeft()) | slotsFrom(product.getRight());
        uint32_t sum = slotsFrom(product.getSum());
        return Uses{.slots = SlotUse{operands | sum, sum, operands | slotsFrom(product.getScratch(), kProductScratch)}};
      })
      .Default(Uses{});
}

} // namespace tilewright::check
