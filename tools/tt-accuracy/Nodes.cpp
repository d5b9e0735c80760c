#include "tools/tt-accuracy/Nodes.h"

#include "tilewright/tt/Primitives.h"

using namespace mlir;

namespace tilewright::accuracy {
namespace {

std::string nameOf(Location location) {
  auto named = location->findInstanceOf<NameLoc>();
  return named ? named.getName().str() : tt::placeNameOf(location);
}

/// The ops of the nodes and the constants that those need, in the model's order.
SmallVector<Operation *> opsBehind(ArrayRef<Node> nodes, const SetVector<Value> &given) {
  SetVector<Operation *> ops;
  for (const Node &node : nodes)
    ops.insert_range(node.ops);
  for (size_t next = 0; next < ops.size(); ++next)
    for (Value operand : ops[next]->getOperands())
      if (!given.contains(operand))
        ops.insert(operand.getDefiningOp());
  SmallVector<Operation *> sorted(ops.begin(), ops.end());
  llvm::sort(sorted, [](Operation *first, Operation *second) { return first->isBeforeInBlock(second); });
  return sorted;
}

} // namespace

std::vector<Node> listNodes(func::FuncOp model) {
  constexpr size_t kInput = SIZE_MAX;
  std::vector<Node> nodes;
  DenseMap<Value, size_t> makers;
  for (Value argument : model.getArguments())
    makers[argument] = kInput;
  auto pass = [&](Value value, size_t reader) {
    auto maker = makers.find(value);
    if (maker == makers.end() || maker->second == reader)
      return;
    if (reader < nodes.size() && !llvm::is_contained(nodes[reader].operands, value))
      nodes[reader].operands.push_back(value);
    if (maker->second != kInput && !llvm::is_contained(nodes[maker->second].results, value))
      nodes[maker->second].results.push_back(value);
  };
  for (Operation &op : model.front().without_terminator()) {
    if (llvm::none_of(op.getOperands(), [&](Value operand) { return makers.contains(operand); }))
      continue;
    if (nodes.empty() || nodes.back().ops.back()->getLoc() != op.getLoc())
      nodes.push_back({nameOf(op.getLoc())});
    nodes.back().ops.push_back(&op);
    for (Value operand : op.getOperands())
      pass(operand, nodes.size() - 1);
    for (Value result : op.getResults())
      makers[result] = nodes.size() - 1;
  }
  for (Value output : model.front().getTerminator()->getOperands())
    pass(output, nodes.size());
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
