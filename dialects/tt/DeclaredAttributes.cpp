// Every `tt.` attribute that is not part of an op's definition. The header that names each says what it means.

#include "tilewright/tt/AttributeTable.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Fallback.h"
#include "tilewright/tt/Marks.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Rough.h"
#include "tilewright/tt/SharedWeights.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

bool namesPrecision(Attribute value) { return isa<StringAttr>(value) && parsePrecision(cast<StringAttr>(value)); }
bool namesFidelity(Attribute value) { return isa<StringAttr>(value) && symbolizeFidelity(cast<StringAttr>(value)); }

bool namesRole(Attribute value) {
  auto role = dyn_cast<StringAttr>(value);
  return role && llvm::is_contained({kSeamRole, kSearchRole, kExactSearchRole}, role.strref());
}

template <bool (*IsChoice)(Attribute)>
bool isNodeChoice(Attribute value) {
  auto pair = dyn_cast<ArrayAttr>(value);
  return pair && pair.size() == 2 && isa<StringAttr>(pair[0]) && IsChoice(pair[1]);
}

constexpr unsigned kOnPort = kOnArgument | kOnResult;

constexpr DeclaredAttribute kTable[] = {
    {kTargetAttribute, kOnModule, {"a #tt.target", isKind<TargetAttr>}},
    {kCheckpointAttribute, kOnModule, {"as --emit wrote it", isKind<DictionaryAttr>}},
    {kManifestAttribute, kOnModule, {"a dictionary", isKind<DictionaryAttr>}},
    {kExtentsAttribute, kOnModule, {"as --emit wrote it", isKind<ArrayAttr>}},
    {kCodeReserveAttribute, kOnModule, kCountType},

    {kNameAttribute, kOnPort, kStringType},
    {kTypeAttribute, kOnPort, {"a type", isKind<TypeAttr>}},
    {kHighWordsAttribute, kOnPort, kUnitType},

    {kNodePrecisionsAttribute, kOnModule, {"a list of [node, precision]", isListOf<isNodeChoice<namesPrecision>>}},
    {kNodeFidelitiesAttribute, kOnModule, {"a list of [node, fidelity]", isListOf<isNodeChoice<namesFidelity>>}},
    {kFidelityAttribute, kOnModule, {"the name of a fidelity", namesFidelity}},
    {kPrecisionAttribute, kOnFunction, {"the name of a precision", namesPrecision}},
    {kPreciseAttribute, kOnPort, kUnitType},
    {kRoundedAttribute, kOnPort | kOnConstant, kUnitType},
    {kRoleAttribute, kOnOtherOp, {R"("seam", "search" or "exact_search")", namesRole}},
    {kFallbackAttribute, kOnOtherOp, kUnitType},
    {kRoughAttribute, kOnOtherOp, kUnitType},

    {kPerChipAttribute, kOnFunction, kUnitType},
    {kShardAttribute, kOnPort, {R"(a string such as "0,_")", isKind<StringAttr>}},
    {kSplitsAttribute, kOnPort, {"a list of #tt.split", isListOf<isKind<SplitAttr>>}},
    {kKeptAttribute, kOnConstant, kUnitType},

    {kVariableAttribute, kOnPort, kUnitType},
    {kFlagAttribute, kOnOtherOp, {"the name of a variable", isKind<StringAttr>}},
    {kRoundsAttribute, kOnOtherOp, kUnitType},

    {kFeedsAttribute, kOnResult, {"the name of an input", isKind<StringAttr>}},
    {kStateAttribute, kOnArgument, kUnitType},
    {kWeightsOnceAttribute, kOnModule, {"a unit", isKind<UnitAttr>}},
    {kUpdatesAttribute, kOnResult, {"a list", isKind<ArrayAttr>}},
};

} // namespace

LogicalResult TTDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, placeOf(op), attribute);
}

LogicalResult TTDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, kOnArgument, attribute);
}

LogicalResult TTDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned, NamedAttribute attribute) {
  return verifyDeclared(kTable, op, kOnResult, attribute);
}

} // namespace tilewright::tt
