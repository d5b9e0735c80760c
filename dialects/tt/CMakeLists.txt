tilewright_compiler_library(tilewright_tt SOURCES Builders.cpp Composites.cpp Constants.cpp Dialect.cpp Generic.cpp
                                                  Index.cpp View.cpp)
add_dependencies(tilewright_tt tilewright_tt_generated)
