tilewright_compiler_library(tilewright_linalg SOURCES Control.cpp Import.cpp Lifter.cpp Nesting.cpp LINKS tilewright_control tilewright_front)
