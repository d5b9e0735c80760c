// ONNX Runtime's attention operators.

#include "lib/onnx/Attention.h"
#include "lib/onnx/Layers.h"
#include "lib/onnx/Quantization.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Here a scale of 0 stands for the usual one.
std::optional<double> scaleOf(Node &node) {
  float scale = node.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// A mask holds a flag for each key, or for each pair of a query and a key; or it is a vector of the ends of the valid
/// keys, and then perhaps their starts.
Tensor validKeys(Node &node, Tensor mask, const Extent &batch, const Extent &keys) {
  if (mask.rank() == 2 || mask.rank() == 3)
    return (mask > 0).reshapeAxes(1, 1, Shape(4 - mask.rank(), 1));
  Extent count = mask.liveExtent(0);
  node.require(mask.rank() == 1 && (count == batch || count == batch * 2),
               "a mask of shape " + mask.liveShape().text() + " is not supported");
  auto bound = [&](const Extent &first) { return mask.slice(0, first, batch).asWords().along(0, 4); };
  Tensor isValid = node.iota(keys) < bound(0);
  return count == batch ? isValid : isValid & (node.iota(keys) >= bound(batch));
}

/// The operands of Attention, QAttention and MultiHeadAttention, split into heads. The last two may be null.
struct Operands {
  Tensor queries, keys, values;
  Extent pastLength;
  Tensor mask, bias;
};

Tensor attend(Node &node, const Operands &operands) {
  Attention attention(node, operands.queries, operands.keys, scaleOf(node));
  if (operands.bias)
    attention.addBias(operands.bias);
  // Masked keys are only made unlikely, so a query that has no others still sees them.
  Tensor penalty = attention.scores().like(node.real("mask_filter_value", -10000));
  if (operands.mask)
    attention.addBias(validKeys(node, operands.mask, operands.queries.liveExtent(0), operands.keys.liveExtent(2))
                          .select(penalty.like(0), penalty));
  if (Extent tokens = operands.queries.liveExtent(2);
      node.flag("unidirectional") && tokens.highest() > 1 &&
      node.require(operands.keys.liveExtent(2) == operands.pastLength + tokens,
                   "unidirectional needs a new key for each query"))
    attention.restrictToWindow(operands.pastLength, -1, 0);
  return mergeHeads(attention.weigh(operands.values));
}

/// Attention of the queries, keys and values that lie side by side in `projected`. The past holds keys, then values.
Tensor attendToSelf(Node &node, Tensor projected, Tensor mask, Tensor past, Tensor bias, Type element) {
  for (StringRef name : {"do_rotary", "past_present_share_buffer"})
    node.require(!node.flag(name), name + " is not supported");
  node.ignore({"rotary_embedding_dim"});
  Shape widths = node.integers("qkv_hidden_sizes", Shape(3, projected.extent(-1) / 3));
  if (!node.require(widths.size() == 3 && projected.rank() == 3,
                    "the input must have three dimensions, and qkv_hidden_sizes three entries"))
    return {};
  std::vector<Tensor> parts = projected.split(2, widths);
  for (Tensor &part : parts)
    part = splitHeads(node, part, node.integer("num_heads"));
  for (int64_t i = 0; i < 2 && past; ++i)
    parts[1 + i] = node.concat({past.widened().at(0, i), parts[1 + i]}, 2);
  if (node.wantsOutput(1))
    node.setOutput(1, node.stack({parts[1], parts[2]}, 0).cast(element));
  return attend(node, {parts[0], parts[1], parts[2], past ? past.liveExtent(3) : 0, mask, bias}).cast(element);
}

Tensor selfAttention(Node &node) {
  Tensor projected = node.input(0).widened().matmul(node.input(1).widened());
  if (node.hasInput(2))
    projected = projected + node.input(2).widened();
  return attendToSelf(node, projected, node.optionalInput(3), node.optionalInput(4), node.optionalInput(5),
                      node.input(0).element());
}

Tensor quantizedAttention(Node &node) {
  Tensor sums = multiplyCodes(node, {node.input(0), node.input(3), node.optionalInput(6)},
                              {node.input(1), node.input(4), node.optionalInput(7)});
  return attendToSelf(node, sums + node.input(2).widened(), node.optionalInput(5), node.optionalInput(8), {},
                      node.input(2).element());
}

Tensor multiHeadAttention(Node &node) {
  if (!node.require(node.input(0).rank() == 3 && node.hasInput(1) && node.hasInput(2),
                    "packed queries, keys and values are not supported"))
    return {};
  Type element = node.input(0).element();
  SmallVector<Tensor> parts;
  for (size_t i = 0; i < 3; ++i) {
    Tensor x = node.input(i).widened();
    // Keys and values that come split into heads have had their bias.
    if (node.hasInput(3) && x.rank() == 3)
      x = x + node.input(3).widened().slice(0, i * node.input(0).extent(2), x.extent(2));
    x = splitHeads(node, x, node.integer("num_heads"));
    if (i > 0 && node.hasInput(5 + i))
      x = node.concat({node.input(5 + i).widened(), x}, 2);
    if (i > 0)
      node.setOutput(i, x.cast(element));
    parts.push_back(x);
  }
  Extent pastLength = node.hasInput(6) ? node.input(6).liveExtent(2) : 0;
  return attend(node, {parts[0], parts[1], parts[2], pastLength, node.optionalInput(4), node.optionalInput(5)})
      .cast(element);
}

Tensor rotateTo(Node &node, Tensor x, Tensor positions, size_t tables, bool isInterleaved) {
  return rotate(node, x, node.input(tables).gather(positions, 0), node.input(tables + 1).gather(positions, 0),
                isInterleaved)
      .cast(x.element());
}

Tensor contribRotaryEmbedding(Node &node) {
  Tensor x = node.input(0), positions = node.input(1);
  node.require(!node.flag("is_packed_batching") && node.real("scale", 1) == 1,
               "is_packed_batching and scale are not supported");
  int64_t turned = node.integer("rotary_embedding_dim", 0), heads = node.integer("num_heads", 0),
          pairs = node.input(2).extent(-1);
  if (!node.require(pairs > 0 && (turned ? turned == 2 * pairs && (heads > 0 || x.rank() == 4)
                                         : x.rank() == 3 || x.extent(3) == 2 * pairs),
                    "the tables do not suit rotary_embedding_dim and num_heads"))
    return {};
  x = splitHeads(node, x, turned ? heads : x.extent(2) / (2 * pairs));
  // A single position is that of the first token.
  if (positions.liveShape().product() == 1)
    positions = positions.reshape({1, 1}) + node.iota(x.liveExtent(2)).cast(positions.element());
  x = rotateTo(node, x, positions, 2, node.flag("interleaved"));
  return node.input(0).rank() == 3 ? mergeHeads(x) : x;
}

/// Whether the graph declares the past and the present keys equally long.
bool declaresOneCache(Node &node) {
  auto lengthOf = [](ArrayRef<Declaration> declared, StringRef name) -> std::string {
    const Declaration *found = llvm::find_if(declared, [&](const Declaration &each) { return each.name == name; });
    if (found == declared.end() || !found->dimensions || found->dimensions->size() != 4)
      return "";
    const Declaration::Dimension &length = (*found->dimensions)[2];
    return length.extent < 0 ? length.symbol : std::to_string(length.extent);
  };
  if (!node.hasInput(3) || !node.wantsOutput(1))
    return false;
  std::string past = lengthOf(node.graph().inputs, node.data().inputs[3]);
  return !past.empty() && past == lengthOf(node.graph().outputs, node.data().outputs[1]);
}

/// The length of the present cache: that of the past, or total_sequence_length if that is more.
Extent cacheLength(Node &node, const Extent &tokens) {
  Extent past = node.hasInput(3) ? node.input(3).liveExtent(2) : 0;
  if (node.isConstantInput(6))
    return past.atLeast(node.constantInteger(6));
  return declaresOneCache(node) ? past : past + tokens;
}

Tensor groupQueryAttention(Node &node) {
  int64_t heads = node.integer("num_heads"), shared = node.integer("kv_num_heads"),
          window = node.integer("local_window_size", -1);
  for (StringRef name : {"sliding_window_cache", "qk_output"})
    node.require(!node.flag(name), name + " is not supported");
  for (StringRef name : {"k_quant_type", "v_quant_type"})
    node.choice(name, {"NONE"});
  // It concerns only inputs that are refused.
  node.ignore({"qk_norm_epsilon"});
  node.require(node.flag("causal", true) && window != 0, "attention must be causal, and a window must not be empty");
  node.require(node.hasInput(3) == node.hasInput(4), "past_key and past_value go together");
  if (!node.checkShape({heads, shared}))
    return {};
  std::vector<Tensor> parts;
  if (node.hasInput(1))
    parts = {splitHeads(node, node.input(0), heads), splitHeads(node, node.input(1), shared),
             splitHeads(node, node.input(2), shared)};
  else
    parts = splitHeads(node, node.input(0), heads + 2 * shared).split(1, {heads, shared, shared});
  Extent batch = parts[0].liveExtent(0), tokens = parts[0].liveExtent(2), capacity = cacheLength(node, tokens);
  node.require(parts[1].liveExtent(2) == tokens, "there must be a new key for each query");
  // A prompt that is padded at its end has fewer valid tokens than queries.
  Tensor counts = node.input(5).reshape(batch) + 1, starts = (counts - tokens).apply("max", {0});
  if (bool isInterleaved = node.flag("rotary_interleaved"); node.flag("do_rotary")) {
    Tensor positions = node.hasInput(9) ? node.input(9) : starts.unsqueeze(1) + node.iota(tokens);
    // Of the first prompt's positions, only the very first is read.
    if (node.hasInput(9) && tokens.highest() > 1)
      positions =
          ((node.input(6).reshape({}) == tokens) & (node.scalar(tokens) > 1))
              .select(positions.slice(0, 0, 1).slice(1, 0, 1) + node.iota(tokens).cast(positions.element()), positions);
    for (size_t i : {0, 1})
      parts[i] = rotateTo(node, parts[i], positions, 7, isInterleaved);
  }
  for (size_t i : {1, 2}) {
    Tensor past = node.hasInput(2 + i) ? node.input(2 + i) : parts[i].slice(2, 0, 0);
    Tensor cache = writeIntoCache(node, past.padAxis(2, 0, capacity - past.liveExtent(2)), parts[i], starts, 2);
    // What lies beyond the new tokens may be anything, and a weight of zero would not hide a NaN.
    parts[i] = (node.iota(capacity).unsqueeze(1) < (starts + tokens).along(0, 4)).select(cache, 0);
    node.setOutput(i, parts[i]);
  }
  Attention attention(node, parts[0], parts[1], scaleOf(node), node.real("softcap", 0));
  if (node.hasInput(10))
    attention.addBias(node.input(10).padAxis(-1, 0, capacity - node.input(10).liveExtent(-1)));
  attention.restrictToFirst(counts);
  attention.restrictToWindow(starts, window < 0 ? -1 : window - 1, 0);
  if (node.integer("smooth_softmax", 0) == 1 || node.hasInput(11))
    attention.addSink(node.hasInput(11) ? node.input(11).along(1, 4) : parts[0].like(0));
  return mergeHeads(attention.weigh(parts[2])).cast(node.input(0).element());
}

const Operator kContribAttentionOperators[] = {
    {"com.microsoft.Attention", 2, 6, selfAttention},
    {"com.microsoft.GroupQueryAttention", 1, 12, groupQueryAttention},
    {"com.microsoft.MultiHeadAttention", 1, 8, multiHeadAttention},
    {"com.microsoft.QAttention", 5, 9, quantizedAttention},
    {"com.microsoft.RotaryEmbedding", 4, 4, contribRotaryEmbedding},
};

} // namespace

ArrayRef<Operator> contribAttentionOperators() { return kContribAttentionOperators; }

} // namespace tilewright::importer
