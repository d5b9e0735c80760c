tilewright_library(tilewright_coprocessor
  SOURCES Backend.cpp Coprocessor.cpp Dst.cpp FrontEnd.cpp LoadMacro.cpp MatrixArithmetic.cpp MatrixUnit.cpp
          MultiplyAdd.cpp PackFormats.cpp Packers.cpp ScalarUnit.cpp UnpackFormats.cpp Unpacker.cpp
          VectorTransfers.cpp VectorUnit.cpp
  LINKS tilewright_chip absl::span fmt::fmt hwy::hwy)
# As one unit, an instruction's way from the front end to the matrix unit is inlined.
set_target_properties(tilewright_coprocessor PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(Backend.cpp Coprocessor.cpp Dst.cpp FrontEnd.cpp MatrixUnit.cpp PROPERTIES UNITY_GROUP issue)
# Highway compiles a kernel once for each instruction set. On x86, AVX-512, AVX2 and the baseline are enough.
target_compile_definitions(tilewright_coprocessor PUBLIC "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")
