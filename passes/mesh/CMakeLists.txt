tilewright_compiler_library(
  tilewright_mesh
  SOURCES Chunks.cpp Divisions.cpp Localize.cpp LowerCollectives.cpp Moves.cpp Overlap.cpp Partition.cpp Pins.cpp Search.cpp
          Summary.cpp
  LINKS tilewright_front tilewright_cost)
add_dependencies(tilewright_mesh tilewright_mesh_generated)
