// ONNX's own attention operators.

#include "lib/onnx/Attention.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// In the form and type of the first input.
Tensor likeQueries(Node &node, Tensor x) {
  return (node.input(0).rank() == 3 ? mergeHeads(x) : x).cast(node.input(0).element());
}

/// The keys (`i` is 1) or values (2), after those of the past.
Tensor keysOrValues(Node &node, size_t i) {
  Tensor x = splitHeads(node, node.input(i), node.integer("kv_num_heads", 0));
  if (node.hasInput(i + 3))
    x = node.concat({node.input(i + 3), x}, 2);
  node.setOutput(i, x);
  return x;
}

void applyMasks(Node &node, Attention &attention) {
  if (node.hasInput(3)) {
    Tensor mask = node.input(3);
    Extent missing = (attention.scores().liveExtent(3) - mask.liveExtent(-1)).atLeast(0);
    if (mask.element().isInteger(1))
      attention.restrictTo(mask.padAxis(-1, 0, missing));
    else
      attention.addBias(mask.cast(attention.scores().element()).padAxis(-1, 0, missing, -INFINITY));
  }
  int64_t before = node.integer("left_window_size", -1), after = node.integer("right_window_size", -1);
  node.require(before >= -1 && after >= -1, "a window's size must be -1 or more");
  node.require(node.hasInput(4) == node.hasInput(5) && !(node.hasInput(4) && node.hasInput(6)),
               "past_key and past_value go together, and exclude nonpad_kv_seqlen");
  // The queries are the last of the valid keys.
  Tensor::Operand offset = node.hasInput(4) ? node.input(4).liveExtent(2) : 0;
  if (node.hasInput(6)) {
    attention.restrictToFirst(node.input(6));
    offset = node.input(6).asWords() - attention.scores().liveExtent(2);
  }
  attention.restrictToWindow(offset, before, node.flag("is_causal") ? 0 : after);
}

Tensor attention(Node &node) {
  // The softmax is always computed in f32.
  node.ignore({"softmax_precision"});
  Tensor queries = splitHeads(node, node.input(0), node.integer("q_num_heads", 0));
  Tensor keys = keysOrValues(node, 1), values = keysOrValues(node, 2);
  Attention attention(node, queries, keys, node.optionalReal("scale"), node.real("softcap", 0));
  applyMasks(node, attention);
  constexpr std::array kShown{&Attention::scores, &Attention::cappedScores, &Attention::maskedScores,
                              &Attention::weights};
  uint64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (node.require(shown < kShown.size(), "qk_matmul_output_mode must lie between 0 and 3") && node.wantsOutput(3))
    node.setOutput(3, (attention.*kShown[shown])().cast(queries.element()));
  return likeQueries(node, attention.weigh(values));
}

Tensor rotaryEmbedding(Node &node) {
  Tensor x = splitHeads(node, node.input(0), node.integer("num_heads", 0));
  int64_t turned = node.integer("rotary_embedding_dim", 0), half = (turned ? turned : x.extent(3)) / 2;
  node.require(node.input(1).extent(-1) == half, "each position needs " + Twine(half) + " angles");
  auto table = [&](size_t i) { return node.hasInput(3) ? node.input(i).gather(node.input(3), 0) : node.input(i); };
  return likeQueries(node, rotate(node, x, table(1), table(2), node.flag("interleaved")));
}

const Operator kAttentionOperators[] = {
    {"Attention", 3, 7, attention},
    {"RotaryEmbedding", 3, 4, rotaryEmbedding},
};

} // namespace

ArrayRef<Operator> attentionOperators() { return kAttentionOperators; }

} // namespace tilewright::importer
