// A tile product on the vector unit.
//
// A vector of the left operand holds eight terms of each of four rows' sums, one in each column of lanes. Rotating it
// brings every term to every column in turn. At each turn it must meet a diagonal of the right operand, the same in all
// four rows of lanes. Those 128 diagonals are made first.
#include "codegen/vector/Emit.h"
#include "codegen/vector/Functions.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

using enum LaneOpcode;
using Values = SmallVector<Lanes, 4>;

constexpr int kFaceRows = 16, kTurns = 8;

Values transpose(SweepBuilder &builder, ArrayRef<Lanes> vectors) { return builder.add(Transpose, vectors, {}, 4); }

/// Where the condition holds, each of four vectors takes the lanes of the one `distance` after it.
Values shiftWhere(const Condition &condition, const Values &vectors, int distance) {
  Values shifted(4);
  for (int index : {0, 1}) {
    Values pair = chooseEach(condition, {vectors[(index + distance) % 4], vectors[(index + 2 + distance) % 4]},
                             {vectors[index], vectors[index + 2]});
    shifted[index] = pair[0];
    shifted[index + 2] = pair[1];
  }
  return shifted;
}

/// In each face, rotates lane column `j` up by `2 j` rows. Row `2 t + p` then holds the diagonal that the left
/// operand's columns of parity `p` meet after `8 - t` turns. Groups of four rows are stored in the order of turns.
Sweep skew(int first) {
  SweepBuilder builder({{4, kFaceRows}, {2, 2}}, std::nullopt);
  Lanes lane = builder.add(Lane, {})[0];
  Values vectors;
  for (int group = 0; group < 4; ++group)
    vectors.push_back(builder.load(first + 4 * group));
  Values rows = transpose(builder, vectors);
  vectors = transpose(builder, shiftWhere(isNegative(lane << 30), rows, 2));
  Lanes sourceRow = addIntegers(lane >> 4, lane);
  vectors = shiftWhere(isNegative(sourceRow << 29), vectors, 1);
  vectors = shiftWhere(isNegative(sourceRow << 28), vectors, 2);
  for (int group = 0; group < 4; ++group)
    builder.store(first + 4 * (3 - group), vectors[group]);
  return builder.finish();
}

/// Gives each row of a vector a whole vector, in the slot `2 p + turn % 2`.
Sweep spread(int source, int target) {
  SweepBuilder builder({{32, 2}}, std::nullopt);
  Lanes vector = builder.load(source);
  for (auto [row, lanes] : llvm::enumerate(transpose(builder, {vector, vector, vector, vector})))
    builder.store(target + static_cast<int>(2 * (row % 2) + 1 - row / 2) * kSlotRows, lanes);
  return builder.finish();
}

struct Addresses {
  int left, diagonals, sum;
};

/// Sums a block of two vectors by two in registers 0 to 3, so that each load or rotation serves two products.
void emitFloatProduct(Emitter &emitter, Addresses at, int rows) {
  constexpr int kLeft = 4, kRight = 6, kTurnsInReplay = 4;
  Instructions turns;
  for (int turn = 0; turn < kTurnsInReplay; ++turn) {
    for (int side : {0, 1}) {
      turns.push_back(rotate(kLeft + side, kLeft + side));
      turns.push_back(load(kRight + side, at.diagonals + turn % 2 * kSlotRows + turn / 2 * 4 + 2 * side,
                           turn == kTurnsInReplay - 1 && side == 1 ? Advance::Step : Advance::Stay));
    }
    for (int sum = 0; sum < 4; ++sum)
      turns.push_back(multiplyAdd(sum, kLeft + sum / 2, kRight + sum % 2, sum));
  }
  emitter.setAdvance(Advance::Step, 2 * kTurnsInReplay);
  emitter.record(turns, /*execute=*/false);
  // A block is eight rows of one face.
  emitter.loop(2 * ((rows + 7) / 8), [&](Value block) {
    Value sums = emitter.sumOf({{block, 0, 1, 16}, {block, 1, 1, 8}, {block, 2, 1, 32}});
    for (int sum = 0; sum < 4; ++sum)
      emitter.issuePlus(load(sum, at.sum + 2 * sum), sums);
    emitter.loop(4, [&](Value terms) {
      Value left = emitter.sumOf({{block, 1, 1, 8}, {block, 2, 1, 32}, {terms, 0, 1, 2}, {terms, 1, 1, 16}});
      emitter.setAdvance(Advance::Jump, emitter.sumOf({{block, 0, 1, 16}, {terms, 0, 1, 128}, {terms, 1, 1, 32}}));
      emitter.issuePlus(load(kLeft, at.left), left);
      emitter.issuePlus(load(kLeft + 1, at.left + 4, Advance::Jump), left);
      for (int turn = 0; turn < kTurns; turn += kTurnsInReplay)
        emitter.replay(turns.size());
      emitter.resetCounter();
    });
    for (int sum = 0; sum < 4; ++sum)
      emitter.issuePlus(store(sum, at.sum + 2 * sum), sums);
  });
}

/// An integer multiplication needs all the registers, so the sums and the rotating terms stay in Dst.
void emitIntegerProduct(Emitter &emitter, Addresses at, int rows) {
  SweepBuilder builder({}, std::nullopt);
  Lanes terms = apply(Rotate, {builder.load(at.left)});
  builder.store(at.left, terms);
  Lanes product = multiplyLow(terms, builder.load(at.diagonals));
  builder.store(at.sum, addIntegers(product, builder.load(at.sum)));
  std::optional<Allocation> step = allocateRegisters(builder.finish());
  assert(step && step->spills == 0 && step->repeat.setup.empty());

  emitter.loop(4 * ((rows + 3) / 4), [&](Value vector) {
    Value sum = emitter.sumOf({{vector, 0, 1, 2}, {vector, 1, 1, 16}, {vector, 2, 2, 4}, {vector, 4, 1, 32}});
    emitter.loop(4, [&](Value terms) {
      Value left = emitter.sumOf({{vector, 2, 2, 4}, {vector, 4, 1, 32}, {terms, 0, 1, 2}, {terms, 1, 1, 16}});
      emitter.loop(kTurns, [&](Value turn) {
        Value diagonal = emitter.sumOf({{vector, 0, 1, 2},
                                        {vector, 1, 1, 16},
                                        {terms, 0, 1, 128},
                                        {terms, 1, 1, 32},
                                        {turn, 0, 1, 64},
                                        {turn, 1, 2, 4}});
        for (Instruction instruction : schedule(step->repeat.body)) {
          if (!instruction.accessesDst())
            emitter.issue(instruction);
          else if (instruction.address == at.diagonals)
            emitter.issuePlus(instruction, diagonal);
          else
            emitter.issuePlus(instruction, instruction.address == at.left ? left : sum);
        }
      });
    });
  });
}

int addressOf(uint32_t slot) { return static_cast<int>(slot) * kSlotRows; }

/// Within 2^22 of this float, its bits count in ones. Narrow products are summed from it, in the right operand's slot.
constexpr float kWholeBase = 0x1.8p23F;

/// Writes `function` of each vector of `slot` back to it.
Sweep update(uint32_t slot, function_ref<Lanes(Lanes)> function) {
  SweepBuilder builder({{32, 2}}, std::nullopt);
  builder.store(addressOf(slot), function(builder.load(addressOf(slot))));
  return builder.finish();
}

} // namespace

SmallVector<Sweep, 2> spreadDiagonals(tensix::ProductOp op) {
  Sweep skewed = skew(addressOf(op.getRight())),
        spreading = spread(addressOf(op.getRight()), addressOf(op.getScratch()));
  if (!op.getNarrow())
    return {skewed, spreading};
  auto asFloat = [](Lanes x) { return addIntegers(x, kWholeBase) - kWholeBase; };
  return {update(op.getLeft(), asFloat), update(op.getRight(), asFloat), skewed, spreading,
          update(op.getRight(), [](Lanes x) { return Operand(kWholeBase).in(x.builder); })};
}

void finishProduct(OpBuilder &builder, tensix::ProductOp op) {
  bool narrow = op.getNarrow();
  tensix::DiagonalProductOp::create(builder, op.getLoc(), narrow ? builder.getF32Type() : op.getElementType(),
                                    op.getLeft(), op.getScratch(), narrow ? op.getRight() : op.getSum(), op.getRows());
  if (narrow)
    update(op.getSum(), [&](Lanes sum) {
      return addIntegers(sum, subtractIntegers(sum.builder->load(addressOf(op.getRight())), kWholeBase));
    }).write(builder, op.getLoc());
}

void emitProduct(Emitter &emitter, tensix::DiagonalProductOp op) {
  Addresses at{addressOf(op.getLeft()), addressOf(op.getDiagonals()), addressOf(op.getSum())};
  if (op.getElementType().isF32())
    emitFloatProduct(emitter, at, static_cast<int>(op.getRows()));
  else
    emitIntegerProduct(emitter, at, static_cast<int>(op.getRows()));
}

} // namespace tilewright::vector
