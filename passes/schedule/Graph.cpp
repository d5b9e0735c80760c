#include "passes/schedule/Graph.h"

#include "passes/schedule/Ranges.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

using Node = Graph::Node;

bool isOnlyReadByGenerics(Value tensor) {
  return llvm::all_of(tensor.getUsers(), [](Operation *user) {
    return isa<GenericOp>(user) || (isa<ViewOp>(user) && isOnlyReadByGenerics(user->getResult(0)));
  });
}

bool canBeMember(const Node &node) {
  return node.work && node.work->kind != Workload::Kind::Copy && node.work->reducedAxis != kRows &&
         (!node.work->contraction || node.work->contraction->onMatrixUnit);
}

bool readsAnyOf(const Node &node, ArrayRef<size_t> tensors) {
  return llvm::any_of(llvm::concat<const size_t>(node.operands, node.indices),
                      [&](size_t tensor) { return llvm::is_contained(tensors, tensor); });
}

/// Whether `node` has the rows of `member`, and takes of the tensors `passed` only its own row.
bool takesOwnRows(const Node &node, const Node &member, ArrayRef<size_t> passed) {
  if (!canBeMember(node) || !canBeMember(member) || node.condition != member.condition ||
      node.work->tiles[kBatches] != member.work->tiles[kBatches] ||
      node.work->tiles[kRows] != member.work->tiles[kRows] ||
      llvm::any_of(node.indices, [&](size_t tensor) { return llvm::is_contained(passed, tensor); }))
    return false;
  return llvm::all_of_zip(node.operands, node.work->operands, [&](size_t tensor, const Operand &operand) {
    return !llvm::is_contained(passed, tensor) || operand.alignment.takesOwnRow();
  });
}

/// Moves the few nodes that stand between possible members, and need nothing of them, to before the first.
void gatherMembers(MutableArrayRef<Node> nodes) {
  constexpr size_t kMostPassed = 4;
  for (size_t first = 0, end = 0; first < nodes.size(); first = end) {
    SmallVector<size_t, 4> made(nodes[first].results);
    end = first + 1;
    for (size_t next = end; next < std::min(nodes.size(), end + kMostPassed + 1) && end - first < kMostMembers;
         ++next) {
      if (!readsAnyOf(nodes[next], made) && nodes[next].work && nodes[next].condition == nodes[first].condition)
        continue;
      if (!takesOwnRows(nodes[next], nodes[first], made))
        break;
      for (const Node &passed : nodes.slice(end, next - end))
        hoist(passed.op, nodes[first].op);
      std::rotate(&nodes[first], &nodes[end], &nodes[next]);
      first += next - end;
      end = next + 1;
      made.append(nodes[next].results);
    }
  }
}

/// Whether `map`, the last reader of a contraction's result, takes that tile for tile, and fits half of Dst.
bool canWorkBeside(const Node &map, const Node &contraction) {
  const Workload &work = *map.work;
  return work.kind == Workload::Kind::Map && work.tiles == contraction.work->tiles && !work.spills &&
         work.matrixSteps == MatrixSteps::None && work.operands.size() + map.results.size() <= kDstSlots / 2 + 1 &&
         llvm::all_of_zip(map.operands, work.operands, [&](size_t tensor, const Operand &operand) {
           return tensor != contraction.results[0] || operand.alignment.hasColumns(work.tiles[kColumns]);
         });
}

} // namespace

Circumstances circumstancesOf(GenericOp generic, const LoneRows &loneRows) {
  return {loneRows.rowsOf(generic), hasNarrowOperands(generic), isSafeSum(generic)};
}

SmallVector<Value, 2> overwritableOperandsOf(GenericOp generic) {
  if (generic.getNumResults() != 1 || isPlainCopy(generic))
    return {};
  return llvm::filter_to_vector<2>(
      generic.isReduction() ? generic.getEpilogueInputs() : generic.getInputs(), [&](Value operand) {
        auto reads = [&](Value other) { return llvm::is_contained(sourcesOf(other), operand); };
        return operand.getType() == generic.getResult(0).getType() &&
               llvm::count_if(generic->getOperands(), reads) == 1;
      });
}

Graph::Graph(func::FuncOp function, Workloads &workloads) {
  DenseMap<Value, size_t> numbers;
  auto numberOf = [&](Value tensor) {
    if (!tilesOf(tensor))
      return kNoTensor;
    auto [entry, isNew] = numbers.try_emplace(tensor, tensors.size());
    if (isNew)
      tensors.push_back({tensor, tilesIn(shapeOf(tensor)), tileBytesOf(tilesOf(tensor).getFormat())});
    return entry->second;
  };
  LoneRows loneRows(function);
  Conditions conditions = findConditions(function);
  hoistFlags(function, conditions);
  for (Operation &op : function.getOps()) {
    if (!isa<GenericOp, tt::ExchangeOp, tt::UpdateOp>(op))
      continue;
    Node &node = nodes.emplace_back(Node{.op = &op, .condition = conditions.lookup(&op)});
    for (Value operand : op.getOperands()) {
      SmallVector<Value> sources = sourcesOf(operand);
      node.operands.push_back(numberOf(sources.front()));
      llvm::append_range(node.indices, llvm::map_range(llvm::drop_begin(sources), numberOf));
    }
    for (Value result : op.getResults()) {
      node.results.push_back(numberOf(result));
      if (!isa<tt::UpdateOp>(op) && llvm::none_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>))
        tensors.back().destination =
            isa<GenericOp>(op) && isOnlyReadByGenerics(result) ? Destination::WithWorkers : Destination::Interleaved;
    }
    if (auto generic = dyn_cast<GenericOp>(op)) {
      node.work = &workloads.of(generic, circumstancesOf(generic, loneRows));
      llvm::append_range(node.overwritable, llvm::map_range(overwritableOperandsOf(generic), numberOf));
    }
  }

  gatherMembers(nodes);
  for (auto [position, node] : llvm::enumerate(nodes))
    for (size_t tensor : llvm::concat<size_t>(node.operands, node.indices, node.results))
      if (tensor != kNoTensor)
        tensors[tensor].lastNode = position;
  for (auto [position, node] : llvm::enumerate(nodes)) {
    auto canBePassed = [&, position = position, &node = node](size_t result) {
      size_t last = tensors[result].lastNode;
      return tensors[result].destination == Destination::WithWorkers && last > position &&
             last < position + kMostMembers &&
             llvm::all_of(
                 ArrayRef(nodes).slice(position + 1, last - position),
                 [&](const Node &later) { return takesOwnRows(later, node, result); });
    };
    if (node.work && node.work->contraction && node.work->operands[0].alignment.isParallel())
      tensors[node.operands[0]].isLeftOperand = true;
    node.canPassRows = llvm::all_of(node.results, canBePassed);
    if (!node.canPassRows || !node.work->contraction)
      continue;
    if (size_t last = tensors[node.results[0]].lastNode; canWorkBeside(nodes[last], node))
      nodes[last].besideDistance = last - position;
  }
}

} // namespace tilewright::sched
