tilewright_compiler_library(
  tilewright_tt SOURCES Builders.cpp Composites.cpp CompositesInference.cpp Constants.cpp Dialect.cpp Elementwise.cpp
                        Generic.cpp Index.cpp Scalar.cpp View.cpp)
add_dependencies(tilewright_tt tilewright_tt_generated)
