tilewright_compiler_library(tilewright_accuracy SOURCES Findings.cpp Main.cpp Nodes.cpp Reference.cpp
                            LINKS tilewright_compile tilewright_tensor_files)
tilewright_tool(tt-accuracy MAIN accuracyMain LIBRARY tilewright_accuracy)
