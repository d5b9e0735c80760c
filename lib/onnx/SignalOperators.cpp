// Fourier transforms, as products with a table, and the windows and filters that go with them.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

#include <cmath>
#include <complex>
#include <numbers>

using namespace mlir;

namespace tilewright::importer {
namespace {

using std::numbers::pi;

bool checkTable(Node &node, double entries) {
  constexpr int64_t kMostEntries = 1 << 26;
  return node.require(entries >= 0 && entries <= kMostEntries,
                      node.data().operatorName + " needs a table of " +
                          Twine(static_cast<int64_t>(std::fmin(entries, 0x1p62))) + " numbers, and at most " +
                          Twine(kMostEntries) + " are allowed");
}

/// exp(2 pi i step / length), exactly at the quarter turns.
std::complex<double> rootOfUnity(int64_t step, int64_t length) {
  constexpr std::complex<double> kQuarters[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
  return kQuarters[4 * step / length] * std::polar(1.0, pi / 2 * (4 * step % length) / length);
}

struct Transform {
  int64_t length;
  bool isInverse, isOneSided;

  /// The one-sided inverse takes half a spectrum and gives a real signal.
  bool givesReals() const { return isInverse && isOneSided; }
  int64_t inputs() const { return givesReals() ? length / 2 + 1 : length; }
  int64_t outputs() const { return isOneSided && !isInverse ? length / 2 + 1 : length; }

  /// [samples, parts, outputs, their parts], for the first `samples` inputs. Complex numbers have two parts.
  Tensor table(Node &node, int64_t samples, int64_t parts, Type element) const {
    int64_t resultParts = givesReals() ? 1 : 2;
    node.require(parts == 1 || parts == 2, "the last dimension must be 1 for real numbers, or 2 for complex ones");
    if (!node.require(length > 0, "the length must be positive") ||
        !checkTable(node, static_cast<double>(std::max<int64_t>(samples, 1)) * parts * outputs() * resultParts))
      return {node, nullptr};
    auto roots = llvm::map_to_vector(llvm::seq(length), [&](int64_t step) { return rootOfUnity(step, length); });
    SmallVector<double> numbers;
    for (int64_t sample = 0; sample < samples; ++sample) {
      bool standsForTwo = givesReals() && 2 * sample % length != 0;
      for (int64_t part = 0; part < parts; ++part)
        for (int64_t output = 0; output < outputs(); ++output) {
          std::complex<double> root = roots[sample * output % length];
          std::complex<double> factor = isInverse ? root * ((1.0 + standsForTwo) / length) : std::conj(root);
          numbers.push_back(part ? -factor.imag() : factor.real());
          if (resultParts == 2)
            numbers.push_back(part ? factor.real() : factor.imag());
        }
    }
    return node.constant({samples, parts, outputs(), resultParts}, element, numbers);
  }
};

Tensor fourierTransform(Node &node) {
  Tensor x = node.input(0).widened();
  int64_t axis = x.checkedAxis(node.opset() < 20  ? node.integer("axis", 1)
                               : node.hasInput(2) ? node.constantInteger(2)
                                                  : -2);
  int64_t extent = x.extent(axis), parts = x.extent(-1), last = x.rank() - 1;
  node.require(axis < last, "the last dimension holds the parts of a number, and cannot be transformed");
  Transform transform{extent, node.flag("inverse"), node.flag("onesided")};
  transform.length = node.hasInput(1) ? node.constantInteger(1) : transform.givesReals() ? 2 * (extent - 1) : extent;
  if (!node.checkShape(transform.length))
    return {};
  int64_t samples = std::min(extent, transform.inputs());
  Tensor table = transform.table(node, samples, parts, x.element());
  Shape results{table.extent(2), table.extent(3)};
  Tensor lines = x.slice(axis, 0, samples).swap(axis, -2).reshapeAxes(last - 1, last + 1, samples * parts);
  Tensor sums = lines.matmul(table.reshape({samples * parts, product(results)}));
  return sums.reshapeAxes(last - 1, last, results).swap(axis, -2).cast(node.input(0).element());
}

/// A convolution, with a filter for each part of each frequency.
Tensor shortTimeTransform(Node &node) {
  Tensor x = node.input(0).widened();
  // ONNX Runtime takes a real signal without the axis of its parts.
  x = x.rank() == 2 ? x.unsqueeze(2) : x;
  int64_t step = node.constantInteger(1), parts = x.extent(2);
  int64_t length = node.hasInput(3) ? node.constantInteger(3) : node.hasInput(2) ? node.input(2).size() : x.extent(1);
  node.require(x.rank() == 3, "the signal must have two or three dimensions");
  node.require(!node.hasInput(2) || node.input(2).shape() == Shape{length}, "the window must be as long as a frame");
  Tensor table = Transform{length, false, node.flag("onesided", true)}.table(node, length, parts, x.element());
  if (node.hasInput(2))
    table = table * node.input(2).widened().along(0, 4);
  int64_t bins = table.extent(2);
  Tensor sums =
      node.make("conv", {x.swap(1, 2), table.reshapeAxes(2, 4, 2 * bins).swap(0, 2)}, {{"strides", Integers(step)}});
  return sums.swap(1, 2).reshapeAxes(2, 3, {bins, 2}).cast(node.input(0).element());
}

Tensor inOutputType(Node &node, Integers shape, ArrayRef<double> numbers) {
  return node.constant(shape, node.elementType("output_datatype", node.builder().getF32Type()), numbers);
}

/// `weights` are those of the cosines of 0, 1, ... turns over the window.
Tensor cosineWindow(Node &node, ArrayRef<double> weights) {
  int64_t size = node.constantInteger(0);
  double period = static_cast<double>(size) - !node.flag("periodic", true);
  if (!checkTable(node, size))
    return {};
  SmallVector<double> numbers(size);
  for (auto [i, number] : llvm::enumerate(numbers))
    for (auto [turns, weight] : llvm::enumerate(weights))
      number += weight * std::cos(2 * pi * turns * i / period);
  return inOutputType(node, size, numbers);
}

Tensor hammingWindow(Node &node) {
  if (node.opset() < 29)
    return cosineWindow(node, {25.0 / 46, -21.0 / 46});
  return cosineWindow(node, {node.real("alpha", 0.54F), -node.real("beta", 0.46F)});
}

/// Triangles between whole bins, which are evenly spaced in mels.
Tensor melWeights(Node &node) {
  int64_t bands = node.constantInteger(0), length = node.constantInteger(1), rate = node.constantInteger(2),
          bins = length / 2 + 1;
  SmallVector<double> hertz = node.constantNumbers(3);
  hertz.append(node.constantNumbers(4));
  node.require(hertz.size() == 2 && bands > 0 && length > 0 && rate > 0,
               "MelWeightMatrix needs three positive integers and two frequencies");
  if (!checkTable(node, static_cast<double>(bins) * bands))
    return {};
  constexpr double kBreakHertz = 700;
  double low = std::log1p(hertz[0] / kBreakHertz), step = (std::log1p(hertz[1] / kBreakHertz) - low) / (bands + 2);
  auto corner = [&](int64_t i) { return std::floor((length + 1.0) * kBreakHertz * std::expm1(low + i * step) / rate); };
  SmallVector<double> numbers(bins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    double peak = corner(band + 1), feet[] = {corner(band), corner(band + 2)};
    for (int64_t bin = 0; bin < bins; ++bin) {
      double foot = feet[bin > peak];
      numbers[bin * bands + band] = bin == peak ? 1 : foot == peak ? 0 : std::fmax((bin - foot) / (peak - foot), 0);
    }
  }
  return inOutputType(node, {bins, bands}, numbers);
}

const Operator kSignalOperators[] = {
    {"BlackmanWindow", 1, 1, TRANSLATION(cosineWindow(node, {0.42, -0.5, 0.08}))},
    {"DFT", 1, 3, fourierTransform},
    {"HammingWindow", 1, 1, hammingWindow},
    {"HannWindow", 1, 1, TRANSLATION(cosineWindow(node, {0.5, -0.5}))},
    {"MelWeightMatrix", 5, 5, melWeights},
    {"STFT", 2, 4, shortTimeTransform},
};

} // namespace

ArrayRef<Operator> signalOperators() { return kSignalOperators; }

} // namespace tilewright::importer
