tilewright_compiler_library(
  tilewright_stablehlo
  SOURCES ContractionOperators.cpp ControlOperators.cpp ElementwiseOperators.cpp IndexingOperators.cpp Operators.cpp
          ReductionOperators.cpp ShapeOperators.cpp Syntax.cpp
  LINKS tilewright_onnx)
