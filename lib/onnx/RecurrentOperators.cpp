// Recurrent layers, as loops over their sequences.

#include "lib/onnx/Attention.h"
#include "lib/onnx/Layers.h"
#include "lib/onnx/Loops.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

using Activator = std::function<Tensor(Tensor)>;

/// Each activation takes the next of the alphas and betas, if it needs them.
SmallVector<Activator, 6> readActivations(Node &node, ArrayRef<StringRef> names) {
  auto given = [&](StringRef name) { return node.has(name) ? node.reals(name) : SmallVector<double>(); };
  std::array lists{given("activation_alpha"), given("activation_beta")};
  std::array<size_t, 2> used{};
  return llvm::map_to_vector<6>(names, [&](StringRef name) -> Activator {
    const Activation &activation = Activation::named(node, name);
    std::array<double, 2> values{};
    for (auto [value, usual, list, next] : llvm::zip(values, activation.defaults, lists, used))
      value = next < list.size() ? list[next++] : usual;
    return [&activation, values](Tensor x) { return activation.formula(x, values[0], values[1]); };
  });
}

/// One direction of a recurrent layer.
class Cell {
public:
  /// The hidden state, and for an LSTM the memory; each is [batch, hidden].
  using State = SmallVector<Tensor, 2>;

  Cell(Node &node, int64_t direction, ArrayRef<Activator> activations)
      : node_(node), direction_(direction), activations_(activations), size_(node.input(2).extent(-1)) {}

  /// This direction's part of an input whose first dimension is the direction.
  Tensor own(Tensor x) const { return x.widened().gather(node_.vector(direction_).reshape({}), 0); }
  Tensor gate(Tensor gates, int64_t i, int64_t count = 1) const { return gates.slice(-1, i * size_, count * size_); }

  /// The gates `first` to `first + count` of the product with the input (`i` is 1) or with the hidden state (2).
  Tensor project(Tensor x, size_t i, int64_t first, int64_t count) const {
    Tensor weights = own(node_.input(i)), sums = x.matmul(gate(weights.swap(0, 1), first, count));
    if (!node_.hasInput(3))
      return sums;
    return sums + gate(own(node_.input(3)).reshape({2, weights.extent(0)}).slice(0, i - 1, 1), first, count);
  }

  Tensor activate(size_t i, Tensor x) const {
    return activations_[i](node_.has("clip") ? x.clamp(-node_.real("clip"), node_.real("clip")) : x);
  }

  State stepPlain(Tensor fed, const State &state) const { return {activate(0, fed + project(state[0], 2, 0, 1))}; }

  State stepGru(Tensor fed, const State &state) const {
    Tensor hidden = state[0], gates = activate(0, gate(fed, 0, 2) + project(hidden, 2, 0, 2));
    Tensor kept = gate(gates, 0), reset = gate(gates, 1);
    Tensor recalled =
        node_.flag("linear_before_reset") ? reset * project(hidden, 2, 2, 1) : project(reset * hidden, 2, 2, 1);
    return {(kept.like(1) - kept) * activate(1, gate(fed, 2) + recalled) + kept * hidden};
  }

  State stepLstm(Tensor fed, const State &state) const {
    Tensor gates = fed + project(state[0], 2, 0, 4);
    auto opened = [&](int64_t i, Tensor memory) {
      return activate(0, node_.hasInput(7) ? gate(gates, i) + gate(own(node_.input(7)), i) * memory : gate(gates, i));
    };
    Tensor input = opened(0, state[1]),
           forget = node_.flag("input_forget") ? input.like(1) - input : opened(2, state[1]);
    Tensor memory = forget * state[1] + input * activate(1, gate(gates, 3));
    return {opened(1, memory) * activations_[2](memory), memory};
  }

private:
  Node &node_;
  int64_t direction_;
  ArrayRef<Activator> activations_;
  int64_t size_;
};

struct CellKind {
  int64_t gates;
  size_t states;
  SmallVector<StringRef> activations;
  Cell::State (Cell::*step)(Tensor fed, const Cell::State &state) const;
};

/// With `layout`, the batch comes first in every input and output but the weights.
Tensor sequenceFirst(Node &node, Tensor x) { return node.flag("layout") ? x.swap(0, 1) : x; }

/// All hidden states as [sequence, 1, batch, hidden] if they are wanted, then each last state as [1, batch, hidden].
SmallVector<Tensor> runCell(Node &node, const CellKind &kind, const Cell &cell, bool isBackward) {
  Tensor x = sequenceFirst(node, node.input(0)).widened(), fed = cell.project(x, 1, 0, kind.gates);
  Loop loop{.count = x.liveExtent(0), .areReversed = SmallVector<bool>(node.wantsOutput(0) ? 1 : 0, isBackward)};
  for (size_t i = 5; i < 5 + kind.states; ++i)
    loop.carried.push_back((node.hasInput(i) ? cell.own(sequenceFirst(node, node.input(i))) : x.like(0))
                               .broadcast({x.liveExtent(1), node.input(2).extent(-1)})
                               .value());
  auto tensorsOf = [&](ArrayRef<Value> values) {
    return llvm::map_to_vector<2>(values, [&](Value value) { return Tensor(node, value); });
  };
  Values lasts = loop.run(node, [&](const Step &step, ArrayRef<Value> carried) -> Loop::Outcome {
    Cell::State state = tensorsOf(carried), next = (cell.*kind.step)(step.pick(fed, 0, isBackward), state);
    Tensor shown = next[0];
    if (node.hasInput(4)) {
      Tensor isRunning = node.input(4).asWords().along(0, 2) > step.position(loop.count, isBackward);
      shown = isRunning.select(shown, 0);
      for (auto [now, before] : llvm::zip_equal(next, state))
        now = isRunning.select(now, before);
    }
    return {llvm::map_to_vector(next, std::mem_fn(&Tensor::value)),
            SmallVector<Tensor>(loop.areReversed.size(), shown)};
  });
  if (node.hasFailed())
    return {};
  SmallVector<Tensor> results{node.wantsOutput(0) ? Tensor(node, lasts.back()).unsqueeze(1) : Tensor()};
  Cell::State state = tensorsOf(ArrayRef(lasts).take_front(kind.states));
  for (Tensor last : state)
    // As in ONNX Runtime, an empty sequence ends in zeros, whatever its initial state.
    results.push_back((node.hasInput(4) ? (node.input(4).along(0, 2) > 0).select(last, 0) : last).unsqueeze(0));
  return results;
}

Tensor recur(Node &node, const CellKind &kind) {
  // Before opset 7, it said whether the first output is wanted.
  node.ignore({"output_sequence"});
  StringRef direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  size_t directions = direction == "bidirectional" ? 2 : 1, perCell = kind.activations.size();
  auto usual = llvm::to_vector(llvm::concat<const StringRef>(kind.activations, kind.activations));
  SmallVector<Activator, 6> activations =
      readActivations(node, node.has("activations") ? node.texts("activations") : usual);
  node.require(activations.size() >= directions * perCell, "each direction needs " + Twine(perCell) + " activations");
  int64_t size = node.input(2).extent(-1);
  node.require(node.input(0).rank() == 3 && node.integer("hidden_size", size) == size &&
                   node.input(1).shape() ==
                       Shape{static_cast<int64_t>(directions), kind.gates * size, node.input(0).extent(2)} &&
                   node.input(2).shape() == Shape{static_cast<int64_t>(directions), kind.gates * size, size},
               "the weights do not suit the input, the direction and hidden_size");
  if (!node.require(sequenceFirst(node, node.input(0)).liveExtent(0).highest() > 0, "the sequence is empty"))
    return {};

  SmallVector<SmallVector<Tensor, 2>> parts(1 + kind.states);
  for (size_t i = 0; i < directions; ++i) {
    Cell cell(node, i, ArrayRef(activations).slice(i * perCell, perCell));
    for (auto [part, result] : llvm::zip(parts, runCell(node, kind, cell, i == 1 || direction == "reverse")))
      if (result)
        part.push_back(result.cast(node.input(0).element()));
  }
  if (node.hasFailed())
    return {};
  for (size_t i = 1; i < parts.size(); ++i)
    node.setOutput(i, sequenceFirst(node, node.concat(parts[i], 0)));
  if (!node.wantsOutput(0))
    return {};
  Tensor history = node.concat(parts[0], 1);
  return node.flag("layout") ? history.transpose({2, 0, 1, 3}) : history;
}

/// [batch, steps, heads * width] as [batch, steps, `shared` heads, width].
Tensor headsOf(Node &node, size_t i, int64_t heads, int64_t shared) {
  node.require(node.input(i).rank() == 3 && node.input(i).extent(1) == node.input(0).extent(1),
               "input " + Twine(i) + " must have three dimensions, and the queries' length");
  return shareHeads(node, splitHeads(node, node.input(i).widened(), heads), shared).swap(1, 2);
}

/// Each head's state is a matrix that maps keys to values.
Tensor linearAttention(Node &node) {
  node.ignore({"chunk_size"});
  StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  bool decays = rule.starts_with("gated"), corrects = rule.ends_with("delta");
  node.require(node.hasInput(4) == decays && node.hasInput(5) == corrects,
               "decay and beta do not suit update_rule '" + rule + "'");
  int64_t queryHeads = node.integer("q_num_heads"), keyHeads = node.integer("kv_num_heads");
  int64_t heads = node.integer("v_num_heads", 0) ? node.integer("v_num_heads") : keyHeads;
  Tensor queries = headsOf(node, 0, queryHeads, std::max(queryHeads, heads));
  Tensor keys = headsOf(node, 1, keyHeads, heads), values = headsOf(node, 2, heads, heads);
  int64_t batch = queries.extent(0), steps = queries.extent(1), width = queries.extent(3);
  if (!node.require(queries.extent(2) % heads == 0, "the queries' heads cannot share the states"))
    return {};
  queries = queries.reshapeAxes(2, 3, {heads, queries.extent(2) / heads});
  Tensor decay = decays ? headsOf(node, 4, heads, heads).apply("exp") : Tensor();
  Shape shape{batch, heads, width, values.extent(3)};
  Tensor state = (node.hasInput(3) ? node.input(3).widened() : queries.like(0)).broadcast(shape);
  // Empty pieces give the shapes of the results if there is no step.
  SmallVector<Tensor> states{state.unsqueeze(1).slice(1, 0, 0)};
  SmallVector<Tensor> outputs{queries.slice(1, 0, 0).matmul(states[0])};
  Loop loop{steps, {}, {state.value()}, SmallVector<bool>(node.wantsOutput(2) ? 2 : 1)};
  auto advance = [&](const Step &step, ArrayRef<Value> carried) -> Loop::Outcome {
    Tensor now(node, carried[0]), key = step.pick(keys, 1), update = step.pick(values, 1).unsqueeze(2);
    if (decays)
      now = now * step.pick(decay, 1).unsqueeze(3);
    if (corrects)
      update =
          (update - key.unsqueeze(2).matmul(now)) * step.pick(node.input(5).widened(), 1).reshapeAxes(2, 2, {1, 1});
    now = now + key.unsqueeze(3) * update;
    SmallVector<Tensor> collected{step.pick(queries, 1).matmul(now), now};
    collected.truncate(loop.areReversed.size());
    return {{now.value()}, collected};
  };
  if (Values lasts = steps == 0 ? Values() : loop.run(node, advance); !lasts.empty()) {
    state = {node, lasts[0]};
    for (auto [pieces, all] : llvm::zip(std::array{&outputs, &states}, llvm::drop_begin(lasts)))
      pieces->push_back(Tensor(node, all).swap(0, 1));
  }
  Type kept = node.input(node.hasInput(3) ? 3 : 0).element();
  node.setOutput(1, state.cast(kept));
  node.setOutput(2, node.concat(states, 1).cast(kept));
  double scale = node.real("scale", 0);
  Tensor result = node.concat(outputs, 1).scaled(scale != 0 ? scale : 1 / std::sqrt(width));
  return result.reshapeAxes(2, 5, result.extent(2) * result.extent(3) * result.extent(4)).cast(node.input(0).element());
}

const Operator kRecurrentOperators[] = {
    {"GRU", 3, 6, TRANSLATION(recur(node, {3, 1, {"Sigmoid", "Tanh"}, &Cell::stepGru}))},
    {"LinearAttention", 3, 6, linearAttention},
    {"LSTM", 3, 8, TRANSLATION(recur(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::stepLstm}))},
    {"RNN", 3, 6, TRANSLATION(recur(node, {1, 1, {"Tanh"}, &Cell::stepPlain}))},
};

} // namespace

ArrayRef<Operator> recurrentOperators() { return kRecurrentOperators; }

} // namespace tilewright::importer
