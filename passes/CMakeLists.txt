add_subfolders()

tilewright_compiler_library(
  tilewright_pipeline
  SOURCES Pipeline.cpp Registration.cpp
  LINKS
    tilewright_tensix
    # front
    tilewright_front

    # mapping
    tilewright_lowering

    # vector
    tilewright_vector

    # program
    tilewright_program
)
