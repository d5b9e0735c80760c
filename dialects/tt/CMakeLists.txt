tilewright_compiler_library(
  tilewright_tt
  SOURCES AttributeTable.cpp Builders.cpp Composites.cpp CompositesInference.cpp Constants.cpp DeclaredAttributes.cpp
          Dialect.cpp Elementwise.cpp Epilogue.cpp Generic.cpp Halo.cpp Index.cpp Mesh.cpp Operators.cpp Precision.cpp
          Scalar.cpp Simplify.cpp State.cpp StoredData.cpp Target.cpp TileAccess.cpp View.cpp
  LINKS tilewright_binary tilewright_layout)
add_dependencies(tilewright_tt tilewright_tt_generated)
