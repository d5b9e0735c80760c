#include "test/numerics/Samples.h"

#include <cstdlib>
#include <numbers>
#include <random>

namespace tilewright::test {
namespace {

/// docs/numerics.md quotes a longer run.
size_t sampleCount() {
  const char *tiles = std::getenv("TILEWRIGHT_SAMPLE_TILES");
  return kTileWords * (tiles ? std::stoul(tiles) : 16);
}

std::vector<Words> everyPair(const Words &values) {
  std::vector<Words> pairs(2);
  for (uint32_t first : values) {
    pairs[0].insert(pairs[0].end(), values.size(), first);
    pairs[1].insert(pairs[1].end(), values.begin(), values.end());
  }
  return pairs;
}

} // namespace

std::vector<Words> floatPairs(Span first, Span second) {
  // Zero, a denormal, the ends of the normal range, infinity and three NaNs.
  Words special = {0, 0x1234, 0x00800000, 0x00800001, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF};
  for (float value : {0x1p-30F,    0.5F,    0x1.fffffep-2F, 0x1.fffffep-1F, 1.0F,       0x1.000002p0F,
                      1.5F,        2.0F,    2.5F,           3.0F,           4.0F,       std::numbers::pi_v<float>,
                      9.1F,        87.0F,   88.5F,          89.0F,          8388607.5F, 0x1p23F,
                      16777215.0F, 0x1p31F, 0x1p126F,       0x1p127F})
    special.push_back(bitsOf(value));
  for (uint32_t bits : Words(special))
    special.push_back(bits | 1U << 31);

  std::vector<Words> pairs = everyPair(special);
  // A long run has room for every bf16.
  constexpr uint32_t kHalves = 1 << 16;
  for (uint32_t half = 0; half < kHalves && sampleCount() / 2 >= kHalves; ++half) {
    pairs[0].push_back(half << 16);
    pairs[1].push_back(half * 40503 << 16);
  }
  std::mt19937 random(1);
  for (size_t index = pairs[0].size(); index < sampleCount(); ++index) {
    for (auto [words, span] : {std::pair(&pairs[0], first), std::pair(&pairs[1], second)}) {
      uint32_t bits = random();
      if (index % 4 == 1)
        bits = (bits & 0x8FFFFFFF) + (110 << 23);
      else if (index % 4 > 1)
        bits = bitsOf(static_cast<float>(span.low + (span.high - span.low) * std::ldexp(bits, -32)));
      words->push_back(bits);
    }
  }
  return pairs;
}

std::vector<Words> integerPairs() {
  Words special = {0,     1,     2,        3,         7,          31,         2047,      2048,
                   65535, 65536, 0xFFFFFF, 0x1000001, 0x7FFFFFFF, 0x7F800001, 0x80000000};
  for (uint32_t value : Words(special))
    special.push_back(-value);
  std::vector<Words> pairs = everyPair(special);
  std::mt19937 random(2);
  for (Words &words : pairs) {
    while (words.size() < sampleCount()) {
      uint32_t value = random(), shape = random();
      value >>= shape % 32;
      words.push_back(shape & 32 ? value : -value);
    }
  }
  return pairs;
}

} // namespace tilewright::test
