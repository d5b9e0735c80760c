tilewright_compiler_library(
  tilewright_precision
  SOURCES Exactness.cpp Fidelity.cpp Origins.cpp PositionBiases.cpp Readers.cpp Roundings.cpp SettlePrecision.cpp
  LINKS tilewright_tt)
add_dependencies(tilewright_precision tilewright_precision_generated)
