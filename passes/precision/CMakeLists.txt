tilewright_compiler_library(
  tilewright_precision
  SOURCES ChoosePrecision.cpp Exactness.cpp Fidelity.cpp Origins.cpp PositionBiases.cpp Readers.cpp Roundings.cpp
  LINKS tilewright_tt)
add_dependencies(tilewright_precision tilewright_precision_generated)
