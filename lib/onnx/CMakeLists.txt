find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED GLOBAL)

tilewright_compiler_library(
  tilewright_onnx
  SOURCES Attention.cpp AttentionOperators.cpp ContractionOperators.cpp ElementwiseOperators.cpp Graph.cpp Import.cpp
          IndexingOperators.cpp Model.cpp Node.cpp QuantizedOperators.cpp RecurrentOperators.cpp ReductionOperators.cpp
          ResizeOperators.cpp ShapeOperators.cpp Tensor.cpp
  LINKS tilewright_front)
target_link_libraries(tilewright_onnx PRIVATE onnx_proto)
