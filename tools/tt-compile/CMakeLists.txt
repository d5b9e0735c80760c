tilewright_compiler_library(
  tilewright_compile
  SOURCES Depfile.cpp Entries.cpp Main.cpp Options.cpp Simulate.cpp Source.cpp
  LINKS tilewright_command_line tilewright_dialects tilewright_driver tilewright_onnx tilewright_runtime)
tilewright_tool(tt-compile MAIN compileMain LIBRARY tilewright_compile)
