tilewright_compiler_library(tilewright_tensix SOURCES CheckOps.cpp DeclaredAttributes.cpp Dialect.cpp KernelOps.cpp MeshOps.cpp
                                                      Slots.cpp VectorOps.cpp LINKS tilewright_tt)
add_dependencies(tilewright_tensix tilewright_tensix_generated)
