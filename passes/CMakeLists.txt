add_subfolders()

tilewright_compiler_library(
  tilewright_pipeline
  SOURCES Pipeline.cpp Registration.cpp
  LINKS
    tilewright_tensix
    tilewright_control
    tilewright_front
    tilewright_lowering
    tilewright_schedule
    tilewright_state
    tilewright_mesh
    tilewright_vector
    tilewright_program
)
