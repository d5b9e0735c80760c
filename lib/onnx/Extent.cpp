#include "lib/onnx/Extent.h"

#include "tilewright/tt/Composites.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace tilewright::importer {
namespace {

using Term = Extent::Term;
using Range = Extent::Range;
using Atoms = decltype(Term::atoms);
using enum ExtentFormula::Operation;

constexpr int64_t kUnbounded = Extent::kUnbounded;
constexpr int kDeepestSearch = 3;
constexpr size_t kLongestText = 120;

int64_t saturated(__int128 number) {
  return static_cast<int64_t>(std::clamp<__int128>(number, -kUnbounded, kUnbounded));
}
int64_t wrapped(__int128 number) { return static_cast<int64_t>(number); }

/// Of two upper ends.
int64_t sumOfEnds(int64_t a, int64_t b) {
  return std::max(a, b) >= kUnbounded ? kUnbounded : saturated(static_cast<__int128>(a) + b);
}

Range rangeOf(const Term &term) {
  Range range{term.coefficient, term.coefficient};
  for (const auto &atom : term.atoms) {
    auto corner = [](int64_t a, int64_t b) { return saturated(static_cast<__int128>(a) * b); };
    std::tie(range.lowest, range.highest) =
        std::minmax({corner(range.lowest, atom->range.lowest), corner(range.lowest, atom->range.highest),
                     corner(range.highest, atom->range.lowest), corner(range.highest, atom->range.highest)});
  }
  return range;
}

uint64_t hashOf(llvm::ArrayRef<uint64_t> words) {
  return llvm::xxh3_64bits({reinterpret_cast<const uint8_t *>(words.data()), words.size() * sizeof(uint64_t)});
}

bool atomLeads(const Atoms::value_type &a, const Atoms::value_type &b) { return a->hash > b->hash; }

/// By degree, and then lexicographically. Multiplying both sides by the same atoms keeps this order.
bool leads(const Atoms &a, const Atoms &b) {
  return a.size() != b.size() ? a.size() > b.size() : std::ranges::lexicographical_compare(a, b, atomLeads);
}

int64_t append(ExtentFormula &formula, const Extent &extent, llvm::DenseMap<const Extent::Atom *, int64_t> &places) {
  auto placeOf = [&](const Extent::Atom &atom) {
    if (!places.contains(&atom)) {
      int64_t first = atom.operation == Variable ? atom.number : append(formula, atom.first, places);
      int64_t second = atom.operation == Variable ? 0 : append(formula, atom.second, places);
      places[&atom] = formula.append(atom.operation, first, second);
    }
    return places.at(&atom);
  };
  std::optional<int64_t> sum;
  auto join = [&](std::optional<int64_t> &whole, ExtentFormula::Operation operation, int64_t part) {
    whole = whole ? formula.append(operation, *whole, part) : part;
  };
  if (extent.constant() != 0 || extent.known())
    sum = formula.append(Constant, extent.constant());
  for (const Term &term : extent.terms()) {
    std::optional<int64_t> product;
    if (term.coefficient != 1)
      product = formula.append(Constant, term.coefficient);
    for (const auto &atom : term.atoms)
      join(product, Multiply, placeOf(*atom));
    join(sum, Add, *product);
  }
  return *sum;
}

} // namespace

Extent Extent::dimension(int64_t number, llvm::StringRef name, Range range) {
  Atom atom{.operation = Variable, .number = number, .range = range, .text = name.str()};
  atom.hash = hashOf({Variable, static_cast<uint64_t>(number)});
  return Extent(std::make_shared<Atom>(atom)).settled();
}

Extent Extent::element(mlir::Value tensor, int64_t position, int64_t serial, llvm::StringRef name, Range range) {
  Atom atom{Variable, {}, {}, tensor, position, range, true, hashOf({static_cast<uint64_t>(serial)}), name.str()};
  return Extent(std::make_shared<Atom>(atom)).settled();
}

Extent Extent::combine(ExtentFormula::Operation operation, const Extent &first, const Extent &second, Range range) {
  if (operation != Divide && first.hash() > second.hash())
    return combine(operation, second, first, range);
  std::string text = (operation == Divide ? "div("
                      : operation == Min  ? "min("
                                          : "max(") +
                     first.text() + ", " + second.text() + ")";
  if (text.size() > kLongestText)
    text = "a computed number";
  Atom atom{operation,
            first,
            second,
            nullptr,
            0,
            range,
            first.comesFromData() || second.comesFromData(),
            hashOf({operation, first.hash(), second.hash()}),
            text};
  return Extent(std::make_shared<Atom>(atom)).settled();
}

Extent Extent::sealed() const {
  return terms_.size() < 2 ? *this : combine(Max, *this, lowest(), {lowest(), highest()});
}

Extent Extent::settled() const { return !known() && lowest() == highest() ? Extent(lowest()) : *this; }

int64_t Extent::lowest() const { return known() ? constant_ : -(0 - *this).highest(); }
int64_t Extent::highest() const { return known() ? constant_ : highest(kDeepestSearch); }

int64_t Extent::highest(int depth) const {
  int64_t sum = saturated(constant_);
  for (const Term &term : terms_)
    sum = sumOfEnds(sum, rangeOf(term).highest);
  const Term *choice =
      llvm::find_if(terms_, [](const Term &term) { return term.atoms.size() == 1 && term.atoms[0]->operation >= Min; });
  if (depth == 0 || terms_.size() < 2 || choice == terms_.end())
    return sum;
  // Its operands may cancel against the other terms, as in `n - max(n - 3, 0)`.
  const Atom &atom = *choice->atoms[0];
  Extent rest = *this - Extent(choice->atoms[0]) * choice->coefficient;
  auto [less, more] = std::minmax({(rest + atom.first * choice->coefficient).highest(depth - 1),
                                   (rest + atom.second * choice->coefficient).highest(depth - 1)});
  return std::min(sum, (atom.operation == Min) == (choice->coefficient > 0) ? less : more);
}

bool Extent::fitsWord() const {
  int64_t sum = std::abs(saturated(constant_));
  for (const Term &term : terms_)
    sum = sumOfEnds(sum, std::max(-rangeOf(term).lowest, rangeOf(term).highest));
  return sum <= INT32_MAX;
}

bool Extent::comesFromData() const {
  return llvm::any_of(terms_, [](const Term &term) {
    return llvm::any_of(term.atoms, [](const auto &atom) { return atom->comesFromData; });
  });
}

uint64_t Extent::hash() const {
  llvm::SmallVector<uint64_t> words{static_cast<uint64_t>(constant_)};
  for (const Term &term : terms_) {
    words.push_back(term.coefficient);
    for (const auto &atom : term.atoms)
      words.push_back(atom->hash);
  }
  return hashOf(words);
}

bool Extent::equals(const Extent &other) const {
  return constant_ == other.constant_ && std::ranges::equal(terms_, other.terms_, [](const Term &a, const Term &b) {
           return a.coefficient == b.coefficient && !leads(a.atoms, b.atoms) && !leads(b.atoms, a.atoms);
         });
}

std::string Extent::text() const {
  std::string text;
  auto add = [&](int64_t coefficient, llvm::SmallVector<std::string> factors) {
    if (factors.empty() || (coefficient != 1 && coefficient != -1))
      factors.insert(factors.begin(), llvm::StringRef(std::to_string(coefficient)).ltrim('-').str());
    text += (coefficient < 0 ? text.empty() ? "-" : " - " : text.empty() ? "" : " + ") + llvm::join(factors, " * ");
  };
  for (const Term &term : terms_)
    add(term.coefficient,
        llvm::to_vector_of<std::string>(llvm::map_range(term.atoms, [](const auto &atom) { return atom->text; })));
  if (constant_ != 0 || known())
    add(constant_, {});
  return text;
}

ExtentFormula Extent::formula() const {
  ExtentFormula formula;
  llvm::DenseMap<const Atom *, int64_t> places;
  append(formula, *this, places);
  return formula;
}

void Extent::add(const Term &term) {
  if (term.atoms.empty()) {
    constant_ = wrapped(static_cast<__int128>(constant_) + term.coefficient);
    return;
  }
  Term *place = llvm::find_if(terms_, [&](const Term &own) { return !leads(own.atoms, term.atoms); });
  if (place == terms_.end() || leads(term.atoms, place->atoms))
    place = terms_.insert(place, {0, term.atoms});
  place->coefficient = wrapped(static_cast<__int128>(place->coefficient) + term.coefficient);
  if (place->coefficient == 0)
    terms_.erase(place);
}

Extent Extent::plus(const Extent &other) const {
  Extent sum = *this;
  sum.add({other.constant_});
  for (const Term &term : other.terms_)
    sum.add(term);
  return sum;
}

Extent Extent::times(const Extent &other) const {
  Extent product;
  Term own{constant_}, others{other.constant_};
  for (const Term &a : llvm::concat<const Term>(terms_, llvm::ArrayRef(own))) {
    for (const Term &b : llvm::concat<const Term>(other.terms_, llvm::ArrayRef(others))) {
      Term term{wrapped(static_cast<__int128>(a.coefficient) * b.coefficient)};
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms), atomLeads);
      product.add(term);
    }
  }
  return product;
}

std::optional<Extent> Extent::over(const Extent &divisor) const {
  auto leading = [](const Extent &extent) { return extent.known() ? Term{extent.constant_} : extent.terms_.front(); };
  Term by = leading(divisor);
  if (by.coefficient == 0)
    return std::nullopt;
  Extent rest = *this, quotient;
  while (rest != 0) {
    Term first = leading(rest);
    if (static_cast<__int128>(first.coefficient) % by.coefficient ||
        !std::ranges::includes(first.atoms, by.atoms, atomLeads))
      return std::nullopt;
    Term term{wrapped(static_cast<__int128>(first.coefficient) / by.coefficient)};
    std::ranges::set_difference(first.atoms, by.atoms, std::back_inserter(term.atoms), atomLeads);
    Extent step;
    step.add(term);
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return quotient;
}

Extent Extent::floorDiv(const Extent &divisor) const {
  if (divisor.highest() <= 1)
    return *this;
  if (std::optional<Extent> exact = over(divisor))
    return *exact;
  // What a number divides leaves the quotient, so that `(n + 2) / 2` and `n / 2 + 1` look alike.
  Extent whole, rest = *this;
  if (std::optional<int64_t> by = divisor.known()) {
    whole = llvm::divideFloorSigned(constant_, *by);
    for (const Term &term : terms_)
      if (term.coefficient % *by == 0)
        whole.add({term.coefficient / *by, term.atoms});
    rest = rest - whole * *by;
  }
  auto corner = [](int64_t end, int64_t by) {
    return std::abs(end) >= kUnbounded ? end : llvm::divideFloorSigned(end, std::max<int64_t>(by, 1));
  };
  int64_t least = divisor.lowest(), most = divisor.highest();
  return whole + combine(Divide, rest, divisor,
                         {std::min(corner(rest.lowest(), least), corner(rest.lowest(), most)),
                          std::max(corner(rest.highest(), least), corner(rest.highest(), most))});
}

Extent Extent::atMost(const Extent &limit) const {
  if (highest() <= limit.lowest() || limit.highest() <= lowest())
    return (highest() <= limit.lowest() ? *this : limit).settled();
  if (Extent excess = *this - limit; excess.highest() <= 0 || excess.lowest() >= 0)
    return excess.highest() <= 0 ? *this : limit;
  return combine(Min, *this, limit, {std::min(lowest(), limit.lowest()), std::min(highest(), limit.highest())});
}

Extent Extent::atLeast(const Extent &limit) const {
  if (lowest() >= limit.highest() || limit.lowest() >= highest())
    return (lowest() >= limit.highest() ? *this : limit).settled();
  if (Extent excess = *this - limit; excess.highest() <= 0 || excess.lowest() >= 0)
    return excess.lowest() >= 0 ? *this : limit;
  return combine(Max, *this, limit, {std::max(lowest(), limit.lowest()), std::max(highest(), limit.highest())});
}

std::optional<llvm::SmallVector<int64_t, 6>> LiveShape::known() const {
  llvm::SmallVector<int64_t, 6> numbers;
  for (const Extent &extent : *this) {
    if (!extent.known())
      return std::nullopt;
    numbers.push_back(extent.constant());
  }
  return numbers;
}

Extent LiveShape::product(size_t first, size_t end) const {
  Extent product = 1;
  for (size_t i = first; i < std::min(end, size()); ++i)
    product = product * (*this)[i];
  return product;
}

std::string LiveShape::text() const {
  if (auto numbers = known())
    return tt::describe(*numbers);
  return "[" + llvm::join(llvm::map_range(*this, [](const Extent &extent) { return extent.text(); }), ", ") + "]";
}

} // namespace tilewright::importer
