#include "tilewright/target/Lookup.h"
#include "tilewright/tt/Primitives.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

TargetAttr findTargetAttr(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto target = isa<ModuleOp>(op) ? op->getAttrOfType<TargetAttr>(kTargetAttribute) : nullptr)
      return target;
  return nullptr;
}

/// Every chip that a `#tt.target` can name, by architecture and by rows less one.
std::vector<std::vector<Chip>> listChips() {
  std::vector<std::vector<Chip>> chips;
  for (Architecture architecture : kArchitectures) {
    std::vector<Chip> &byRows = chips.emplace_back();
    for (int64_t rows = 1, most = describeChip(architecture, 1).mostWorkerRows; rows <= most; ++rows)
      byRows.push_back(describeChip(architecture, rows));
  }
  return chips;
}

} // namespace

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> error, StringRef name, StringRef architecture,
                                 unsigned workerRows, unsigned meshRows, unsigned meshColumns, unsigned links,
                                 bool firstIsRing, bool secondIsRing) {
  std::optional<Architecture> known = findArchitecture(architecture);
  if (!known)
    return error() << "unknown architecture '" << architecture << "'; use " << listArchitectures();
  if (int64_t most = describeChip(*known, 1).mostWorkerRows; workerRows < 1 || workerRows > most)
    return error() << "a " << architecture << " has 1 to " << most << " rows of workers, not " << workerRows;
  absl::Status status = tilewright::verify(Mesh{{meshRows, meshColumns}, links, {firstIsRing, secondIsRing}});
  return status.ok() ? success() : error() << std::string(status.message());
}

Target targetOf(Operation *op) {
  TargetAttr target = findTargetAttr(op);
  return target ? Target{target.getName().str(), chipOf(op), meshOf(op)} : Target();
}

const Chip &chipOf(Operation *op) {
  static const std::vector<std::vector<Chip>> kChips = listChips();
  static const Chip kDefault = defaultChip();
  TargetAttr target = findTargetAttr(op);
  std::optional<Architecture> architecture = target ? findArchitecture(target.getArchitecture()) : std::nullopt;
  return architecture ? kChips[static_cast<size_t>(*architecture)][target.getWorkerRows() - 1] : kDefault;
}

Mesh meshOf(Operation *op) {
  TargetAttr target = findTargetAttr(op);
  if (!target)
    return {};
  return {{target.getMeshRows(), target.getMeshColumns()},
          target.getLinks(),
          {target.getFirstIsRing(), target.getSecondIsRing()}};
}

int64_t workersOf(Operation *op) { return chipOf(op).workers(); }

void setTarget(Operation *module, const Target &target) {
  const Mesh &mesh = target.mesh;
  module->setAttr(kTargetAttribute, TargetAttr::get(module->getContext(), target.name, nameOf(target.chip.architecture),
                                                    target.chip.workerRows, mesh.extents[0], mesh.extents[1],
                                                    mesh.links, mesh.rings[0], mesh.rings[1]));
}

} // namespace tilewright::tt
