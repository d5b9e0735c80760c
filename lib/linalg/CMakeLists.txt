tilewright_compiler_library(
  tilewright_linalg
  SOURCES Control.cpp Import.cpp Lifter.cpp LoopNest.cpp Nesting.cpp OpenLoops.cpp OpenShapes.cpp TensorOps.cpp Tosa.cpp
  LINKS tilewright_control tilewright_front tilewright_onnx)
