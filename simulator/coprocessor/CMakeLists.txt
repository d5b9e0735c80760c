tilewright_library(tilewright_coprocessor
  SOURCES Backend.cpp Coprocessor.cpp Dst.cpp FrontEnd.cpp LoadMacro.cpp MatrixArithmetic.cpp MatrixUnit.cpp
          MultiplyAdd.cpp PackFormats.cpp Packers.cpp ScalarUnit.cpp Unpacker.cpp VectorTransfers.cpp VectorUnit.cpp
  LINKS tilewright_chip absl::span fmt::fmt hwy::hwy)
# Highway compiles a kernel once for each instruction set. On x86, AVX-512, AVX2 and the baseline are enough.
target_compile_definitions(tilewright_coprocessor PUBLIC "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")
