tilewright_test(coprocessor_test SOURCES Bench.cpp Cases.cpp ConformanceTest.cpp Program.cpp LoadMacroTest.cpp PaddingTest.cpp
                RulesTest.cpp TimingTest.cpp Ttsim.cpp
                LINKS hwy::hwy tilewright_coprocessor tilewright_runtime)
target_compile_definitions(coprocessor_test PRIVATE ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/ttsim-answers.txt")
