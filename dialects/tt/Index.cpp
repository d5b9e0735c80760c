#include "tilewright/tt/Index.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using llvm::divideFloorSigned;

namespace tilewright::tt {
namespace {

/// A constant plus multiples of atoms. An atom is a variable, or a quotient or remainder of another sum.
struct Sum {
  struct Term {
    AffineExpr atom;
    int64_t factor;
  };
  SmallVector<Term, 4> terms;
  int64_t constant = 0;

  void add(AffineExpr atom, int64_t factor) {
    auto *term = llvm::find_if(terms, [&](const Term &term) { return term.atom == atom; });
    if (term == terms.end())
      term = &terms.emplace_back(Term{atom, 0});
    if ((term->factor += factor) == 0)
      terms.erase(term);
  }

  Sum &add(const Sum &other, int64_t factor = 1) {
    for (const Term &term : other.terms)
      add(term.atom, term.factor * factor);
    constant += other.constant * factor;
    return *this;
  }

  int64_t factorOf(AffineExpr atom) const {
    const auto *term = llvm::find_if(terms, [&](const Term &term) { return term.atom == atom; });
    return term == terms.end() ? 0 : term->factor;
  }

  AffineExpr soleAtom() const { return terms.size() == 1 && terms[0].factor == 1 ? terms[0].atom : nullptr; }

  /// The `high` and `low` of `divisor * high + low`, where `low` has the terms that `divisor` does not divide.
  std::pair<Sum, Sum> split(int64_t divisor) const {
    Sum high{.constant = divideFloorSigned(constant, divisor)}, low{.constant = llvm::mod(constant, divisor)};
    for (const Term &term : terms) {
      if (term.factor % divisor == 0)
        high.add(term.atom, term.factor / divisor);
      else
        low.add(term.atom, term.factor);
    }
    return {high, low};
  }
};

struct Division {
  AffineExpr dividend;
  int64_t divisor;
};

std::optional<Division> asDivision(AffineExpr expression, AffineExprKind kind) {
  if (!expression || expression.getKind() != kind)
    return std::nullopt;
  auto binary = cast<AffineBinaryOpExpr>(expression);
  return Division{binary.getLHS(), cast<AffineConstantExpr>(binary.getRHS()).getValue()};
}

int64_t leafValue(AffineExpr leaf) {
  if (auto constant = dyn_cast<AffineConstantExpr>(leaf))
    return constant.getValue();
  auto dimension = dyn_cast<AffineDimExpr>(leaf);
  return dimension ? dimension.getPosition() : cast<AffineSymbolExpr>(leaf).getPosition();
}

/// By structure, since an order by address would make the compiler's output differ from run to run.
bool precedes(AffineExpr left, AffineExpr right) {
  if (left.getKind() != right.getKind())
    return left.getKind() > right.getKind();
  auto a = dyn_cast<AffineBinaryOpExpr>(left), b = dyn_cast<AffineBinaryOpExpr>(right);
  if (!a)
    return leafValue(left) < leafValue(right);
  return a.getLHS() != b.getLHS() ? precedes(a.getLHS(), b.getLHS()) : precedes(a.getRHS(), b.getRHS());
}

class Simplifier {
public:
  Simplifier(Extents extents, MLIRContext *context) : extents_(extents), context_(context) {}

  Sum parse(AffineExpr expression) {
    if (expression.getKind() != AffineExprKind::Mod && expression.getKind() != AffineExprKind::FloorDiv)
      return parseAnew(expression);
    // The rules parse dividends again, which would take time exponential in their nesting.
    if (auto known = divisions_.find(expression); known != divisions_.end())
      return known->second;
    Sum sum = parseAnew(expression);
    return divisions_[expression] = sum;
  }

  Sum parseAnew(AffineExpr expression) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
    if (!binary) {
      Range range = rangeOf(expression, extents_);
      return range.lowest == range.highest ? Sum{.constant = range.lowest} : Sum{.terms = {{expression, 1}}};
    }
    Sum left = parse(binary.getLHS()), right = parse(binary.getRHS());
    switch (expression.getKind()) {
    case AffineExprKind::Add:
      return recombine(left.add(right));
    case AffineExprKind::Mul:
      return Sum().add(left, right.constant);
    case AffineExprKind::Mod:
      return remainder(left, right.constant);
    case AffineExprKind::CeilDiv:
      left.constant += right.constant - 1;
      [[fallthrough]];
    default:
      return quotient(left, right.constant);
    }
  }

  AffineExpr build(Sum sum) {
    llvm::sort(sum.terms, [](const Sum::Term &a, const Sum::Term &b) { return precedes(a.atom, b.atom); });
    AffineExpr result = getAffineConstantExpr(0, context_);
    for (const Sum::Term &term : sum.terms)
      result = result + term.atom * term.factor;
    return result + sum.constant;
  }

private:
  /// The quotient by `divisor`, if it is the same over the sum's whole range.
  std::optional<int64_t> fixedQuotient(const Sum &sum, int64_t divisor) {
    Range range{sum.constant, sum.constant};
    for (const Sum::Term &term : sum.terms) {
      Range atom = rangeOf(term.atom, extents_);
      range.lowest += term.factor * (term.factor > 0 ? atom.lowest : atom.highest);
      range.highest += term.factor * (term.factor > 0 ? atom.highest : atom.lowest);
    }
    int64_t lowest = divideFloorSigned(range.lowest, divisor);
    return lowest == divideFloorSigned(range.highest, divisor) ? std::optional(lowest) : std::nullopt;
  }

  struct Digits {
    int64_t radix;
    Sum high, low;
  };

  /// Writes `sum` as `radix * high + low`, with `low` in `[0, radix)` and a radix that divides `divisor`.
  std::optional<Digits> splitDigits(const Sum &sum, int64_t divisor) {
    std::optional<Digits> best;
    for (const Sum::Term &term : sum.terms) {
      int64_t radix = std::gcd(term.factor, divisor);
      if (radix == 1 || (best && best->radix >= radix))
        continue;
      auto [high, low] = sum.split(radix);
      if (std::optional<int64_t> carry = fixedQuotient(low, radix)) {
        high.constant += *carry;
        low.constant -= *carry * radix;
        best = Digits{radix, high, low};
      }
    }
    return best;
  }

  Sum quotient(const Sum &sum, int64_t divisor) {
    auto [whole, rest] = sum.split(divisor);
    if (std::optional<int64_t> fixed = fixedQuotient(rest, divisor))
      return whole.add(Sum{.constant = *fixed});
    if (std::optional<Digits> digits = splitDigits(rest, divisor))
      return whole.add(quotient(digits->high, divisor / digits->radix));
    if (auto inner = asDivision(rest.soleAtom(), AffineExprKind::FloorDiv))
      return whole.add(quotient(parse(inner->dividend + rest.constant * inner->divisor), inner->divisor * divisor));
    if (auto inner = asDivision(rest.soleAtom(), AffineExprKind::Mod);
        inner && rest.constant == 0 && inner->divisor % divisor == 0)
      return whole.add(remainder(quotient(parse(inner->dividend), divisor), inner->divisor / divisor));
    whole.add(build(rest).floorDiv(divisor), 1);
    return whole;
  }

  Sum remainder(const Sum &sum, int64_t divisor) {
    Sum rest = sum.split(divisor).second;
    if (std::optional<int64_t> fixed = fixedQuotient(rest, divisor))
      return rest.add(Sum{.constant = -*fixed * divisor});
    for (Sum::Term term : rest.terms) {
      auto inner = asDivision(term.atom, AffineExprKind::Mod);
      if (inner && term.factor * inner->divisor % divisor == 0) {
        rest.add(term.atom, -term.factor);
        return remainder(rest.add(parse(inner->dividend), term.factor), divisor);
      }
    }
    if (std::optional<Digits> digits = splitDigits(rest, divisor))
      return digits->low.add(remainder(digits->high, divisor / digits->radix), digits->radix);
    return Sum{.terms = {{build(rest) % divisor, 1}}};
  }

  /// Joins a remainder with the digit above it: `x mod m + m * (x floordiv m)` is `x`.
  Sum recombine(Sum sum) {
    for (Sum::Term low : sum.terms) {
      auto division = asDivision(low.atom, AffineExprKind::Mod);
      if (!division)
        continue;
      int64_t weight = low.factor * division->divisor;
      for (Sum::Term high : sum.terms) {
        if (high.factor != weight || high.atom == low.atom || !isa<AffineBinaryOpExpr>(high.atom))
          continue;
        Sum joined = parse(division->dividend), above = quotient(joined, division->divisor);
        if (auto wrap = asDivision(high.atom, AffineExprKind::Mod); wrap && !above.factorOf(high.atom)) {
          above = remainder(above, wrap->divisor);
          joined = remainder(joined, division->divisor * wrap->divisor);
        }
        if (above.soleAtom() != high.atom)
          continue;
        sum.add(low.atom, -low.factor);
        return recombine(sum.add(above, -weight).add(joined, low.factor));
      }
    }
    return sum;
  }

  Extents extents_;
  MLIRContext *context_;
  DenseMap<AffineExpr, Sum> divisions_;
};

} // namespace

Range rangeOf(AffineExpr expression, Extents extents) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary) {
    int64_t value = leafValue(expression);
    if (isa<AffineConstantExpr>(expression))
      return {value, value};
    int64_t extent = (isa<AffineDimExpr>(expression) ? extents.dimensions : extents.symbols)[value];
    return {0, std::max<int64_t>(extent - 1, 0)};
  }
  Range left = rangeOf(binary.getLHS(), extents), right = rangeOf(binary.getRHS(), extents);
  int64_t constant = right.lowest;
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return {left.lowest + right.lowest, left.highest + right.highest};
  case AffineExprKind::Mul:
    return {std::min(left.lowest * constant, left.highest * constant),
            std::max(left.lowest * constant, left.highest * constant)};
  case AffineExprKind::FloorDiv:
    return {divideFloorSigned(left.lowest, constant), divideFloorSigned(left.highest, constant)};
  case AffineExprKind::CeilDiv:
    return {llvm::divideCeilSigned(left.lowest, constant), llvm::divideCeilSigned(left.highest, constant)};
  default:
    return {0, constant - 1};
  }
}

AffineExpr simplify(AffineExpr expression, Extents extents) {
  Simplifier simplifier(extents, expression.getContext());
  return simplifier.build(simplifier.parse(expression));
}

AffineMap simplify(AffineMap map, Extents extents) {
  auto results = llvm::map_to_vector(map.getResults(), [&](AffineExpr result) { return simplify(result, extents); });
  return AffineMap::get(map.getNumDims(), map.getNumSymbols(), results, map.getContext());
}

std::optional<int64_t> coefficientOf(AffineExpr expression, unsigned dimension) {
  if (!expression.isFunctionOfDim(dimension))
    return 0;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary)
    return 1;
  std::optional<int64_t> left = coefficientOf(binary.getLHS(), dimension);
  std::optional<int64_t> right = coefficientOf(binary.getRHS(), dimension);
  if (left && right && expression.getKind() == AffineExprKind::Add)
    return *left + *right;
  if (left && expression.getKind() == AffineExprKind::Mul)
    return *left * leafValue(binary.getRHS());
  return std::nullopt;
}

AffineExpr linearize(ArrayRef<AffineExpr> index, ArrayRef<int64_t> shape, MLIRContext *context) {
  AffineExpr position = getAffineConstantExpr(0, context);
  for (auto [coordinate, extent] : llvm::zip_equal(index, shape))
    position = position * extent + coordinate;
  return position;
}

SmallVector<AffineExpr> delinearize(AffineExpr position, ArrayRef<int64_t> shape) {
  SmallVector<AffineExpr> index(shape.size(), getAffineConstantExpr(0, position.getContext()));
  size_t outermost = llvm::find_if(shape, [](int64_t extent) { return extent > 1; }) - shape.begin();
  int64_t stride = 1;
  for (size_t dimension = shape.size(); dimension-- > outermost;) {
    int64_t extent = std::max<int64_t>(shape[dimension], 1);
    index[dimension] = dimension == outermost ? position.floorDiv(stride) : position.floorDiv(stride) % extent;
    stride *= extent;
  }
  return index;
}

SmallVector<AffineExpr> dimensionsUpTo(unsigned count, MLIRContext *context) {
  return llvm::to_vector(AffineMap::getMultiDimIdentityMap(count, context).getResults());
}

AffineMap reshapeMap(ArrayRef<int64_t> to, ArrayRef<int64_t> from, MLIRContext *context) {
  AffineExpr position = linearize(dimensionsUpTo(to.size(), context), to, context);
  return simplify(AffineMap::get(to.size(), 0, tt::delinearize(position, from), context), {to});
}

bool keepsOrder(AffineMap map, ArrayRef<int64_t> to, ArrayRef<int64_t> from) {
  MLIRContext *context = map.getContext();
  if (map.getNumSymbols() != 0)
    return false;
  AffineExpr before = linearize(dimensionsUpTo(to.size(), context), to, context);
  return simplify(linearize(map.getResults(), from, context), {to}) == simplify(before, {to});
}

std::optional<AffineMap> invert(AffineMap map, ArrayRef<int64_t> to, ArrayRef<int64_t> from) {
  MLIRContext *context = map.getContext();
  if (map.getNumSymbols() != 0 || llvm::product_of(to) != llvm::product_of(from))
    return std::nullopt;
  // Some order of the dimensions of `to` must count through `from` in row-major order; the strides reveal which.
  AffineExpr position = simplify(linearize(map.getResults(), from, context), {to});
  AffineExpr source = linearize(dimensionsUpTo(from.size(), context), from, context);
  SmallVector<AffineExpr> inverse(to.size(), getAffineConstantExpr(0, context));
  AffineExpr rebuilt = getAffineConstantExpr(0, context);
  for (int64_t stride = 1; stride < llvm::product_of(to);) {
    auto dimensions = llvm::seq<unsigned>(to.size());
    auto next = llvm::find_if(dimensions, [&](unsigned each) { return coefficientOf(position, each) == stride; });
    if (next == dimensions.end())
      return std::nullopt;
    inverse[*next] = source.floorDiv(stride) % to[*next];
    rebuilt = rebuilt + getAffineDimExpr(*next, context) * stride;
    stride *= to[*next];
  }
  if (simplify(rebuilt, {to}) != position)
    return std::nullopt;
  return simplify(AffineMap::get(from.size(), 0, inverse, context), {from});
}

int64_t evaluate(AffineExpr expression, ArrayRef<int64_t> dimensions, ArrayRef<int64_t> symbols) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary) {
    int64_t value = leafValue(expression);
    return isa<AffineConstantExpr>(expression) ? value : (isa<AffineDimExpr>(expression) ? dimensions : symbols)[value];
  }
  int64_t left = evaluate(binary.getLHS(), dimensions, symbols), right = evaluate(binary.getRHS(), dimensions, symbols);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::FloorDiv:
    return divideFloorSigned(left, right);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(left, right);
  default:
    return llvm::mod(left, right);
  }
}

} // namespace tilewright::tt
