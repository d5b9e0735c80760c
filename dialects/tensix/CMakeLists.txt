tilewright_compiler_library(tilewright_tensix SOURCES Dialect.cpp KernelOps.cpp MeshOps.cpp VectorOps.cpp
                            LINKS tilewright_chip tilewright_tt)
add_dependencies(tilewright_tensix tilewright_tensix_generated)
