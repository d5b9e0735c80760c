// Small numbers that share words.

#include "lib/onnx/Layers.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Digits form groups, the first digit lowest. The groups follow each other bit by bit.
struct Packing {
  explicit Packing(Node &node) {
    node.require(node.has("bits") != (node.has("radix") || node.has("group_size")),
                 "give either bits, or radix and group_size");
    int64_t bits = node.integer("bits", 0), digits = node.has("bits") ? 1 : node.integer("group_size"), limit = 1;
    radix = !node.has("bits") ? node.integer("radix") : bits >= 1 && bits <= 8 ? 1 << bits : 0;
    bool fits = radix >= 2 && radix <= 256 && digits > 0;
    while (fits && std::ssize(places) < digits)
      fits = !llvm::MulOverflow(places.emplace_back(limit), radix, limit);
    if (!node.require(fits, "a digit must have 1 to 8 bits, and a group at most 63"))
      places = {1};
    width = fits ? llvm::Log2_64_Ceil(limit) : 1;
    type = node.builder().getIntegerType(width < 32 ? 32 : 64);
  }

  Extent groupsFor(const Extent &count) const { return count.ceilDiv(std::ssize(places)); }

  int64_t radix, width;
  /// The value of each digit's place.
  Shape places;
  /// It holds a group.
  Type type;
};

/// Splits the last axis, padded with zeros or cut, into `count` runs, and sums each with these weights.
Tensor sumRuns(Tensor x, const Extent &count, Tensor weights) {
  x = x.cast(weights.element()).padAxis(-1, 0, count * weights.size() - x.extent(-1));
  return (x.reshapeAxes(x.rank() - 1, x.rank(), {count, weights.size()}) * weights).reduce("sum", -1, false);
}

Tensor powersOfTwo(Node &node, int64_t count, Type type) {
  Tensor exponents = node.iota(count).cast(type);
  return exponents.like(1) << exponents;
}

Tensor mergeLast(Tensor x) { return x.reshapeAxes(x.rank() - 2, x.rank(), x.extent(-2) * x.extent(-1)); }

Tensor pack(Node &node) {
  Packing packing(node);
  int64_t axis = node.integer("axis", -1);
  Type word = node.elementType("output_type", byteType(node));
  node.require(word.isUnsignedInteger(8) || word.isUnsignedInteger(32), "output_type must be UINT8 or UINT32");
  Tensor x = node.input(0).moveLast(axis);
  Tensor groups = sumRuns(x, packing.groupsFor(x.extent(-1)), node.vector(packing.places).cast(packing.type));
  Tensor bits = mergeLast((groups.unsqueeze(-1) >> node.iota(packing.width).cast(packing.type)) & 1);
  int64_t size = word.getIntOrFloatBitWidth();
  return sumRuns(bits, llvm::divideCeilSigned(bits.extent(-1), size), powersOfTwo(node, size, word)).moveLastTo(axis);
}

Tensor unpack(Node &node) {
  Packing packing(node);
  int64_t axis = node.integer("axis", -1);
  Tensor words = node.input(0).moveLast(axis);
  int64_t size = words.element().getIntOrFloatBitWidth(), groupCount = words.extent(-1) * size / packing.width;
  Extent given = node.extent(1), count = given.clamp(0, groupCount * std::ssize(packing.places));
  Extent needed = (packing.groupsFor(count) * packing.width).ceilDiv(size);
  if (given.known() && !node.require(count == given && needed == words.extent(-1),
                                     Twine(words.extent(-1)) + " words do not suit a count of " + given.text()))
    return {};
  node.requireEqual(given, count);
  node.requireEqual(needed, words.extent(-1));
  Tensor groups =
      size % packing.width == 0 && packing.width < size
          ? unpackFields(node, words, packing.width).cast(packing.type)
          : sumRuns(unpackFields(node, words, 1), groupCount, powersOfTwo(node, packing.width, packing.type));
  auto digits = llvm::map_to_vector(packing.places, [&](int64_t place) {
    return (groups / node.vector(place).cast(packing.type)).apply("rem", {packing.radix}).cast(byteType(node));
  });
  return mergeLast(node.stack(digits, -1)).slice(-1, 0, count).moveLastTo(axis);
}

/// The blocks of one of GGUF's formats, one in each row.
struct Blocks {
  Tensor bytes(int64_t start, int64_t count) const { return all.slice(1, start, count).asWords(); }
  Tensor signedBytes(int64_t start, int64_t count) const {
    return all.slice(1, start, count).cast(node.builder().getI8Type());
  }

  Tensor half(int64_t start) const {
    Tensor bits = bytes(start, 1) | (bytes(start + 1, 1) << 8);
    return bits.cast(node.builder().getI16Type()).bitcast(node.builder().getF16Type()).widened();
  }

  /// Fields of `bits`. Each `run` of bytes gives the lowest field of each, then the next of each, and so on.
  Tensor fields(int64_t start, int64_t count, int64_t bits, int64_t run) const {
    Tensor runs = all.slice(1, start, count).reshapeAxes(1, 2, {count / run, run});
    return mergeLast(unpackFields(node, runs, bits, 1)).asWords();
  }

  Tensor lookUp(ArrayRef<double> table, Tensor codes) const {
    return node.constant(table.size(), node.builder().getF32Type(), table).gather(codes, 0);
  }

  /// Each of the `factors` times `unit` applies to an equal share of the `codes`.
  static Tensor scaled(Tensor unit, Tensor factors, Tensor codes) {
    return spread(unit, factors, codes) * codes.asReals();
  }
  static Tensor spread(Tensor unit, Tensor factors, Tensor codes) {
    return (unit * factors.asReals()).repeatEach(1, codes.extent(1) / factors.extent(1));
  }

  /// Q4_K and Q5_K have eight scales and eight minima of 6 bits. The later four borrow the top bits of the earlier.
  Tensor withSixBitScales(Tensor codes) const {
    auto eight = [&](int64_t i) {
      Tensor early = bytes(4 + 4 * i, 4), late = ((bytes(12, 4) >> (4 * i)) & 15) | (early >> 6 << 4);
      return node.concat({early & 63, late}, 1);
    };
    return scaled(half(0), eight(0), codes) - spread(half(2), eight(1), codes);
  }

  Node &node;
  Tensor all;
};

constexpr double kUnevenLevels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr double kFourBitFloats[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6};

Tensor decodeMxfp4(const Blocks &b) {
  // A scale of 2^(byte - 127) need not be a normal float, but its two halves are.
  auto power = [&](Tensor exponent) { return ((exponent + 127) << 23).bitcast(b.node.builder().getF32Type()); };
  Tensor exponent = b.bytes(0, 1) - 127, part = exponent >> 1;
  return b.lookUp(kFourBitFloats, b.fields(1, 16, 4, 16)) * power(part) * power(exponent - part);
}

Tensor decodeQ2K(const Blocks &b) {
  Tensor codes = b.fields(16, 64, 2, 32), both = b.bytes(0, 16);
  return Blocks::scaled(b.half(80), both & 15, codes) - Blocks::spread(b.half(82), both >> 4, codes);
}

struct BlockFormat {
  StringLiteral name;
  int64_t elements, bytes;
  Tensor (*decode)(const Blocks &);
};

#define DECODING(...) [](const Blocks &b) { return __VA_ARGS__; }
const BlockFormat kFormats[] = {
    {"gguf:q4_0", 32, 18, DECODING(b.half(0) * (b.fields(2, 16, 4, 16) - 8).asReals())},
    {"gguf:q4_1", 32, 20, DECODING(b.half(0) * b.fields(4, 16, 4, 16).asReals() + b.half(2))},
    {"gguf:q5_0", 32, 22, DECODING(b.half(0) * (b.fields(6, 16, 4, 16) + (b.fields(2, 4, 1, 1) << 4) - 16).asReals())},
    {"gguf:q5_1", 32, 24,
     DECODING(b.half(0) * (b.fields(8, 16, 4, 16) + (b.fields(4, 4, 1, 1) << 4)).asReals() + b.half(2))},
    {"gguf:q8_0", 32, 34, DECODING(b.half(0) * b.signedBytes(2, 32).asReals())},
    {"gguf:q8_1", 32, 36, DECODING(b.half(0) * b.signedBytes(4, 32).asReals())},
    {"gguf:q2_k", 256, 84, decodeQ2K},
    {"gguf:q3_k", 256, 110,
     DECODING(Blocks::scaled(b.half(108), b.fields(96, 8, 4, 8) + (b.fields(104, 4, 2, 4) << 4) - 32,
                             b.fields(32, 64, 2, 32) + (b.fields(0, 32, 1, 32) << 2) - 4))},
    {"gguf:q4_k", 256, 144, DECODING(b.withSixBitScales(b.fields(16, 128, 4, 32)))},
    {"gguf:q5_k", 256, 176, DECODING(b.withSixBitScales(b.fields(48, 128, 4, 32) + (b.fields(16, 32, 1, 32) << 4)))},
    {"gguf:q6_k", 256, 210,
     DECODING(Blocks::scaled(b.half(208), b.signedBytes(192, 16),
                             b.fields(0, 128, 4, 64) + (b.fields(128, 64, 2, 32) << 4) - 32))},
    {"gguf:iq4_nl", 32, 18, DECODING(b.half(0) * b.lookUp(kUnevenLevels, b.fields(2, 16, 4, 16)))},
    {"gguf:iq4_xs", 256, 136,
     DECODING(Blocks::scaled(b.half(0), b.fields(4, 4, 4, 1) + (b.fields(2, 2, 2, 1) << 4) - 32,
                             b.lookUp(kUnevenLevels, b.fields(8, 128, 4, 16))))},
    {"gguf:tq2_0", 256, 66, DECODING(b.half(64) * (b.fields(0, 64, 2, 32) - 1).asReals())},
    {"gguf:mxfp4", 32, 17, decodeMxfp4},
    {"gguf:q1_0", 128, 18, DECODING(b.half(0) * (b.fields(2, 16, 1, 1) * 2 - 1).asReals())},
    {"gguf:q2_0", 64, 18, DECODING(b.half(0) * (b.fields(2, 16, 2, 1) - 1).asReals())},
};
#undef DECODING

Tensor dequantizePacked(Node &node) {
  node.text("format");
  StringRef name = node.choice(
      "format", llvm::map_to_vector(kFormats, [](const BlockFormat &format) -> StringRef { return format.name; }));
  const BlockFormat &format = *llvm::find_if(kFormats, [&](const BlockFormat &known) { return known.name == name; });
  Tensor x = node.input(0);
  Shape shape = node.integers("shape");
  if (!node.checkShape(shape) ||
      !node.require(!shape.empty() && shape.back() % format.elements == 0 && x.element() == byteType(node) &&
                        x.shape() == Shape{product(shape) / format.elements * format.bytes},
                    "the input does not hold the blocks of shape " + tt::describe(shape)))
    return {};
  Tensor values = format.decode({node, x.reshape({x.size() / format.bytes, format.bytes})});
  return values.reshape(shape).cast(node.elementType("output_dtype", node.builder().getF32Type()));
}

const Operator kPackedOperators[] = {
    {"DequantizePacked", 1, 1, dequantizePacked},
    {"Pack", 1, 1, pack},
    {"Unpack", 2, 2, unpack},
};

} // namespace

Tensor unpackFields(Node &node, Tensor words, int64_t bits, int64_t axis) {
  int64_t size = words.element().getIntOrFloatBitWidth();
  axis = words.checkedAxis(axis);
  if (!node.require(words.element().isUnsignedInteger() && bits > 0 && size % bits == 0,
                    "fields of " + Twine(bits) + " bits need unsigned words that they divide") ||
      bits == size)
    return words;
  // One step for each field, since the constant folder leaves a step that gives far more than it takes.
  SmallVector<Tensor> fields;
  for (int64_t shift = 0; shift < size; shift += bits)
    fields.push_back((words >> shift) & ((int64_t{1} << bits) - 1));
  return node.stack(fields, axis + 1).reshapeAxes(axis, axis + 2, words.extent(axis) * std::ssize(fields));
}

ArrayRef<Operator> packedOperators() { return kPackedOperators; }

} // namespace tilewright::importer
