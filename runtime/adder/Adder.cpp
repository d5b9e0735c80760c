#include "runtime/adder/Adder.h"

namespace tilewright {

std::span<const std::byte> adderImage();

namespace adder {

Binding matrixBinding(std::string name, ElementType type, int64_t rows, int64_t columns) {
  TileLayout layout{1, rows, columns, isFloat(type) ? TileFormat::Float32 : TileFormat::Int32};
  return {std::move(name), type, {rows, columns}, std::vector(rows * columns != 0 ? planesOf(type) : 0, layout)};
}

Tensor ramp(int64_t rows, int64_t columns, int32_t first, int32_t step) {
  Tensor tensor = Tensor::zeros(ElementType::I32, {rows, columns});
  for (int32_t &element : tensor.elements<int32_t>()) {
    element = first;
    first += step;
  }
  return tensor;
}

Binary makeBinary(const Tensor &weights, uint32_t gridColumns, uint32_t gridRows) {
  Binding input = matrixBinding("x", ElementType::I32, weights.shape[0], weights.shape[1]);
  Binding output = input;
  output.name = "sum";
  const TileLayout &layout = input.planes[0];
  Parameters parameters{static_cast<uint32_t>(layout.tiles()), gridColumns, gridRows};
  auto parameterBytes = std::as_bytes(std::span(&parameters, 1));
  auto code = adderImage();

  Binary binary{.target = "n150",
                .precision = "f32",
                .gridColumns = gridColumns,
                .gridRows = gridRows,
                .segments = {{0, {code.begin(), code.end()}, true},
                             {kParametersAddress, {parameterBytes.begin(), parameterBytes.end()}}},
                .argumentsAddress = kLaunchAddress,
                .inputs = {input},
                .outputs = {output},
                .faultMessages = {"tile {} is faulty"},
                .symbols = {{"adder", 0, static_cast<uint32_t>(code.size())}},
                .l1Map = {{"parameters", kParametersAddress, sizeof parameters}},
                .dramMap = {{"addend", 0, static_cast<uint32_t>(layout.bytesPerChannel())}}};
  std::vector<std::byte> images(layout.bytesPerChannel() * kDramChannels);
  tilize(weights.type, weights.bytes, 0, layout, images, Interleave::channels(layout.bytesPerChannel()));
  binary.setWeights(std::move(images));
  return binary;
}

} // namespace adder
} // namespace tilewright
