tilewright_compiler_library(
  tilewright_compile
  SOURCES Checkpoint.cpp Depfile.cpp Driver.cpp Entries.cpp Leases.cpp Main.cpp Options.cpp Probe.cpp Source.cpp
  LINKS tilewright_command_line tilewright_dialects tilewright_onnx)
tilewright_tool(tt-compile MAIN compileMain LIBRARY tilewright_compile)
