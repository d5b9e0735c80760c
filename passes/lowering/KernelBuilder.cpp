#include "passes/lowering/KernelBuilder.h"

#include "passes/lowering/Ranges.h"
#include "passes/mapping/Blocking.h"
#include "tilewright/codegen/Vector.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {

template <typename Op, typename... Attributes>
Word Word::apply(Word left, Word right, Attributes... attributes) {
  KernelBuilder &kernel = left.kernel_ ? *left.kernel_ : *right.kernel_;
  return {kernel, kernel.emit<Op>(attributes..., left, right)};
}

Word operator+(Word left, Word right) {
  if (left.known() && right.known())
    return left.known_ + right.known_;
  return left.known() == 0 ? right : right.known() == 0 ? left : Word::apply<arith::AddIOp>(left, right);
}

Word operator-(Word left, Word right) {
  if (left.value_ && left.value_ == right.value_)
    return 0;
  return right.known() ? left + -right.known_ : Word::apply<arith::SubIOp>(left, right);
}

Word operator*(Word left, Word right) {
  if ((left.known() && right.known()) || left.known() == 0 || right.known() == 0)
    return left.known_ * right.known_;
  return left.known() == 1 ? right : right.known() == 1 ? left : Word::apply<arith::MulIOp>(left, right);
}

Word operator/(Word left, int64_t right) {
  return left.known() ? left.known_ / right : right == 1 ? left : Word::apply<arith::DivUIOp>(left, right);
}

Word operator%(Word left, int64_t right) {
  return left.known() || right == 1 ? left.known_ % right : Word::apply<arith::RemUIOp>(left, right);
}

Word min(Word left, Word right) {
  return left.known() && right.known() ? std::min(left.known_, right.known_) : Word::apply<arith::MinSIOp>(left, right);
}

Word operator<(Word left, Word right) {
  if (left.known() && right.known())
    return static_cast<int64_t>(left.known_ < right.known_);
  return Word::apply<arith::CmpIOp>(left, right, arith::CmpIPredicate::slt);
}

Word operator==(Word left, Word right) {
  if (left.known() && right.known())
    return static_cast<int64_t>(left.known_ == right.known_);
  return Word::apply<arith::CmpIOp>(left, right, arith::CmpIPredicate::eq);
}

Word operator&(Word left, Word right) {
  if (left.known() || right.known())
    return left.known() == 0 || right.known() == 1 ? left : right;
  return Word::apply<arith::AndIOp>(left, right);
}

Words delinearize(Word position, ArrayRef<int64_t> shape) {
  Words index(shape.size());
  size_t outermost = llvm::find_if(shape, [](int64_t extent) { return extent > 1; }) - shape.begin();
  for (size_t dimension = shape.size(); dimension-- > outermost;) {
    index[dimension] = dimension == outermost ? position : position % shape[dimension];
    position = dimension == outermost ? 0 : position / shape[dimension];
  }
  return index;
}

Share shareAt(const Deal &deal, Triple tiles, const std::array<Word, 3> &parts) {
  Share share;
  for (unsigned axis : kAxes) {
    int64_t most = deal.shareOf(tiles)[axis];
    share.first[axis] = parts[axis] * deal.each[axis];
    bool isFull = deal.each[axis] == 0 || deal.parts[axis] * most == tiles[axis];
    share.count[axis] = isFull ? most : min(most, tiles[axis] - share.first[axis]);
  }
  return share;
}

std::string indexFault(int64_t bound, Location location) {
  return "index {} is out of range for a dimension of extent " + std::to_string(bound) + ", in " +
         placeNameOf(location);
}

Word filledAlong(int64_t extent, Word tile) {
  // A lone row or column is repeated through its tile.
  if (extent == 1 || extent % kTileSide == 0)
    return kTileSide;
  return extent < kTileSide ? extent : min(kTileSide, extent - tile * kTileSide);
}

KernelBuilder::KernelBuilder(Operation *stage) : stage_(stage), builder_(stage->getContext()) {
  kernel_.function = func::FuncOp::create(stage->getLoc(), "kernel", builder_.getFunctionType({}, {}));
  kernel_.function->setPrivate();
  builder_.setInsertionPointToStart(kernel_.function->addEntryBlock());
  begin_ = emit<tensix::BeginOp>(1);
}

FailureOr<Kernel> KernelBuilder::finish() {
  if (overflows_)
    return stage_->emitError("the model is too large for the device: an index here needs more than 32 bits");
  emit<tensix::EndOp>();
  emit<func::ReturnOp>();
  func::FuncOp function = *kernel_.function;
  function.setFunctionType(builder_.getFunctionType(function.front().getArgumentTypes(), {}));
  auto giveScratch = [&](auto op) {
    FailureOr<VectorCost> cost = measureVectorOp(op);
    if (succeeded(cost) && cost->spills > 0) {
      op.setScratch(kValueSlots);
      useSlots(kDstSlots);
    }
    return succeeded(cost) ? WalkResult::advance() : WalkResult::interrupt();
  };
  if (function.walk([&](tensix::MapOp map) { return giveScratch(map); }).wasInterrupted() ||
      function.walk([&](tensix::FoldOp fold) { return giveScratch(fold); }).wasInterrupted())
    return failure();
  function.walk([&](tensix::ProductOp product) { product.setNarrow(hasNarrowFactors(generic())); });
  begin_.setDstSections(slots_ <= kDstSlots / 2 ? 2 : 1);
  return std::move(kernel_);
}

void KernelBuilder::setReaders(int64_t readers) {
  constexpr int64_t kChipReads = 216, kWidestWindow = 12;
  begin_.setWindow(std::min(llvm::divideCeilSigned(kChipReads, readers), kWidestWindow));
}

Value KernelBuilder::valueOf(Word word) {
  if (word.value_)
    return word.value_;
  Value &constant = constants_[static_cast<int32_t>(word.known_)];
  if (!constant) {
    OpBuilder entry(begin_);
    constant = arith::ConstantIntOp::create(entry, stage_->getLoc(), static_cast<int32_t>(word.known_), 32);
  }
  return constant;
}

Word KernelBuilder::parameter(const Parameter &parameter) {
  mlir::Block &entry = kernel_.function->front();
  size_t number = llvm::find(kernel_.parameters, parameter) - kernel_.parameters.begin();
  if (number == kernel_.parameters.size()) {
    kernel_.parameters.push_back(parameter);
    entry.addArgument(builder_.getI32Type(), stage_->getLoc());
  }
  return {*this, entry.getArgument(number)};
}

Word KernelBuilder::rotated(Word turn, Word start, Word count) {
  if (start.known() == 0 || count.known() == 1)
    return turn;
  if (std::optional<int64_t> known = count.known())
    return (turn + start) % *known;
  Word place = turn + word<arith::RemUIOp>(start, count);
  return choose(place < count, [&] { return place; }, place - count);
}

Value KernelBuilder::addFifo(tensix::Thread producer, tensix::Thread consumer, int64_t pageBytes, int64_t budget,
                             std::optional<uint32_t> sharedOn) {
  int64_t stride = pageBytes + (sharedOn ? kSealBytes : 0);
  int64_t pages = std::clamp<int64_t>(budget / stride, 1, kMostPages), address = nextFifoAddress_;
  nextFifoAddress_ += pages * stride;
  return emit<tensix::FifoOp>(builder_.getType<tensix::FifoType>(), fifos_++, producer, consumer, address, pageBytes,
                              pages, sharedOn ? builder_.getI32IntegerAttr(*sharedOn) : nullptr);
}

void KernelBuilder::within(mlir::Block *block, Block body) {
  OpBuilder::InsertionGuard restore(builder_);
  builder_.setInsertionPointToStart(block);
  body();
}

void KernelBuilder::loop(Word from, Word to, int64_t step, function_ref<void(Word)> body) {
  if (from.known() && to.known() && from.known_ + step >= to.known_)
    return when(from < to, [&] { body(from); });
  auto loop = emit<scf::ForOp>(from, to, Word(step));
  within(loop.getBody(), [&] { body({*this, loop.getInductionVar()}); });
}

void KernelBuilder::enterLink(Operation *link, Word batch, Word row) {
  stage_ = link;
  fixed_ = {batch, row};
}

void KernelBuilder::loopAlong(unsigned axis, Word count, function_ref<void(Word)> body) {
  if (!fixed_ || axis == kColumns)
    return loop(count, body);
  Word index = (*fixed_)[axis];
  when(count.known() ? 1 : index < count, [&] { body(index); });
}

void KernelBuilder::stride(Word to, function_ref<Word(Word)> body) {
  if (to.known() == 1) {
    body(0);
    return;
  }
  // The body comes first, since `to` is positive.
  scf::WhileOp::create(
      builder_, stage_->getLoc(), builder_.getI32Type(), valueOf(0),
      [&](OpBuilder &before, Location, ValueRange carried) {
        within(before.getBlock(), [&] {
          Word position(*this, carried[0]);
          Word next = position + body(position);
          emit<scf::ConditionOp>(next < to, next);
        });
      },
      [](OpBuilder &after, Location location, ValueRange carried) { scf::YieldOp::create(after, location, carried); });
}

void KernelBuilder::when(Word condition, Block then, Block otherwise) {
  if (condition.known()) {
    if (Block taken = condition.known_ != 0 ? then : otherwise)
      taken();
    return;
  }
  auto branch = emit<scf::IfOp>(condition, static_cast<bool>(otherwise));
  within(branch.thenBlock(), then);
  if (otherwise)
    within(branch.elseBlock(), otherwise);
}

Word KernelBuilder::choose(Word condition, function_ref<Word()> then, Word otherwise) {
  if (condition.known())
    return condition.known_ != 0 ? then() : otherwise;
  Type type = builder_.getI32Type();
  auto branch = emit<scf::IfOp>(TypeRange(type), condition, true);
  within(branch.thenBlock(), [&] { emit<scf::YieldOp>(then()); });
  within(branch.elseBlock(), [&] { emit<scf::YieldOp>(otherwise); });
  return {*this, branch.getResult(0)};
}

void KernelBuilder::withParts(const Deal &deal, function_ref<void(const std::array<Word, 3> &)> body) {
  std::array order = kAxes;
  llvm::sort(order, [&](unsigned a, unsigned b) { return deal.steps[a] > deal.steps[b]; });
  std::array<Word, 3> parts;
  Word rest = worker(), takesPart = 1;
  for (unsigned axis : order) {
    if (deal.parts[axis] == 1)
      continue;
    parts[axis] = rest / deal.steps[axis];
    rest = rest % deal.steps[axis];
    takesPart = takesPart & (parts[axis] < deal.parts[axis]);
  }
  for (unsigned axis : kAxes)
    if (deal.each[axis] == 0)
      isFirstCopy = isFirstCopy & (parts[axis] == 0);
  when(takesPart & (rest == 0), [&] { body(parts); });
}

Word KernelBuilder::evaluate(AffineExpr expression, Extents extents, ArrayRef<Word> dimensions,
                             ArrayRef<Word> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return dimensions[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Word left = evaluate(binary.getLHS(), extents, dimensions, symbols);
  Word right = evaluate(binary.getRHS(), extents, dimensions, symbols);
  if (expression.getKind() == AffineExprKind::Add)
    return left + right;
  if (expression.getKind() == AffineExprKind::Mul)
    return left * right;

  // Raising the dividend above zero allows unsigned division, which rounds down.
  assert(expression.getKind() != AffineExprKind::CeilDiv && "simplified expressions round down");
  Range range = rangeOf(binary.getLHS(), extents);
  int64_t divisor = right.known_, raised = llvm::divideCeilSigned(std::max<int64_t>(-range.lowest, 0), divisor);
  overflows_ |= range.highest + raised * divisor > UINT32_MAX;
  left = left + raised * divisor;
  return expression.getKind() == AffineExprKind::Mod ? left % divisor : left / divisor - raised;
}

} // namespace tilewright::tt
