#pragma once

// What the attention operators share. Queries, keys and values are [batch, heads, sequence, width].

#include "lib/onnx/Node.h"

namespace tilewright::importer {

/// Splits [batch, sequence, heads * width]. A tensor of four dimensions is split already.
Tensor splitHeads(Node &node, Tensor x, int64_t heads);
Tensor mergeHeads(Tensor x);
/// Repeats each head for those of `heads` that share it.
Tensor shareHeads(Node &node, Tensor x, int64_t heads, int64_t axis = 1);

/// Turns pairs of the leading elements of each head by the angles of [batch, sequence, pairs] tables.
Tensor rotate(Node &node, Tensor x, Tensor cos, Tensor sin, bool isInterleaved);

/// Scaled dot-product attention. All masks broadcast to the scores, which are [batch, heads, queries, keys].
class Attention {
public:
  /// Without a `scale`, it is one over the root of the width. A positive `cap` bounds the scores softly.
  Attention(Node &node, Tensor queries, Tensor keys, std::optional<double> scale, double cap = 0);

  void addBias(Tensor bias);
  /// A score that takes its share of each softmax, but has no value.
  void addSink(Tensor score) { sink_ = score.cast(scores_.element()); }
  /// Hides the keys where `isVisible` is false.
  void restrictTo(Tensor isVisible);
  /// Hides the keys from `counts` on; there is one count for each of the batch.
  void restrictToFirst(Tensor counts);
  /// Query i, at the position `offset + i`, sees so many keys `before` and `after` its own; a negative number means
  /// all. There is one offset, or one for each of the batch.
  void restrictToWindow(Tensor::Operand offset, int64_t before, int64_t after);

  Tensor scores() const { return scores_; }
  Tensor cappedScores() const { return capped_; }
  Tensor maskedScores() const;
  /// Both are zero for a query that sees no key.
  Tensor weights() const { return zeroIfBlind(softmax()); }
  Tensor weigh(Tensor values) const;

private:
  Tensor softmax() const;
  Tensor zeroIfBlind(Tensor rows) const;

  Node &node_;
  Tensor scores_, capped_, bias_, isVisible_, sink_;
  bool mayBeBlind_ = false;
};

} // namespace tilewright::importer
