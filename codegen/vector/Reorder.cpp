// Changes to a sweep's order, before registers are assigned.
#include "codegen/vector/Sweep.h"

#include <map>

namespace tilewright::vector {

using enum LaneOpcode;

void hoistStores(Sweep &sweep) {
  // Each node's place is its own index, or for a store that of the last node that it must follow.
  std::vector<size_t> definitions(sweep.values);
  llvm::SmallDenseMap<int, size_t> lastAccess;
  std::multimap<size_t, Node> placed;
  for (auto [index, node] : llvm::enumerate(sweep.nodes)) {
    size_t place = node.opcode == Store ? std::max(definitions[node.inputs[0]], lastAccess[node.immediates[0]]) : index;
    if (node.opcode == Load || node.opcode == Store)
      lastAccess[node.immediates[0]] = place;
    for (int output : node.outputs)
      definitions[output] = index;
    placed.emplace(place, std::move(node));
  }
  for (auto [node, entry] : llvm::zip(sweep.nodes, placed))
    node = std::move(entry.second);
}

std::optional<Sweep> interleaveTrips(const Sweep &sweep) {
  if (sweep.levels.empty() || sweep.levels.back().trips % 2 != 0)
    return std::nullopt;
  Level inner = sweep.levels.back();
  Sweep paired{sweep.levels, sweep.scratch, {}, sweep.values};
  paired.levels.pop_back();
  if (inner.trips > 2)
    paired.levels.push_back({inner.trips / 2, inner.step * 2});

  // A value that is the same on both trips is its own twin.
  std::vector<int> twins(sweep.values);
  for (const Node &node : sweep.nodes) {
    paired.nodes.push_back(node);
    Node twin = node;
    for (int &input : twin.inputs)
      input = twins[input];
    int moved = node.opcode == Row ? inner.rows() : node.opcode == Column ? inner.columns() : 0;
    if (moved) {
      twin = {AddImmediate, {moved}, node.outputs, node.outputs};
    } else if (node.opcode == Load || node.opcode == Store) {
      twin.immediates[0] += inner.step;
    } else if (twin.inputs == node.inputs) {
      for (int output : node.outputs)
        twins[output] = output;
      continue;
    }
    for (int &output : twin.outputs)
      output = twins[output] = paired.values++;
    paired.nodes.push_back(std::move(twin));
  }
  return paired;
}

} // namespace tilewright::vector
