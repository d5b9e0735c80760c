tilewright_compiler_library(
  tilewright_tiling
  SOURCES AddNorms.cpp Exchanges.cpp Geometry.cpp LayoutChooser.cpp LegalizeLayout.cpp Patches.cpp ReadProbe.cpp
          Transposes.cpp
  LINKS tilewright_rewrite tilewright_state)
add_dependencies(tilewright_tiling tilewright_tiling_generated)
