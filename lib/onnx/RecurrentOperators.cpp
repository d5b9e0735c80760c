// Recurrent layers, which are unrolled.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// One direction of a recurrent layer.
class Cell {
public:
  /// The hidden state, and for an LSTM the memory; each is [batch, hidden].
  using State = SmallVector<Tensor, 2>;

  Cell(Node &node, int64_t direction, ArrayRef<StringRef> activations)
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
    return (node_.has("clip") ? x.clamp(-node_.real("clip"), node_.real("clip")) : x).apply(activations_[i].lower());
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
    return {opened(1, memory) * memory.apply(activations_[2].lower()), memory};
  }

private:
  Node &node_;
  int64_t direction_;
  ArrayRef<StringRef> activations_;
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

/// All hidden states as [sequence, 1, batch, hidden], then each last state as [1, batch, hidden].
SmallVector<Tensor> unroll(Node &node, const CellKind &kind, const Cell &cell, bool isBackward) {
  Tensor x = sequenceFirst(node, node.input(0)).widened(), fed = cell.project(x, 1, 0, kind.gates);
  Shape shape{x.extent(1), node.input(2).extent(-1)};
  Cell::State state;
  for (size_t i = 5; i < 5 + kind.states; ++i)
    state.push_back((node.hasInput(i) ? cell.own(sequenceFirst(node, node.input(i))) : x.like(0)).broadcast(shape));
  SmallVector<Tensor> history(x.extent(0), x);
  for (int64_t step = 0; step < x.extent(0) && !node.hasFailed(); ++step) {
    int64_t time = isBackward ? x.extent(0) - 1 - step : step;
    Cell::State next = (cell.*kind.step)(fed.slice(0, time, 1).reshape({shape[0], fed.extent(2)}), state);
    Tensor shown = next[0];
    if (node.hasInput(4)) {
      Tensor isRunning = node.input(4).along(0, 2) > time;
      shown = isRunning.select(shown, 0);
      for (auto [now, before] : llvm::zip_equal(next, state))
        now = isRunning.select(now, before);
    }
    history[time] = shown.reshape({1, 1, shape[0], shape[1]});
    state = next;
  }
  SmallVector<Tensor> results{node.concat(history, 0)};
  for (Tensor last : state)
    // As in ONNX Runtime, an empty sequence ends in zeros, whatever its initial state.
    results.push_back((node.hasInput(4) ? (node.input(4).along(0, 2) > 0).select(last, 0) : last).unsqueeze(0));
  return results;
}

Tensor recur(Node &node, const CellKind &kind) {
  constexpr int64_t kMostSteps = 1024;
  StringRef direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  size_t directions = direction == "bidirectional" ? 2 : 1, perCell = kind.activations.size();
  auto activations = llvm::to_vector(llvm::concat<const StringRef>(kind.activations, kind.activations));
  if (node.has("activations"))
    activations = node.texts("activations");
  auto isKnown = [](StringRef name) {
    return llvm::is_contained({"relu", "sigmoid", "softplus", "tanh"}, name.lower());
  };
  node.require(activations.size() >= directions * perCell && llvm::all_of(activations, isKnown),
               "each direction needs " + Twine(perCell) + " activations out of Relu, Sigmoid, Softplus and Tanh");
  int64_t size = node.input(2).extent(-1), steps = sequenceFirst(node, node.input(0)).extent(0);
  node.require(node.input(0).rank() == 3 && node.integer("hidden_size", size) == size &&
                   node.input(1).shape() ==
                       Shape{static_cast<int64_t>(directions), kind.gates * size, node.input(0).extent(2)} &&
                   node.input(2).shape() == Shape{static_cast<int64_t>(directions), kind.gates * size, size},
               "the weights do not suit the input, the direction and hidden_size");
  if (!node.require(steps > 0 && steps <= kMostSteps, "a recurrent layer is unrolled, and takes 1 to " +
                                                          Twine(kMostSteps) +
                                                          " steps; feed a longer sequence in pieces"))
    return {};

  SmallVector<SmallVector<Tensor, 2>> parts(1 + kind.states);
  for (size_t i = 0; i < directions; ++i) {
    Cell cell(node, i, ArrayRef(activations).slice(i * perCell, perCell));
    for (auto [part, result] : llvm::zip_equal(parts, unroll(node, kind, cell, i == 1 || direction == "reverse")))
      part.push_back(result.cast(node.input(0).element()));
  }
  for (size_t i = 1; i < parts.size(); ++i)
    node.setOutput(i, sequenceFirst(node, node.concat(parts[i], 0)));
  Tensor history = node.concat(parts[0], 1);
  return node.flag("layout") ? history.transpose({2, 0, 1, 3}) : history;
}

const Operator kOperators[] = {
    {"GRU", 3, 6, TRANSLATION(recur(node, {3, 1, {"Sigmoid", "Tanh"}, &Cell::stepGru}))},
    {"LSTM", 3, 8, TRANSLATION(recur(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::stepLstm}))},
    {"RNN", 3, 6, TRANSLATION(recur(node, {1, 1, {"Tanh"}, &Cell::stepPlain}))},
};

} // namespace

ArrayRef<Operator> recurrentOperators() { return kOperators; }

} // namespace tilewright::importer
