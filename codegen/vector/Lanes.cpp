#include "codegen/vector/Lanes.h"

#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace tilewright::vector {
using enum LaneOpcode;

const Node &Lanes::definition() const { return builder->definition(id); }

std::optional<uint32_t> Lanes::knownBits() const {
  return definition().opcode == Constant ? std::optional<uint32_t>(definition().immediates[0]) : std::nullopt;
}

std::optional<float> Lanes::knownFloat() const {
  return knownBits() ? std::optional(llvm::bit_cast<float>(*knownBits())) : std::nullopt;
}

int Lanes::width() const { return builder->width(id); }

int SweepBuilder::widthOf(const Node &node) const {
  auto input = [&](size_t index) { return widths_[node.inputs[index]]; };
  auto immediate = [&] { return llvm::bit_width(static_cast<uint32_t>(node.immediates[0])); };
  switch (node.opcode) {
  case Constant:
    return immediate();
  case Row:
  case Column:
  case Lane:
  case LeadingZeros:
    return 6;
  case BiasedExponent:
  case ToByte:
    return 8;
  case Mantissa:
  case Significand:
    return 24;
  case And:
    return std::min(input(0), input(1));
  case Or:
  case Xor:
  case Sort:
    return std::max(input(0), input(1));
  case Add:
    return std::max(input(0), input(1)) + 1;
  case AddImmediate:
    return std::max(input(0), immediate()) + 1;
  case ShiftImmediate:
    return input(0) + node.immediates[0];
  default:
    return 32;
  }
}

Lanes Operand::in(SweepBuilder *builder) const { return lanes_.builder ? lanes_ : builder->constant(bits_); }

SmallVector<Lanes, 4> SweepBuilder::add(LaneOpcode opcode, ArrayRef<Lanes> inputs, ArrayRef<int32_t> immediates,
                                        size_t outputs) {
  Node node{opcode, SmallVector<int32_t, 3>(immediates)};
  for (Lanes input : inputs)
    node.inputs.push_back(input.id);
  size_t index = sweep_.nodes.size();
  if (opcode != Load && opcode != Store && opcode != Broadcast) {
    std::vector<int32_t> key{static_cast<int32_t>(opcode), static_cast<int32_t>(outputs)};
    llvm::append_range(key, node.immediates);
    llvm::append_range(key, node.inputs);
    index = shared_.try_emplace(std::move(key), index).first->second;
  }
  if (index == sweep_.nodes.size()) {
    while (node.outputs.size() < outputs) {
      node.outputs.push_back(sweep_.values++);
      definitions_.push_back(index);
      widths_.push_back(std::clamp(widthOf(node), 0, 32));
    }
    sweep_.nodes.push_back(std::move(node));
  }
  return llvm::map_to_vector<4>(sweep_.nodes[index].outputs, [&](int id) { return Lanes{this, id}; });
}

Lanes SweepBuilder::broadcast(Value scalar) {
  Lanes &lanes = broadcasts_[scalar];
  if (!lanes.builder) {
    lanes = add(Broadcast, {})[0];
    sweep_.nodes.back().scalar = scalar;
  }
  return lanes;
}

Sweep SweepBuilder::finish() {
  llvm::BitVector needed(sweep_.values);
  auto isDead = [&](const Node &node) {
    return node.opcode != Store && llvm::none_of(node.outputs, [&](int output) { return needed.test(output); });
  };
  for (const Node &node : llvm::reverse(sweep_.nodes))
    if (!isDead(node))
      for (int input : node.inputs)
        needed.set(input);
  llvm::erase_if(sweep_.nodes, isDead);
  return std::move(sweep_);
}

namespace {

SmallVector<Lanes, 4> materialize(std::initializer_list<Operand> operands) {
  SweepBuilder *builder = llvm::find_if(operands, [](const Operand &operand) { return operand.builder(); })->builder();
  return llvm::map_to_vector<4>(operands, [&](const Operand &operand) { return operand.in(builder); });
}

/// A commutative integer instruction, folded where its operands allow.
Lanes combine(LaneOpcode opcode, Lanes a, Lanes b, uint32_t identity, function_ref<uint32_t(uint32_t, uint32_t)> fold) {
  if (a.knownBits())
    std::swap(a, b);
  if (a.knownBits())
    return a.builder->constant(fold(*a.knownBits(), *b.knownBits()));
  if (b.knownBits() == identity || (opcode == And && llvm::countr_one(b.knownBits().value_or(0)) >= a.width()))
    return a;
  if (opcode == Add && b.knownBits() && llvm::isInt<12>(static_cast<int32_t>(*b.knownBits())))
    return apply(AddImmediate, {a}, static_cast<int32_t>(*b.knownBits()));
  return apply(opcode, {a, b});
}

Lanes shift(Lanes x, Lanes count) {
  if (!count.knownBits())
    return apply(Shift, {x, count});
  int32_t places = static_cast<int32_t>(*count.knownBits()) % 32;
  if (auto bits = x.knownBits())
    return x.builder->constant(places < 0 ? *bits >> -places : *bits << places);
  if (x.width() + places <= 0)
    return x.builder->constant(0);
  return places == 0 ? x : apply(ShiftImmediate, {x}, places);
}

Condition::Term opposite(Condition::Term term) {
  return {term.value, static_cast<Test>(static_cast<int>(term.test) ^ 4)};
}

bool testsSign(Condition::Term term) { return term.test == Test::Negative || term.test == Test::NonNegative; }

/// One test that holds where both do.
Condition::Term merge(Condition::Term a, Condition::Term b) {
  if (a.test == b.test && a.test != Test::NonZero)
    return {a.test == Test::Negative ? a.value & b.value : a.value | b.value, a.test};
  if (testsSign(a) && testsSign(b))
    return {a.test == Test::Negative ? a.value & ~b.value : ~a.value & b.value, Test::Negative};
  int failing = b.test == Test::Zero || b.test == Test::NonNegative ? -1 : 0;
  return {choose({{a}}, b.value, failing), b.test};
}

Condition::Term collapse(const Condition &condition) {
  Condition::Term all = condition.terms.front();
  for (Condition::Term term : llvm::drop_begin(condition.terms))
    all = merge(all, term);
  return condition.negated ? opposite(all) : all;
}

} // namespace

Lanes apply(LaneOpcode opcode, std::initializer_list<Operand> inputs, ArrayRef<int32_t> immediates) {
  SmallVector<Lanes, 4> values = materialize(inputs);
  return values[0].builder->add(opcode, values, immediates)[0];
}

Lanes mad(Operand a, Operand b, Operand c) {
  SmallVector<Lanes, 4> inputs = materialize({a, b, c});
  if (inputs[0].knownBits())
    std::swap(inputs[0], inputs[1]);
  if (inputs[1].knownBits() && inputs[0].definition().opcode == Negate)
    return mad(-inputs[0], -inputs[1], inputs[2]);
  return inputs[0].builder->add(Mad, inputs)[0];
}

Lanes operator+(Lanes a, Operand b) { return a.knownBits() ? mad(b, 1.0F, a) : mad(a, 1.0F, b); }

Lanes operator-(Operand a, Operand b) {
  SmallVector<Lanes, 4> inputs = materialize({a, b});
  return inputs[1].knownBits() ? inputs[0] + -inputs[1] : mad(b, -1.0F, a);
}

Lanes operator*(Lanes a, Operand b) { return mad(a, b, 0.0F); }

Lanes operator-(Lanes x) {
  if (x.definition().opcode == Negate)
    return x.input(0);
  return x.knownBits() ? x ^ kSignBit : apply(Negate, {x});
}

Lanes magnitude(Lanes x) { return x.knownBits() ? x & ~kSignBit : apply(SetSign, {x}, 0); }

Lanes withSign(Operand x, Lanes from) { return apply(CopySign, {from, x}); }

Lanes flushed(Lanes x) {
  if (auto bits = x.knownBits())
    return *bits & kInfinityBits ? x : x.builder->constant(0);
  return x.definition().opcode == Mad ? x : x + 0.0F;
}

Lanes polynomial(Lanes x, ArrayRef<float> coefficients) {
  Lanes sum = Operand(coefficients.front()).in(x.builder);
  for (float coefficient : coefficients.drop_front())
    sum = mad(sum, x, coefficient);
  return sum;
}

// A constant goes on the side whose result is not wanted, so that it can stay in a read-only register.
Lanes lesser(Lanes a, Operand b) { return a.builder->add(Sort, materialize({a, b}), {}, 2)[0]; }
Lanes greater(Lanes a, Operand b) { return a.builder->add(Sort, materialize({b, a}), {}, 2)[1]; }

Lanes addIntegers(Lanes a, Operand b) {
  // The offset of a position goes last, so that the copies of a body share the rest.
  if (a.definition().opcode == AddImmediate && llvm::is_contained({Row, Column}, a.input(0).definition().opcode)) {
    int32_t offset = a.definition().immediates[0];
    Lanes other = b.in(a.builder);
    return other.knownBits() ? addIntegers(a.input(0), *other.knownBits() + offset)
                             : addIntegers(addIntegers(a.input(0), other), offset);
  }
  return combine(Add, a, b.in(a.builder), 0, std::plus<>());
}

Lanes subtractIntegers(Operand a, Operand b) {
  SmallVector<Lanes, 4> inputs = materialize({a, b});
  if (auto bits = inputs[1].knownBits())
    return addIntegers(inputs[0], -*bits);
  return apply(SubtractFrom, {b, a});
}

Lanes operator&(Lanes a, Operand b) { return combine(And, a, b.in(a.builder), ~0U, std::bit_and<>()); }
Lanes operator|(Lanes a, Operand b) { return combine(Or, a, b.in(a.builder), 0, std::bit_or<>()); }

Lanes operator^(Lanes a, Operand b) {
  Lanes other = b.in(a.builder);
  return a == other ? a.builder->constant(0) : combine(Xor, a, other, 0, std::bit_xor<>());
}

Lanes operator~(Lanes x) { return x.knownBits() ? x ^ ~0U : apply(Not, {x}); }
Lanes operator<<(Lanes x, Operand count) { return shift(x, count.in(x.builder)); }
Lanes operator>>(Lanes x, Operand count) { return shift(x, subtractIntegers(0, count.in(x.builder))); }

Lanes rotated(Lanes lanes, int distance) {
  for (int step = 0; step < distance; ++step)
    lanes = apply(LaneOpcode::Rotate, {lanes});
  return lanes;
}

Lanes toFloat(Lanes x) {
  return x.knownBits() ? Operand(static_cast<float>(*x.knownBits())).in(x.builder) : apply(ToFloat, {x});
}

Condition isNegative(Lanes bits) {
  if (bits.knownBits() || bits.knownNonNegative())
    return {{}, bits.knownNonNegative()};
  return {{{bits, Test::Negative}}};
}

Condition isZero(Lanes bits) {
  return bits.knownBits() ? Condition{{}, bits.knownBits() != 0U} : Condition{{{bits, Test::Zero}}};
}

Condition operator!(Condition condition) {
  if (condition.terms.size() == 1)
    condition.terms[0] = opposite(condition.terms[0]);
  else
    condition.negated = !condition.negated;
  return condition;
}

Condition operator&(Condition a, Condition b) {
  if (a.terms.empty())
    return a.negated ? a : b;
  if (b.terms.empty())
    return b.negated ? b : a;
  for (Condition *side : {&a, &b})
    if (side->negated)
      *side = {{collapse(*side)}};
  for (Condition::Term term : b.terms) {
    if (llvm::is_contained(a.terms, term))
      continue;
    // More tests than this would hold too many registers at once.
    if (a.terms.size() == 3)
      a = {{collapse(a)}};
    a.terms.push_back(term);
  }
  return a;
}

Condition operator|(Condition a, Condition b) { return !(!std::move(a) & !std::move(b)); }

Condition operator^(const Condition &a, const Condition &b) {
  if (a.terms.empty())
    return a.negated ? b : !b;
  if (b.terms.empty())
    return b ^ a;
  return isNegative(choose(a, -1, 0) ^ choose(b, -1, 0));
}

SmallVector<Lanes, 4> chooseEach(const Condition &condition, ArrayRef<Lanes> chosen, ArrayRef<Lanes> otherwise) {
  if (condition.negated)
    return chooseEach(!condition, otherwise, chosen);
  if (condition.terms.empty())
    return SmallVector<Lanes, 4>(chosen);
  // A chosen constant is loaded straight into the lanes that need it.
  if (condition.terms.size() == 1 && otherwise[0].knownBits() && !chosen[0].knownBits())
    return chooseEach(!condition, otherwise, chosen);
  SmallVector<Lanes> inputs;
  SmallVector<int32_t> tests;
  for (auto [value, test] : condition.terms) {
    inputs.push_back(value);
    tests.push_back(static_cast<int32_t>(test));
  }
  llvm::append_range(inputs, chosen);
  llvm::append_range(inputs, otherwise);
  return chosen[0].builder->add(Choose, inputs, tests, chosen.size());
}

Lanes choose(const Condition &condition, Operand chosen, Operand otherwise) {
  SmallVector<Lanes, 4> values = condition.terms.empty() ? materialize({chosen, otherwise})
                                                         : materialize({chosen, otherwise, condition.terms[0].value});
  return chooseEach(condition, values[0], values[1])[0];
}

} // namespace tilewright::vector
