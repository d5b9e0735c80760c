tilewright_test(simulator_test SOURCES Bench.cpp CoreTest.cpp EventQueueTest.cpp HostTest.cpp NocTest.cpp RulesTest.cpp
                                       TimingTest.cpp
                LINKS tilewright_runtime tilewright_simulator)
target_compile_definitions(simulator_test PRIVATE TTSIM_ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/ttsim-answers.txt")
set_target_properties(simulator_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(simulator_test PRIVATE -O0)
set_source_files_properties(Bench.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
