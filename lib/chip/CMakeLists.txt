tilewright_library(tilewright_chip SOURCES Disassemble.cpp LINKS fmt::fmt)
