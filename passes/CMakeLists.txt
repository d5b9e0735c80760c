add_subfolders()

tilewright_compiler_library(
  tilewright_pipeline
  SOURCES Registration.cpp
  LINKS
    tilewright_tensix
    # front
    tilewright_front

    # mapping

    # vector
    tilewright_vector

    # program
)
