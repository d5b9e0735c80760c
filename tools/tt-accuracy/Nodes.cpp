#include "tools/tt-accuracy/Nodes.h"

#include "tilewright/passes/Control.h"
#include "tilewright/tt/Marks.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright::accuracy {
namespace {

std::string nameOf(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : tt::placeNameOf(location);
}

/// The ops of the nodes and the constants that those need, in the model's order.
SetVector<Operation *> opsBehind(ArrayRef<Node> nodes, const SetVector<Value> &given) {
  SetVector<Operation *> ops;
  for (const Node &node : nodes)
    ops.insert_range(node.ops);
  for (size_t next = 0; next < ops.size(); ++next)
    for (Value operand : ops[next]->getOperands())
      if (!given.contains(operand))
        ops.insert(operand.getDefiningOp());
  return topologicalSort(ops);
}

} // namespace

Variables::Variables(func::FuncOp model) {
  model.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool holdsNodes = op == model || isControlFlow(op);
    if (holdsNodes || areReadBy(*op))
      values_.insert_range(op->getResults());
    if (!holdsNodes)
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      values_.insert_range(region.getArguments());
    return WalkResult::advance();
  });
}

bool Variables::areReadBy(Operation &op) const {
  return llvm::any_of(op.getOperands(), [&](Value operand) { return values_.contains(operand); });
}

std::vector<Node> Variables::nodesAmong(llvm::iterator_range<Block::iterator> ops) const {
  std::vector<Node> nodes;
  DenseMap<Operation *, size_t> owners;
  for (Operation &op : ops) {
    if (isa<tensor::ExtractOp>(op) || !areReadBy(op))
      continue;
    if (nodes.empty() || nodes.back().ops.back()->getLoc() != op.getLoc())
      nodes.push_back({nameOf(op.getLoc())});
    nodes.back().ops.push_back(&op);
    owners[&op] = nodes.size();
  }
  for (Node &node : nodes) {
    auto isForeign = [&](Operation *op) { return owners.lookup(op) != owners.lookup(node.ops.front()); };
    for (Operation *op : node.ops) {
      for (Value operand : op->getOperands())
        if (values_.contains(operand) && isForeign(operand.getDefiningOp()) &&
            !llvm::is_contained(node.operands, operand))
          node.operands.push_back(operand);
      for (Value result : op->getResults())
        if (llvm::any_of(result.getUsers(), isForeign))
          node.results.push_back(result);
    }
  }
  llvm::erase_if(nodes, [](const Node &node) { return node.results.empty(); });
  return nodes;
}

Excerpt::Excerpt(ArrayRef<Node> nodes) {
  SetVector<Value> given;
  for (const Node &node : nodes) {
    for (Value operand : node.operands)
      if (!llvm::is_contained(results, operand))
        given.insert(operand);
    llvm::append_range(results, node.results);
  }
  operands.assign(given.begin(), given.end());

  auto whole = nodes[0].ops[0]->getParentOfType<ModuleOp>();
  module = ModuleOp::create(whole.getLoc());
  module.get()->setAttrs(whole->getAttrs());
  module.get()->removeAttr(tt::kExtentsAttribute);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function =
      func::FuncOp::create(builder, whole.getLoc(), "main",
                           builder.getFunctionType(ValueRange(operands).getTypes(), ValueRange(results).getTypes()));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  IRMapping copies;
  copies.map(operands, function.getArguments());
  for (Operation *op : opsBehind(nodes, given))
    builder.clone(*op, copies);
  func::ReturnOp::create(builder, whole.getLoc(),
                         llvm::map_to_vector(results, [&](Value result) { return copies.lookup(result); }));
}

} // namespace tilewright::accuracy
