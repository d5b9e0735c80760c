tilewright_compiler_library(
  tilewright_front
  SOURCES Decompose.cpp DecomposeArithmetic.cpp DecomposeMovement.cpp Emitter.cpp FoldConstants.cpp Interpreter.cpp
          LegalizeScalars.cpp LegalizeTypes.cpp Wide.cpp
  LINKS tilewright_tt)
add_dependencies(tilewright_front tilewright_front_generated)
