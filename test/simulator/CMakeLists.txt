add_library(simulator_bench STATIC Bench.cpp)
target_link_libraries(simulator_bench PUBLIC tilewright_options tilewright_simulator)
target_compile_options(simulator_bench PRIVATE -O0)

tilewright_test(simulator_test SOURCES Answers.cpp CoreTest.cpp EventQueueTest.cpp HostTest.cpp L1ArbiterTest.cpp
                                       LibraryTest.cpp MoverTest.cpp MulticastTest.cpp NocTest.cpp RulesTest.cpp
                                       TimingTest.cpp
                LINKS simulator_bench tilewright_runtime)
target_compile_definitions(simulator_test PRIVATE TTSIM_ANSWERS="${CMAKE_CURRENT_SOURCE_DIR}/ttsim-answers.txt"
                                                  SIMULATOR_LIBRARY="$<TARGET_FILE:tilewright-sim>")
add_dependencies(simulator_test tilewright-sim)
set_target_properties(simulator_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(simulator_test PRIVATE -O0)
