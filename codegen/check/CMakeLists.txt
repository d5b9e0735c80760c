tilewright_compiler_library(
  tilewright_check
  SOURCES Accesses.cpp Bytecode.cpp Check.cpp Guards.cpp MachineCode.cpp Memory.cpp Multicasts.cpp Usage.cpp Uses.cpp
          Waits.cpp Worker.cpp
  LINKS tilewright_binary tilewright_tensix tilewright_vector)
add_dependencies(tilewright_check tilewright_check_generated)
