// Every `tensix.` attribute that is not part of an op's definition.

#include "tilewright/tensix/Dialect.h"
#include "tilewright/tensix/Marks.h"
#include "tilewright/tt/AttributeTable.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::tensix {
namespace {

bool namesThread(Attribute value) { return isa<StringAttr>(value) && symbolizeThread(cast<StringAttr>(value)); }

bool isLiveRange(Attribute value) {
  auto pair = dyn_cast<ArrayAttr>(value);
  auto numbers = pair && pair.size() == 2 && isa<StringAttr>(pair[0]) ? dyn_cast<DenseI64ArrayAttr>(pair[1]) : nullptr;
  return numbers && numbers.size() == 4;
}

constexpr DeclaredAttribute kTable[] = {
    {kUncheckedAttribute, kOnModule, kUnitType},
    {kWatchAttribute, kOnModule, kUnitType},
    {kThrottledAttribute, kOnModule, kUnitType},
    {kCheckedAttribute, kOnModule, kUnitType},
    {kSitesAttribute, kOnModule, {"a list of strings", isListOf<isKind<StringAttr>>}},
    {kLiveRangesAttribute, kOnModule, {"a list of names, each with four numbers", isListOf<isLiveRange>}},
    {kUnprovedAttribute, kOnModule | kOnCall | kOnOtherOp, kUnitType},
    {kThreadAttribute, kOnFunction, {"the name of a thread", namesThread}},
    {kNeedsAttribute, kOnCall, {"an array<i64>", isKind<DenseI64ArrayAttr>}},
    {kPredictedCyclesAttribute, kOnCall, kCountType},
};

} // namespace

LogicalResult TensixDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, placeOf(op), attribute);
}

LogicalResult TensixDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, kOnArgument, attribute);
}

LogicalResult TensixDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, kOnResult, attribute);
}

} // namespace tilewright::tensix
