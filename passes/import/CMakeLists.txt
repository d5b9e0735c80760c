tilewright_compiler_library(tilewright_import SOURCES Functions.cpp Import.cpp
                            LINKS tilewright_linalg tilewright_onnx tilewright_stablehlo)
add_dependencies(tilewright_import tilewright_import_generated)
