#include "passes/precision/Origins.h"

#include "passes/precision/Readers.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Beyond this, f32 cannot count.
constexpr double kLargestCount = 0x1p24;
/// One phase of the matrix unit sees all bits of such operands, and its sums keep all of their product.
constexpr double kLargestExactOperand = 16;
/// Points in homogeneous coordinates, boxes and pairs of them have no more components.
constexpr int64_t kMostCoordinates = 8;

Facts integers(Origin origin) { return {.origin = origin, .isWhole = true, .canBeNan = false}; }

Facts within(Facts facts, double lowest, double highest) {
  // Infinite bounds may have cancelled.
  facts.lowest = std::isnan(lowest) ? -INFINITY : lowest;
  facts.highest = std::isnan(highest) ? INFINITY : highest;
  return facts;
}

Facts unbounded(Facts facts) { return within(facts, -INFINITY, INFINITY); }

Facts ofNumber(double number) {
  bool isWhole = std::abs(number) <= kLargestCount && number == std::floor(number);
  return within({.isWhole = isWhole, .canBeNan = !std::isfinite(number)}, number, number);
}

Facts ofNumber(TypedAttr number) {
  if (auto real = dyn_cast<FloatAttr>(number))
    return ofNumber(real.getValueAsDouble());
  auto value = static_cast<double>(cast<IntegerAttr>(number).getValue().getSExtValue());
  return within(integers(Origin::Constant), value, value);
}

/// Of a value that is one or the other.
Facts either(const Facts &a, const Facts &b) {
  auto isExact = [](const Facts &facts) {
    return facts.hasExactElements || (facts.origin != Origin::Activation && !facts.fitsBFloat16());
  };
  return {std::max(a.origin, b.origin), a.isWhole && b.isWhole,       a.canBeNan || b.canBeNan,
          isExact(a) || isExact(b),     std::min(a.lowest, b.lowest), std::max(a.highest, b.highest),
          a.isCombined || b.isCombined};
}

Facts timesRange(Facts facts, const Facts &a, const Facts &b) {
  std::array corners{a.lowest * b.lowest, a.lowest * b.highest, a.highest * b.lowest, a.highest * b.highest};
  if (llvm::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return unbounded(facts);
  return within(facts, *llvm::min_element(corners), *llvm::max_element(corners));
}

/// Weights are given up at their first fraction.
Facts ofConstant(Value tensor) {
  if (TypedAttr splat = splatOf(tensor))
    return ofNumber(splat);
  Type element = elementTypeOf(tensor);
  auto real = dyn_cast<FloatType>(element);
  Facts unknown = real ? Facts() : integers(Origin::Constant);
  unsigned width = element.getIntOrFloatBitWidth();
  std::optional<StoredData> data = width > 8 && width <= 64 ? StoredData::of(tensor) : std::nullopt;
  if (!data)
    return unknown;
  Facts all = within(integers(Origin::Constant), 0, 0);
  for (int64_t position = 0, count = typeOf(tensor).getNumElements(); position < count; ++position) {
    uint64_t bits = data->bitsAt(position);
    double number = !real             ? static_cast<double>(llvm::SignExtend64(bits, width))
                    : element.isF32() ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                      : APFloat(real.getFloatSemantics(), APInt(width, bits)).convertToDouble();
    if (!ofNumber(number).isWhole)
      return unknown;
    all = within(all, std::min(all.lowest, number), std::max(all.highest, number));
  }
  return all;
}

/// An integer is no data, however it was found. Only the sums of a quantised layer are activations.
Facts asType(Facts facts, Type type) {
  if (isa<FloatType>(type))
    return facts;
  Origin last = type.getIntOrFloatBitWidth() <= 8    ? Origin::Code
                : facts.origin == Origin::Activation ? Origin::Activation
                                                     : Origin::Position;
  return within(integers(std::min(facts.origin, last)), facts.lowest, facts.highest);
}

} // namespace

Origins::Origins(func::FuncOp function) {
  for (Value argument : function.getArguments())
    if (isa<RankedTensorType>(argument.getType()))
      facts_[argument] = asType({.origin = Origin::Data}, elementTypeOf(argument));
  for (Operation &op : function.getOps()) {
    auto record = [&](Facts facts) { facts_[op.getResult(0)] = facts; };
    if (auto generic = dyn_cast<GenericOp>(op))
      visit(generic);
    else if (auto view = dyn_cast<ViewOp>(op))
      record(ofView(view));
    else if (isa<ShardOp, ExchangeOp>(op))
      record(of(op.getOperand(0)));
    else if (isa<IotaOp>(op))
      record(integers(Origin::Position));
    else if (isa<arith::ConstantOp>(op) && isa<RankedTensorType>(op.getResult(0).getType()))
      record(ofConstant(op.getResult(0)));
  }
}

Facts Origins::ofView(ViewOp view) const {
  Facts facts = of(view.getSource());
  if (facts.origin == Origin::Constant && !view.getIndices().empty())
    facts.origin = facts.fitsBFloat16() ? Origin::Code : facts.isWhole ? Origin::Position : Origin::Data;
  return asType(view.getFill() ? either(facts, ofNumber(*view.getFill())) : facts, elementTypeOf(view));
}

ProductKind Origins::kindOf(GenericOp product) const {
  Facts left = of(product.getInputs()[0]), right = of(product.getInputs()[1]);
  Origin origin = std::max(left.origin, right.origin);
  if (left.isWholeWithin(kLargestExactOperand) && right.isWholeWithin(kLargestExactOperand))
    return ProductKind::Count;
  // A mask picks or adds up the other operand's numbers. Two operands of 8 bits are a layer that has been quantised.
  auto isQuantised = [](const Facts &operand) {
    return operand.isWholeWithin(kLargestCountOfBFloat16) && !operand.isWholeWithin(1);
  };
  if (left.isWhole && right.isWhole && (origin == Origin::Position || !isQuantised(left) || !isQuantised(right)))
    return ProductKind::Whole;
  auto isPosition = [](const Facts &operand) {
    return operand.origin == Origin::Position ||
           (operand.origin == Origin::Constant && operand.isWhole && !operand.fitsBFloat16());
  };
  bool isShort = llvm::product_of(product.getReducedShape()) <= kMostCoordinates;
  return origin != Origin::Activation &&
                 (isShort || origin == Origin::Constant || isPosition(left) || isPosition(right))
             ? ProductKind::Coordinates
             : ProductKind::Layer;
}

void Origins::visit(GenericOp generic) {
  auto factsOf = [&](ValueRange tensors) { return llvm::map_to_vector(tensors, [&](Value each) { return of(each); }); };
  SmallVector<Facts> values = visit(generic.getBody(), factsOf(generic.getInputs()));
  if (generic.isReduction()) {
    SmallVector<Facts> terms = values;
    values = visit(generic.getCombiner(), llvm::to_vector(llvm::concat<Facts>(terms, terms)));
    Facts length = ofNumber(static_cast<double>(llvm::product_of(generic.getReducedShape())));
    for (auto [total, term, step] :
         llvm::zip_equal(values, terms, generic.getCombiner().front().back().getOperands())) {
      bool adds = values.size() == 1 && isa_and_present<arith::AddFOp, arith::AddIOp>(step.getDefiningOp());
      total = adds ? timesRange(total, term, length) : alternativesOf(step).empty() ? unbounded(total) : total;
      if (adds && term.origin == Origin::Code && term.isWholeWithin(1))
        total.origin = Origin::Position;
      // An empty reduction gives its identity.
      if (length.highest == 0)
        total = {};
    }
  }
  if (isFloatProduct(generic)) {
    if (ProductKind kind = kindOf(generic); kind == ProductKind::Layer || kind == ProductKind::Coordinates)
      values[0] = {.origin = kind == ProductKind::Layer ? Origin::Activation : Origin::Data, .isCombined = true};
  }
  if (generic.isSumOfProducts() && !holdsFloats(generic.getInputs()[0]) && kindOf(generic) == ProductKind::Layer)
    values[0].origin = Origin::Activation;
  if (!generic.getEpilogue().empty()) {
    values.append(factsOf(generic.getEpilogueInputs()));
    values = visit(generic.getEpilogue(), values);
  }
  for (auto [result, facts] : llvm::zip_equal(generic.getResults(), values))
    facts_[result] = facts;
}

SmallVector<Facts> Origins::visit(Region &region, ArrayRef<Facts> arguments) {
  for (auto [argument, facts] : llvm::zip_equal(region.getArguments(), arguments))
    facts_[argument] = facts;
  for (Operation &op : region.front().without_terminator())
    for (Value result : op.getResults()) {
      Facts facts = asType(ofScalar(result), result.getType());
      facts_[result] = facts;
    }
  return llvm::map_to_vector(region.front().back().getOperands(), [&](Value scalar) { return of(scalar); });
}

Facts Origins::asNumber(Value scalar, bool isSigned) const {
  Facts facts = of(scalar);
  if (isa<FloatType>(scalar.getType()))
    return facts;
  double count = std::ldexp(1, static_cast<int>(scalar.getType().getIntOrFloatBitWidth()));
  double lowest = isSigned ? -count / 2 : 0, highest = lowest + count - 1;
  return facts.lowest >= lowest && facts.highest <= highest ? facts : within(facts, lowest, highest);
}

Facts Origins::ofScalar(Value scalar) const {
  Operation *op = scalar.getDefiningOp();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return ofNumber(constant.getValue());
  Facts result;
  SmallPtrSet<Value, 2> varying;
  for (Value operand : op->getOperands()) {
    result.origin = std::max(result.origin, of(operand).origin);
    result.isCombined |= of(operand).isCombined;
    if (!operand.getDefiningOp<arith::ConstantOp>())
      varying.insert(operand);
  }
  result.isCombined |= varying.size() > 1;
  Facts a = asNumber(op->getOperands().front(), true), b = asNumber(op->getOperands().back(), true);

  if (isa<arith::MaximumFOp, arith::MaxSIOp>(op))
    return within(either(a, b), std::max(a.lowest, b.lowest), std::max(a.highest, b.highest));
  if (isa<arith::MinimumFOp, arith::MinSIOp>(op))
    return within(either(a, b), std::min(a.lowest, b.lowest), std::min(a.highest, b.highest));
  if (SmallVector<Value> alternatives = alternativesOf(scalar); !alternatives.empty()) {
    Facts any = of(alternatives.front());
    for (Value other : llvm::drop_begin(alternatives))
      any = either(any, of(other));
    if (isa<arith::SelectOp>(op))
      any.origin = result.origin;
    return any;
  }
  if (isa<arith::SIToFPOp, arith::ExtSIOp, arith::TruncIOp, arith::TruncFOp>(op))
    return a;
  if (isa<arith::UIToFPOp, arith::ExtUIOp>(op))
    return asNumber(op->getOperand(0), false);
  if (isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp, arith::FPToSIOp, arith::FPToUIOp>(op))
    return within({a.isDiscrete() ? a.origin : Origin::Code, true, a.canBeNan}, std::floor(a.lowest),
                  std::ceil(a.highest));
  if (isa<arith::BitcastOp>(op))
    return {.origin = Origin::Data};

  if (!isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp, arith::MulFOp, arith::MulIOp, arith::NegFOp,
           math::AbsFOp>(op))
    return result;
  result.isWhole = a.isWhole && b.isWhole;
  result.canBeNan = a.canBeNan || b.canBeNan;
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    return within(result, a.lowest + b.lowest, a.highest + b.highest);
  if (isa<arith::SubFOp, arith::SubIOp>(op))
    return within(result, a.lowest - b.highest, a.highest - b.lowest);
  if (isa<arith::MulFOp, arith::MulIOp>(op))
    return timesRange(result, a, b);
  return isa<arith::NegFOp>(op) ? within(result, -a.highest, -a.lowest)
                                : within(result, 0, std::max(-a.lowest, a.highest));
}

} // namespace tilewright::tt
