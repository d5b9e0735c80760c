#include "passes/lowering/KernelBuilder.h"

#include "tilewright/codegen/Vector.h"
#include "tilewright/sched/Sharing.h"
#include "tilewright/tensix/VectorOps.h"
#include "tilewright/tt/Operators.h"

using namespace mlir;

namespace tilewright::sched {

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

Share shareAt(const Sharding &sharding, Triple tiles, const std::array<Word, 3> &parts) {
  Share share;
  for (unsigned axis : kAxes) {
    int64_t most = sharding.shareOf(tiles)[axis];
    share.first[axis] = parts[axis] * sharding.block[axis];
    bool isFull = sharding.block[axis] == 0 || sharding.parts[axis] * most == tiles[axis];
    share.count[axis] = isFull ? most : min(most, tiles[axis] - share.first[axis]);
  }
  return share;
}

Home homeOf(Value buffer, const std::array<AffineExpr, 3> &tile, Extents extents) {
  auto home = layoutOf(buffer).homes()({tile[kBatches], tile[kRows], tile[kColumns]});
  return {simplify(home[0], extents), simplify(home[1], extents)};
}

std::string indexFault(int64_t bound, Location location) {
  if (std::optional<std::string> own = faultMessageOf(location))
    return *own;
  return "index {} is out of range for a dimension of extent " + std::to_string(bound) + ", in " +
         placeNameOf(location);
}

Word filledAlong(int64_t extent, Word tile) {
  // A lone row or column is repeated through its tile.
  if (extent == 1 || extent % kTileSide == 0)
    return kTileSide;
  return extent < kTileSide ? extent : min(kTileSide, extent - tile * kTileSide);
}

KernelBuilder::KernelBuilder(Operation *work) : chip(chipOf(work)), current_(work), builder_(work->getContext()) {
  kernel_.function = func::FuncOp::create(work->getLoc(), "kernel", builder_.getFunctionType({}, {}));
  kernel_.function->setPrivate();
  builder_.setInsertionPointToStart(kernel_.function->addEntryBlock());
  begin_ = emit<tensix::BeginOp>(1);
}

FailureOr<Kernel> KernelBuilder::finish() {
  if (!problem_.empty())
    return current_->emitError(problem_);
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
      function.walk([&](tensix::ReduceOp reduction) { return giveScratch(reduction); }).wasInterrupted())
    return failure();
  begin_.setDstSections(slots_ <= kDstSlots / 2 ? 2 : 1);
  return std::move(kernel_);
}

Value KernelBuilder::valueOf(Word word) {
  if (word.value_)
    return word.value_;
  Value &constant = constants_[static_cast<int32_t>(word.known_)];
  if (!constant) {
    OpBuilder entry(begin_);
    constant = arith::ConstantIntOp::create(entry, current_->getLoc(), static_cast<int32_t>(word.known_), 32);
  }
  return constant;
}

Word KernelBuilder::parameter(const Parameter &parameter) {
  mlir::Block &entry = kernel_.function->front();
  size_t number = llvm::find(kernel_.parameters, parameter) - kernel_.parameters.begin();
  if (number == kernel_.parameters.size()) {
    kernel_.parameters.push_back(parameter);
    entry.addArgument(builder_.getI32Type(), current_->getLoc());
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

Value KernelBuilder::addFifo(Cargo cargo, tensix::Thread producer, tensix::Thread consumer, int64_t pageBytes) {
  ChannelOp channel = findChannel(current_, cargo);
  if (problem_.empty() && (!channel || channel.getPageBytes() != pageBytes))
    problem_ =
        ("this needs a channel of " + stringifyCargo(cargo) + " with pages of " + Twine(pageBytes) + " bytes").str();
  std::optional<SharedRoute> route = SharedRoute::of(channel);
  return emit<tensix::FifoOp>(builder_.getType<tensix::FifoType>(), fifos_++, producer, consumer,
                              channel ? channel.getAt() : 0, pageBytes, channel ? channel.getPages() : 0,
                              route ? builder_.getI32IntegerAttr(static_cast<int32_t>(route->noc)) : nullptr,
                              route && route->forwards);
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

void KernelBuilder::enter(ComputeOp member, std::optional<std::array<Word, 2>> batchAndRow) {
  begin_.setInFlight(isa<ComputeOp>(current_) ? std::max(begin_.getInFlight(), member.getInFlight())
                                              : member.getInFlight());
  current_ = member;
  fixed_ = batchAndRow;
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
      builder_, current_->getLoc(), builder_.getI32Type(), valueOf(0),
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

Word KernelBuilder::either(Word condition, function_ref<Word()> then, function_ref<Word()> otherwise) {
  if (condition.known())
    return condition.known_ != 0 ? then() : otherwise();
  Type type = builder_.getI32Type();
  auto branch = emit<scf::IfOp>(TypeRange(type), condition, true);
  within(branch.thenBlock(), [&] { emit<scf::YieldOp>(then()); });
  within(branch.elseBlock(), [&] { emit<scf::YieldOp>(otherwise()); });
  return {*this, branch.getResult(0)};
}

void KernelBuilder::withParts(const Sharding &sharding, function_ref<void(const std::array<Word, 3> &)> body) {
  Word rest, takesPart = 1;
  std::array<Word, 3> parts = sharding.partsOf(worker(), rest);
  for (unsigned axis : kAxes) {
    takesPart = takesPart & (parts[axis] < sharding.parts[axis]);
    if (sharding.replicates(axis))
      isFirstCopy = isFirstCopy & (parts[axis] == 0);
  }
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
  if (range.highest + raised * divisor > UINT32_MAX)
    problem_ = "the model is too large for the device: an index here needs more than 32 bits";
  left = left + raised * divisor;
  return expression.getKind() == AffineExprKind::Mod ? left % divisor : left / divisor - raised;
}

} // namespace tilewright::sched
