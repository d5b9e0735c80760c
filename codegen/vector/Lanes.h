// A small language for writing vector code: each function adds instructions to the sweep that its operands are in.
#pragma once

#include "codegen/vector/Sweep.h"

#include <map>
#include <set>

namespace tilewright::vector {

class SweepBuilder;

inline constexpr uint32_t kSignBit = 0x80000000, kInfinityBits = 0x7F800000, kNanBits = 0x7FC00000;

/// 32 bits in each lane. The arithmetic operators treat them as floats; the bitwise operators as integers.
struct Lanes {
  SweepBuilder *builder = nullptr;
  int id = -1;

  bool operator==(const Lanes &) const = default;
  const Node &definition() const;
  std::optional<uint32_t> knownBits() const;
  std::optional<float> knownFloat() const;
  /// All bits from this one up are known to be zero.
  int width() const;
  bool knownNonNegative() const { return width() < 32; }
  Lanes input(size_t index) const { return {builder, definition().inputs[index]}; }
};

/// An operand that may be written as a constant: a float, or an integer for its bits.
class Operand {
public:
  Operand(Lanes lanes) : lanes_(lanes) {}
  Operand(float value) : bits_(llvm::bit_cast<uint32_t>(value)) {}
  Operand(uint32_t bits) : bits_(bits) {}
  Operand(int bits) : bits_(bits) {}

  SweepBuilder *builder() const { return lanes_.builder; }
  Lanes in(SweepBuilder *builder) const;

private:
  Lanes lanes_;
  uint32_t bits_ = 0;
};

/// What is known of a float, beyond what its instruction shows.
enum class Fact : uint8_t { NoNegativeNan, NoPositiveNan };

/// Collects a sweep's instructions, sharing equal ones.
class SweepBuilder {
public:
  SweepBuilder(Levels levels, std::optional<uint32_t> scratch) : sweep_{std::move(levels), scratch} {}

  llvm::SmallVector<Lanes, 4> add(LaneOpcode opcode, llvm::ArrayRef<Lanes> inputs,
                                  llvm::ArrayRef<int32_t> immediates = {}, size_t outputs = 1);
  Lanes constant(uint32_t bits) { return add(LaneOpcode::Constant, {}, static_cast<int32_t>(bits))[0]; }
  Lanes broadcast(mlir::Value scalar);
  Lanes load(int address) { return add(LaneOpcode::Load, {}, address)[0]; }
  void store(int address, Lanes value) { add(LaneOpcode::Store, value, address, 0); }
  const Node &definition(int value) const { return sweep_.nodes[definitions_[value]]; }
  int width(int value) const { return widths_[value]; }
  void addFact(Lanes value, Fact fact) { facts_.emplace(value.id, fact); }
  bool hasFact(Lanes value, Fact fact) const { return facts_.contains({value.id, fact}); }

  /// The sweep, without the instructions that no store depends on.
  Sweep finish();

private:
  int widthOf(const Node &node) const;

  Sweep sweep_;
  std::vector<size_t> definitions_;
  std::vector<int> widths_;
  std::map<std::vector<int32_t>, size_t> shared_;
  llvm::DenseMap<mlir::Value, Lanes> broadcasts_;
  std::set<std::pair<int, Fact>> facts_;
};

/// One instruction with one result. At least one input must be `Lanes`.
Lanes apply(LaneOpcode opcode, std::initializer_list<Operand> inputs, llvm::ArrayRef<int32_t> immediates = {});

Lanes mad(Operand a, Operand b, Operand c);
Lanes operator+(Lanes a, Operand b);
Lanes operator-(Operand a, Operand b);
Lanes operator*(Lanes a, Operand b);
Lanes operator-(Lanes x);
Lanes magnitude(Lanes x);
Lanes withSign(Operand x, Lanes from);
/// Turns denormals and negative zero into zero.
Lanes flushed(Lanes x);
/// Horner's rule, highest power first.
Lanes polynomial(Lanes x, llvm::ArrayRef<float> coefficients);
/// By sign and magnitude, so a NaN lies beyond the infinity of its sign.
Lanes lesser(Lanes a, Operand b);
Lanes greater(Lanes a, Operand b);

Lanes addIntegers(Lanes a, Operand b);
Lanes subtractIntegers(Operand a, Operand b);
Lanes operator&(Lanes a, Operand b);
Lanes operator|(Lanes a, Operand b);
Lanes operator^(Lanes a, Operand b);
Lanes operator~(Lanes x);
Lanes operator<<(Lanes x, Operand count);
Lanes operator>>(Lanes x, Operand count);
/// Moves each row of eight lanes to the right.
Lanes rotated(Lanes lanes, int distance);
/// Of an integer that is not negative.
Lanes toFloat(Lanes x);

/// What the lane flags can test, numbered as SFPSETCC's modes.
enum class Test : uint8_t { Negative = 0, NonZero = 2, NonNegative = 4, Zero = 6 };

/// A truth value in each lane: that all of some tests hold or, if `negated`, that they do not.
struct Condition {
  struct Term {
    Lanes value;
    Test test;
    bool operator==(const Term &) const = default;
  };
  llvm::SmallVector<Term, 3> terms;
  bool negated = false;
};

Condition isNegative(Lanes bits);
Condition isZero(Lanes bits);
Condition operator!(Condition condition);
Condition operator&(Condition a, Condition b);
Condition operator|(Condition a, Condition b);
Condition operator^(const Condition &a, const Condition &b);

/// At most two values at a time. They share the work on the lane flags.
llvm::SmallVector<Lanes, 4> chooseEach(const Condition &condition, llvm::ArrayRef<Lanes> chosen,
                                       llvm::ArrayRef<Lanes> otherwise);
/// If both values are written as constants, the condition must not be constant too.
Lanes choose(const Condition &condition, Operand chosen, Operand otherwise);

} // namespace tilewright::vector
