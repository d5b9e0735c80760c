find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED GLOBAL)

tilewright_compiler_library(
  tilewright_onnx
  SOURCES Activations.cpp Attention.cpp AttentionOperators.cpp CarriedTypes.cpp ContractionOperators.cpp
          ContribAttentionOperators.cpp ContribFusedOperators.cpp ContribQuantizedOperators.cpp ControlOperators.cpp
          ElementwiseOperators.cpp ErrorTally.cpp Graph.cpp Import.cpp IndexingOperators.cpp Loops.cpp
          LossOperators.cpp Model.cpp
          Node.cpp PackedOperators.cpp Quantization.cpp QuantizedOperators.cpp RandomOperators.cpp RecurrentOperators.cpp
          ReductionOperators.cpp ResizeOperators.cpp SamplingOperators.cpp SequenceOperators.cpp ShapeOperators.cpp
          SignalOperators.cpp Tensor.cpp
          Extent.cpp LiveExtents.cpp Padded.cpp PaddedComposites.cpp PaddedMovement.cpp SelectionOperators.cpp
          Composites.cpp ShapeValues.cpp
  LINKS absl::status tilewright_extents tilewright_front)
target_link_libraries(tilewright_onnx PRIVATE onnx_proto)
