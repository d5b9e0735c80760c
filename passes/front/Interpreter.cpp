// Runs scalar ops at compile time, one op over a batch of points at a time. Floats are computed in double and rounded
// to their type after each op. Where `arith` leaves a result undefined, any value will do, but nothing may trap.

#include "passes/front/Folder.h"
#include "tilewright/tt/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringMap.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr size_t kBatch = 256;

/// How to read and write the bits of one scalar type.
class Codec {
public:
  Codec() = default;
  explicit Codec(Type type) : width_(type.getIntOrFloatBitWidth()) {
    if (auto real = dyn_cast<FloatType>(type))
      semantics_ = &real.getFloatSemantics();
  }

  unsigned width() const { return width_; }
  uint64_t wrap(uint64_t bits) const { return bits & (~uint64_t{0} >> (64 - width_)); }
  int64_t integer(uint64_t bits) const { return llvm::SignExtend64(bits, width_); }

  double real(uint64_t bits) const {
    if (width_ == 32)
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return width_ == 64 ? std::bit_cast<double>(bits) : APFloat(*semantics_, APInt(width_, bits)).convertToDouble();
  }

  uint64_t round(double number) const {
    if (width_ == 32)
      return std::bit_cast<uint32_t>(static_cast<float>(number));
    if (width_ == 64)
      return std::bit_cast<uint64_t>(number);
    APFloat rounded(number);
    bool isInexact = false;
    rounded.convert(*semantics_, APFloat::rmNearestTiesToEven, &isInexact);
    return rounded.bitcastToAPInt().getZExtValue();
  }

  /// Going through a double would round a 64-bit integer twice.
  template <typename Integer>
  uint64_t roundInteger(Integer number) const {
    return round(width_ < 64 ? static_cast<float>(number) : static_cast<double>(number));
  }

private:
  unsigned width_ = 64;
  const llvm::fltSemantics *semantics_ = nullptr;
};

struct Step;
using Kernel = void (*)(const Step &, size_t count);

/// One result of one op.
struct Step {
  Kernel kernel;
  Codec in, out;
  const uint64_t *operands[3];
  uint64_t *result;
  /// A comparison's predicate, a constant's bits, or which of several results this is.
  uint64_t detail;
};

template <typename Function>
Kernel kernel(Function) {
  return [](const Step &step, size_t count) {
    for (size_t i = 0; i < count; ++i)
      step.result[i] = step.out.wrap(Function()(step, step.operands[0][i], step.operands[1][i], step.operands[2][i]));
  };
}

int64_t signedQuotient(int64_t a, int64_t b) { return b == -1 ? -static_cast<uint64_t>(a) : b ? a / b : 0; }
uint64_t truncated(double x) { return std::abs(x) < 0x1p63 ? static_cast<int64_t>(x) : INT64_MIN; }

double extreme(double a, double b, bool largest) {
  if (std::isnan(a) || std::isnan(b))
    return a + b;
  return (a == b ? std::signbit(b) : a > b) == largest ? a : b;
}

bool compareIntegers(const Step &step, uint64_t a, uint64_t b) {
  return arith::applyCmpPredicate(static_cast<arith::CmpIPredicate>(step.detail), APInt(step.in.width(), a),
                                  APInt(step.in.width(), b));
}

bool compareFloats(const Step &step, double a, double b) {
  return arith::applyCmpPredicate(static_cast<arith::CmpFPredicate>(step.detail), APFloat(a), APFloat(b));
}

#define BITS(expression)                                                                                               \
  kernel([](const Step &step, uint64_t a, uint64_t b, uint64_t c) -> uint64_t { return expression; })
#define REAL(expression) BITS(step.out.round(expression))
#define X step.in.real(a)
#define Y step.in.real(b)
#define I step.in.integer(a)
#define J step.in.integer(b)
Kernel kernelOf(Operation *op) {
  static const llvm::StringMap<Kernel> kKernels = {
      {"arith.constant", BITS(step.detail)},
      {"arith.select", BITS(a ? b : c)},
      {"arith.addi", BITS(a + b)},
      {"arith.subi", BITS(a - b)},
      {"arith.muli", BITS(a * b)},
      {"arith.mului_extended", BITS(static_cast<__uint128_t>(a) * b >> (step.detail * step.in.width()))},
      {"arith.divsi", BITS(signedQuotient(I, J))},
      {"arith.divui", BITS(b ? a / b : 0)},
      {"arith.remsi", BITS(a - signedQuotient(I, J) * b)},
      {"arith.remui", BITS(b ? a % b : a)},
      {"arith.maxsi", BITS(std::max(I, J))},
      {"arith.minsi", BITS(std::min(I, J))},
      {"arith.maxui", BITS(std::max(a, b))},
      {"arith.minui", BITS(std::min(a, b))},
      {"arith.andi", BITS(a & b)},
      {"arith.ori", BITS(a | b)},
      {"arith.xori", BITS(a ^ b)},
      {"arith.shli", BITS(a << b % step.in.width())},
      {"arith.shrui", BITS(a >> b % step.in.width())},
      {"arith.shrsi", BITS(I >> b % step.in.width())},
      {"arith.cmpi", BITS(compareIntegers(step, a, b))},
      {"math.absi", BITS(I < 0 ? -a : a)},
      {"math.ctlz", BITS(step.in.width() - std::bit_width(a))},
      {"arith.extsi", BITS(I)},
      {"arith.extui", BITS(a)},
      {"arith.trunci", BITS(a)},
      {"arith.bitcast", BITS(a)},
      {"arith.sitofp", BITS(step.out.roundInteger(I))},
      {"arith.uitofp", BITS(step.out.roundInteger(a))},
      {"arith.fptosi", BITS(truncated(X))},
      {"arith.fptoui", BITS(truncated(X >= 0x1p63 ? X - 0x1p64 : X))},
      {"arith.extf", REAL(X)},
      {"arith.truncf", REAL(X)},
      {"arith.cmpf", BITS(compareFloats(step, X, Y))},
      {"math.isnan", BITS(std::isnan(X))},
      {"math.isinf", BITS(std::isinf(X))},
      {"arith.addf", REAL(X + Y)},
      {"arith.subf", REAL(X - Y)},
      {"arith.mulf", REAL(X * Y)},
      {"arith.divf", REAL(X / Y)},
      {"arith.remf", REAL(std::fmod(X, Y))},
      {"arith.negf", REAL(-X)},
      {"arith.maximumf", REAL(extreme(X, Y, true))},
      {"arith.minimumf", REAL(extreme(X, Y, false))},
      {"arith.maxnumf", REAL(std::fmax(X, Y))},
      {"arith.minnumf", REAL(std::fmin(X, Y))},
      {"math.fma", REAL(std::fma(X, Y, step.in.real(c)))},
      {"math.absf", REAL(std::abs(X))},
      {"math.copysign", REAL(std::copysign(X, Y))},
      {"math.floor", REAL(std::floor(X))},
      {"math.ceil", REAL(std::ceil(X))},
      {"math.trunc", REAL(std::trunc(X))},
      {"math.roundeven", REAL(std::nearbyint(X))},
      {"math.sqrt", REAL(std::sqrt(X))},
      {"math.rsqrt", REAL(1 / std::sqrt(X))},
      {"math.exp", REAL(std::exp(X))},
      {"math.expm1", REAL(std::expm1(X))},
      {"math.log", REAL(std::log(X))},
      {"math.log1p", REAL(std::log1p(X))},
      {"math.powf", REAL(std::pow(X, Y))},
      {"math.tanh", REAL(std::tanh(X))},
      {"math.erf", REAL(std::erf(X))},
      {"math.erfc", REAL(std::erfc(X))},
      {"math.sin", REAL(std::sin(X))},
      {"math.cos", REAL(std::cos(X))},
  };
  return kKernels.lookup(op->getName().getStringRef());
}
#undef BITS
#undef REAL
#undef X
#undef Y
#undef I
#undef J

uint64_t detailOf(OpResult result) {
  Operation *op = result.getOwner();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return bitsOf(constant.getValue());
  if (auto predicate = op->getAttrOfType<IntegerAttr>("predicate"))
    return predicate.getInt();
  return result.getResultNumber();
}

} // namespace

bool isSupportedScalarOp(Operation *op) {
  auto fits = [](Type type) { return type.isIntOrFloat() && type.getIntOrFloatBitWidth() - 1 < 64; };
  return kernelOf(op) && llvm::all_of(op->getOperandTypes(), fits) && llvm::all_of(op->getResultTypes(), fits);
}

std::vector<Column> interpret(Region &region, ArrayRef<Column> arguments, size_t count) {
  DenseMap<Value, Column> registers;
  auto registerOf = [&](Value value) { return registers.try_emplace(value, kBatch).first->second.data(); };
  std::vector<Step> steps;
  for (Operation &op : region.front().without_terminator())
    for (OpResult result : op.getResults()) {
      Step step{kernelOf(&op), {}, Codec(result.getType()), {}, registerOf(result), detailOf(result)};
      for (auto [i, operand] : llvm::enumerate(step.operands))
        operand = i < op.getNumOperands() ? registerOf(op.getOperand(i)) : step.result;
      if (op.getNumOperands() > 0)
        step.in = Codec(op.getOperand(0).getType());
      steps.push_back(step);
    }

  OperandRange yielded = region.front().getTerminator()->getOperands();
  std::vector<Column> results(yielded.size(), Column(count));
  for (size_t first = 0; first < count; first += kBatch) {
    size_t size = std::min(kBatch, count - first);
    for (auto [argument, column] : llvm::zip_equal(region.getArguments(), arguments))
      std::copy_n(column.data() + first, size, registerOf(argument));
    for (const Step &step : steps)
      step.kernel(step, size);
    for (auto [value, column] : llvm::zip_equal(yielded, results))
      std::copy_n(registerOf(value), size, column.data() + first);
  }
  return results;
}

} // namespace tilewright::tt
