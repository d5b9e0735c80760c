tilewright_compiler_library(
  tilewright_tt SOURCES AttributeTable.cpp Builders.cpp Composites.cpp CompositesInference.cpp Constants.cpp DeclaredAttributes.cpp Dialect.cpp Elementwise.cpp
                        Generic.cpp Index.cpp Mesh.cpp Operators.cpp Precision.cpp Scalar.cpp Simplify.cpp State.cpp
                        Target.cpp View.cpp
  LINKS tilewright_binary)
add_dependencies(tilewright_tt tilewright_tt_generated)
