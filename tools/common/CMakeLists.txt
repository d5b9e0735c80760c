tilewright_library(tilewright_tool SOURCES Progress.cpp Tool.cpp LINKS Threads::Threads)
target_compile_definitions(tilewright_tool PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tilewright_library(tilewright_tensor_files SOURCES Literal.cpp TensorFiles.cpp LINKS tilewright_names tilewright_runtime)

tilewright_library(tilewright_command_line SOURCES CommandLine.cpp LINKS tilewright_mlir tilewright_tool)

tilewright_compiler_library(tilewright_dialects SOURCES Dialects.cpp LINKS tilewright_import tilewright_pipeline)
