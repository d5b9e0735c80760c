tilewright_library(tilewright_layout SOURCES Layout.cpp Map.cpp LINKS fmt::fmt)
