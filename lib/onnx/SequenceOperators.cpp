// Layers over a sequence: attention, and recurrent cells, which are unrolled.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Input `i` as [batch, heads, sequence, width]. If it has its heads merged, the attribute `count` says how many.
Tensor splitHeads(Node &node, size_t i, StringRef count) {
  Tensor x = node.input(i);
  int64_t heads = node.integer(count, 0);
  if (x.rank() == 4 || !node.require(x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0,
                                     "shape " + tt::describe(x.shape()) + " cannot be split by " + count))
    return x;
  return x.reshape({x.extent(0), x.extent(1), heads, x.extent(2) / heads}).swap(1, 2);
}

/// Back to the form and type of the first input.
Tensor mergeHeads(Node &node, Tensor x) {
  if (node.input(0).rank() == 3)
    x = x.swap(1, 2).reshape({x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
  return x.cast(node.input(0).element());
}

/// The keys (`i` is 1) or values (2) after those of the past, with each head repeated for the queries that share it.
Tensor keysOrValues(Node &node, size_t i, int64_t heads) {
  Tensor x = splitHeads(node, i, "kv_num_heads");
  if (node.hasInput(i + 3))
    x = node.concat({node.input(i + 3), x}, 2);
  node.setOutput(i, x);
  if (!node.require(x.extent(1) > 0 && heads % x.extent(1) == 0,
                    "the heads of keys and values must divide the queries'"))
    return x;
  return x.widened()
      .unsqueeze(2)
      .broadcast({x.extent(0), x.extent(1), heads / x.extent(1), x.extent(2), x.extent(3)})
      .reshape({x.extent(0), heads, x.extent(2), x.extent(3)});
}

Tensor maskScores(Node &node, Tensor scores) {
  int64_t length = scores.extent(3);
  if (node.hasInput(3)) {
    Tensor mask = node.input(3);
    int64_t missing = std::max<int64_t>(length - mask.extent(-1), 0);
    scores = mask.element().isInteger(1) ? mask.padAxis(-1, 0, missing).select(scores, -INFINITY)
                                         : scores + mask.cast(scores.element()).padAxis(-1, 0, missing, -INFINITY);
  }
  if (node.flag("is_causal")) {
    Tensor own = node.iota(scores.extent(2)).unsqueeze(1) + (node.hasInput(4) ? node.input(4).extent(2) : 0);
    scores = node.iota(length).apply("le", {own}).select(scores, -INFINITY);
  }
  if (node.hasInput(6))
    scores = (node.iota(length).cast(node.input(6).element()) < node.input(6).along(0, 4)).select(scores, -INFINITY);
  return scores;
}

Tensor attention(Node &node) {
  // The softmax is always computed in f32.
  node.ignore({"softmax_precision"});
  Tensor queries = splitHeads(node, 0, "q_num_heads").widened();
  Tensor keys = keysOrValues(node, 1, queries.extent(1)), values = keysOrValues(node, 2, queries.extent(1));
  Tensor scores = queries.matmul(keys.swap(2, 3)).scaled(node.real("scale", 1 / std::sqrt(queries.extent(3))));
  double cap = node.real("softcap", 0);
  Tensor capped = cap > 0 ? (scores * (1 / cap)).apply("tanh") * cap : scores, masked = maskScores(node, capped);
  Tensor stages[] = {scores, capped, masked, masked.softmax(-1)};
  uint64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (node.require(shown < std::size(stages), "qk_matmul_output_mode must lie between 0 and 3"))
    node.setOutput(3, stages[shown].cast(node.input(0).element()));
  return mergeHeads(node, stages[3].matmul(values));
}

Tensor rotaryEmbedding(Node &node) {
  Tensor x = splitHeads(node, 0, "num_heads").widened();
  int64_t width = x.extent(3), turned = node.integer("rotary_embedding_dim", 0), half = (turned ? turned : width) / 2;
  auto table = [&](size_t i) {
    Tensor angles = node.hasInput(3) ? node.input(i).gather(node.input(3), 0) : node.input(i);
    node.require(angles.rank() == 3 && angles.extent(2) == half, "each position needs " + Twine(half) + " angles");
    return angles.widened().unsqueeze(1);
  };
  Tensor cos = table(1), sin = table(2);
  bool isInterleaved = node.flag("interleaved");
  int64_t step = isInterleaved ? 2 : 1;
  Tensor first = x.slice(3, 0, half, step), second = x.slice(3, isInterleaved ? 1 : half, half, step);
  Tensor real = cos * first - sin * second, imaginary = sin * first + cos * second;
  Tensor rest = x.slice(3, 2 * half, width - 2 * half);
  if (!isInterleaved)
    return mergeHeads(node, node.concat({real, imaginary, rest}, 3));
  Tensor pairs = node.concat({real.unsqueeze(4), imaginary.unsqueeze(4)}, 4);
  return mergeHeads(node, node.concat({pairs.reshape(x.slice(3, 0, 2 * half).shape()), rest}, 3));
}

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
    results.push_back(last.unsqueeze(0));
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
    {"Attention", 3, 7, attention},
    {"GRU", 3, 6, TRANSLATION(recur(node, {3, 1, {"Sigmoid", "Tanh"}, &Cell::stepGru}))},
    {"LSTM", 3, 8, TRANSLATION(recur(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::stepLstm}))},
    {"RNN", 3, 6, TRANSLATION(recur(node, {1, 1, {"Tanh"}, &Cell::stepPlain}))},
    {"RotaryEmbedding", 3, 4, rotaryEmbedding},
};

} // namespace

ArrayRef<Operator> sequenceOperators() { return kOperators; }

} // namespace tilewright::importer
