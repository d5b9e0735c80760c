#include "tilewright/tt/Precision.h"

#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// One for each node of `op`, or else just `general`. The module's `attribute` lists the choices.
template <typename Choice>
SmallVector<Choice> choicesFor(Operation *op, StringRef attribute, Choice general,
                               std::optional<Choice> (*parse)(StringRef)) {
  auto module = op->getParentOfType<ModuleOp>();
  auto choices = module ? module->getAttrOfType<ArrayAttr>(attribute) : nullptr;
  SmallVector<Choice> chosen;
  for (StringRef name : choices ? nodeNamesOf(op) : SmallVector<StringRef>()) {
    chosen.push_back(general);
    for (Attribute choice : choices)
      if (auto pair = dyn_cast<ArrayAttr>(choice); pair && pair.size() == 2 &&
                                                   llvm::all_of(pair, llvm::IsaPred<StringAttr>) &&
                                                   matchesNode(cast<StringAttr>(pair[0]), name))
        chosen.back() = parse(cast<StringAttr>(pair[1])).value_or(general);
  }
  return chosen.empty() ? SmallVector{general} : chosen;
}

SmallVector<Format> precisionsOf(Operation *op, Format general) {
  return choicesFor(op, kNodePrecisionsAttribute, general, parsePrecision);
}

} // namespace

std::optional<Format> parsePrecision(StringRef name) {
  std::optional<Format> format = symbolizeFormat(name);
  return format == Format::I32 ? std::nullopt : format;
}

Format precisionOfFunction(Operation *function) {
  auto name = function->getAttrOfType<StringAttr>(kPrecisionAttribute);
  return parsePrecision(name ? name.strref() : "").value_or(Format::F32);
}

SmallVector<StringRef> nodeNamesOf(Operation *op) {
  SmallVector<StringRef> names;
  op->getLoc()->walk([&](Location part) {
    auto named = dyn_cast<NameLoc>(part);
    if (named)
      names.push_back(named.getName());
    return named ? WalkResult::skip() : WalkResult::advance();
  });
  return names;
}

bool matchesNode(StringRef pattern, StringRef name) {
  if (pattern == name)
    return true;
  std::optional<llvm::GlobPattern> glob = llvm::expectedToStdOptional(llvm::GlobPattern::create(pattern));
  return glob && glob->match(name);
}

Format chosenPrecisionOf(Operation *op, Format general) { return precisionsOf(op, general).front(); }

Fidelity chosenFidelityOf(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  auto name = module ? module->getAttrOfType<StringAttr>(kFidelityAttribute) : nullptr;
  Fidelity general = symbolizeFidelity(name ? name.strref() : "").value_or(Fidelity::HiFi3);
  return choicesFor<Fidelity>(op, kNodeFidelitiesAttribute, general, symbolizeFidelity).front();
}

bool wantsFullPrecision(Operation *op, Format general) {
  return llvm::is_contained(precisionsOf(op, general), Format::F32);
}

Format exactFormatOf(Type element) {
  return isa<FloatType>(element) ? Format::F32 : element.isInteger(1) ? Format::BF16 : Format::I32;
}

Format formatOf(Value tensor) {
  while (!tilesOf(tensor) && isa_and_present<ViewOp, ShardOp, ExchangeOp, PieceOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  if (TilesAttr tiles = tilesOf(tensor))
    return tiles.getFormat();
  if (!isa<FloatType>(elementTypeOf(tensor)))
    return exactFormatOf(elementTypeOf(tensor));
  if (auto generic = tensor.getDefiningOp<GenericOp>())
    return generic.getResultFormat().value_or(Format::F32);
  if (Operation *constant = tensor.getDefiningOp())
    return constant->hasAttr(kRoundedAttribute) ? Format::BF16 : Format::F32;
  auto argument = cast<BlockArgument>(tensor);
  auto function = dyn_cast_if_present<func::FuncOp>(argument.getOwner()->getParentOp());
  return function && function.getArgAttr(argument.getArgNumber(), kRoundedAttribute) ? Format::BF16 : Format::F32;
}

bool isRounded(Value tensor) { return isa<FloatType>(elementTypeOf(tensor)) && formatOf(tensor) == Format::BF16; }

void multiplyLike(GenericOp made, GenericOp model) {
  if (!made.isSumOfProducts())
    return;
  made.setOperandFormatAttr(model.getOperandFormatAttr());
  made.setPhasesAttr(model.getPhasesAttr());
}

bool hasOrderedOperands(GenericOp product) {
  return product.getOperandFormat() &&
         (product.getOperandFormat() != Format::BF16 || product.getFidelity() < Fidelity::HiFi3);
}

void holdLike(Value tensor, Value source) {
  if (auto generic = tensor.getDefiningOp<GenericOp>(); generic && isRounded(source))
    generic.setResultFormat(Format::BF16);
}

SmallVector<Value> alternativesOf(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (isa_and_present<arith::SelectOp>(op))
    return op->getOperands().drop_front();
  if (isa_and_present<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp, arith::ExtFOp>(op))
    return op->getOperands();
  if (!isa_and_present<arith::BitcastOp>(op) || !isa<FloatType>(scalar.getType()))
    return {};
  // A concatenation joins the bits of its pieces, of which all but one are zero.
  SmallVector<Value> pieces;
  auto addPiece = [&](Value bits) {
    auto cast = bits.getDefiningOp<arith::BitcastOp>();
    if (cast)
      pieces.push_back(cast.getIn());
    return cast && isa<FloatType>(cast.getIn().getType());
  };
  Value bits = op->getOperand(0);
  for (; auto join = bits.getDefiningOp<arith::OrIOp>(); bits = join.getLhs())
    if (!addPiece(join.getRhs()))
      return {};
  return addPiece(bits) ? pieces : SmallVector<Value>();
}

APFloat withinBFloat16(const APFloat &value) {
  APFloat largest(APFloat::getLargest(APFloat::BFloat(), value.isNegative()).convertToFloat());
  return value.isFinite() && abs(value) > abs(largest) ? largest : value;
}

bool fitsBFloat16(const APFloat &value) {
  bool losesBits = false;
  APFloat(value).convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesBits);
  return !losesBits && !value.isNaN();
}

LogicalResult RoundOp::verify() {
  return getFormat() == Format::F32 || getFormat() == Format::BF16 ? success()
                                                                   : emitOpError("can only round to f32 or bf16");
}

OpFoldResult RoundOp::fold(FoldAdaptor adaptor) {
  auto earlier = getInput().getDefiningOp<RoundOp>();
  auto constant = dyn_cast_if_present<FloatAttr>(adaptor.getInput());
  bool changesNothing = (earlier && (earlier.getFormat() == Format::BF16 || getFormat() == Format::F32)) ||
                        (constant && (getFormat() == Format::F32 || fitsBFloat16(constant.getValue())));
  return changesNothing ? getInput() : Value();
}

} // namespace tilewright::tt
