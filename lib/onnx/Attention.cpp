#include "lib/onnx/Attention.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {

Tensor splitHeads(Node &node, Tensor x, int64_t heads) {
  if (x.rank() == 4 ||
      !node.require(x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0,
                    "shape " + x.liveShape().text() + " cannot be split into " + Twine(heads) + " heads"))
    return x;
  return x.reshape({x.liveExtent(0), x.liveExtent(1), heads, x.extent(2) / heads}).swap(1, 2);
}

Tensor mergeHeads(Tensor x) {
  return x.swap(1, 2).reshape({x.liveExtent(0), x.liveExtent(2), x.extent(1) * x.extent(3)});
}

Tensor shareHeads(Node &node, Tensor x, int64_t heads, int64_t axis) {
  if (!node.require(x.extent(axis) > 0 && heads % x.extent(axis) == 0,
                    Twine(heads) + " heads cannot share " + Twine(x.extent(axis))))
    return x;
  return x.repeatEach(axis, heads / x.extent(axis));
}

Tensor rotate(Node &node, Tensor x, Tensor cos, Tensor sin, bool isInterleaved) {
  int64_t half = cos.extent(-1), step = isInterleaved ? 2 : 1;
  node.require(cos.rank() == 3 && cos.liveShape() == sin.liveShape() && 2 * half <= x.extent(3),
               "angles of shape " + cos.liveShape().text() + " do not suit heads " + x.liveShape().text());
  x = x.widened();
  cos = cos.widened().unsqueeze(1);
  sin = sin.widened().unsqueeze(1);
  Tensor first = x.slice(3, 0, half, step), second = x.slice(3, isInterleaved ? 1 : half, half, step);
  Tensor real = cos * first - sin * second, imaginary = sin * first + cos * second;
  Tensor rest = x.slice(3, 2 * half, x.extent(3) - 2 * half);
  if (!isInterleaved)
    return node.concat({real, imaginary, rest}, 3);
  Tensor pairs = node.concat({real.unsqueeze(4), imaginary.unsqueeze(4)}, 4);
  return node.concat({pairs.reshape(x.slice(3, 0, 2 * half).liveShape()), rest}, 3);
}

Attention::Attention(Node &node, Tensor queries, Tensor keys, std::optional<double> scale, double cap) : node_(node) {
  scores_ = queries.widened()
                .matmul(shareHeads(node, keys.widened(), queries.extent(1)).swap(2, 3))
                .scaled(scale.value_or(1 / std::sqrt(queries.extent(3))));
  capped_ = cap > 0 ? (scores_ * (1 / cap)).apply("tanh") * cap : scores_;
}

void Attention::addBias(Tensor bias) {
  bias = bias.cast(scores_.element());
  bias_ = bias_ ? bias_ + bias : bias;
  mayBeBlind_ = true;
}

void Attention::restrictTo(Tensor isVisible) {
  isVisible_ = isVisible_ ? isVisible_ & isVisible : isVisible;
  mayBeBlind_ = true;
}

void Attention::restrictToFirst(Tensor counts) {
  restrictTo(node_.iota(scores_.liveExtent(3)) < counts.asWords().along(0, 4));
}

void Attention::restrictToWindow(Tensor::Operand offset, int64_t before, int64_t after) {
  if (before < 0 && after < 0)
    return;
  Extent queries = scores_.liveExtent(2), keys = scores_.liveExtent(3);
  bool wasBlind = mayBeBlind_;
  Tensor own = node_.iota(queries).unsqueeze(1) + (offset.tensor ? offset.tensor.asWords().along(0, 4) : offset);
  // No window reaches further than this, and positions stay within a word.
  auto reach = [&](int64_t size) { return std::min(size, (queries + keys).highest()); };
  if (before >= 0)
    restrictTo(node_.iota(keys) >= own - reach(before));
  if (after >= 0)
    restrictTo(node_.iota(keys) <= (after ? own + reach(after) : own));
  if (offset.extent && offset.extent->lowest() >= 0 &&
      (before < 0 || (*offset.extent + queries - keys).highest() <= reach(before)))
    mayBeBlind_ = wasBlind;
}

Tensor Attention::maskedScores() const {
  Tensor biased = bias_ ? capped_ + bias_ : capped_;
  Tensor masked = isVisible_ ? isVisible_.select(biased, -INFINITY) : biased;
  node_.require(masked.rank() == scores_.rank() &&
                    (masked.varies() || scores_.varies() || masked.shape() == scores_.shape()),
                "the mask does not broadcast to scores of shape " + scores_.liveShape().text());
  return masked;
}

Tensor Attention::softmax() const {
  if (!sink_)
    return maskedScores().softmax(-1);
  Tensor column = sink_.broadcast({scores_.liveExtent(0), scores_.extent(1), scores_.liveExtent(2), 1});
  return node_.concat({maskedScores(), column}, 3).softmax(-1).slice(3, 0, scores_.liveExtent(3));
}

Tensor Attention::zeroIfBlind(Tensor rows) const {
  if (!mayBeBlind_ || node_.hasFailed())
    return rows;
  Tensor isSeen = !bias_ ? isVisible_ : isVisible_ ? isVisible_ & (bias_ != -INFINITY) : bias_ != -INFINITY;
  return isSeen.reduce("max", -1).select(rows, 0);
}

Tensor Attention::weigh(Tensor values) const {
  // The rows of the result are shorter than those of the weights, which need then never be stored.
  return zeroIfBlind(softmax().matmul(shareHeads(node_, values.widened(), scores_.extent(1))));
}

} // namespace tilewright::importer
