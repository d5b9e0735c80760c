tilewright_compiler_library(
  tilewright_front
  SOURCES CentreWeights.cpp Decompose.cpp DecomposeArithmetic.cpp DecomposeMovement.cpp DecomposeNorms.cpp
          DecomposeScatter.cpp DecomposeTopK.cpp DigitPrices.cpp Emitter.cpp FloatDigits.cpp
          FoldConstants.cpp Interpreter.cpp LegalizeDoubles.cpp LegalizeScalars.cpp
          LegalizeTypes.cpp MultiplyDigits.cpp Recognize.cpp Search.cpp Selection.cpp Unquantize.cpp Wide.cpp
  LINKS tilewright_cost tilewright_precision)
add_dependencies(tilewright_front tilewright_front_generated)
