tilewright_compiler_library(tilewright_control SOURCES Copies.cpp Join.cpp Manifests.cpp Outline.cpp Segments.cpp
                            LINKS tilewright_lowering)
add_dependencies(tilewright_control tilewright_control_generated)
