tilewright_compiler_library(
  tilewright_vector
  SOURCES Allocate.cpp Emit.cpp Floats.cpp Idioms.cpp Instruction.cpp Integers.cpp Lanes.cpp Norms.cpp Passes.cpp Product.cpp
          Reorder.cpp Repeat.cpp Schedule.cpp Select.cpp Sort.cpp Sweep.cpp Transcendentals.cpp
  LINKS tilewright_tensix)
add_dependencies(tilewright_vector tilewright_vector_generated)
