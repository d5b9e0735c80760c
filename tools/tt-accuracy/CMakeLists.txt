tilewright_compiler_library(tilewright_accuracy
                            SOURCES Comparison.cpp Findings.cpp Main.cpp Nodes.cpp Reference.cpp Runner.cpp Walk.cpp
                            LINKS tilewright_compile tilewright_tensor_files)
tilewright_tool(tt-accuracy MAIN accuracyMain LIBRARY tilewright_accuracy)
