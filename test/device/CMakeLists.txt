tilewright_compiler_library(tilewright_device_harness SOURCES Harness.cpp
                            LINKS tilewright_program tilewright_runtime GTest::gmock)

tilewright_test(device_test SOURCES MovementTest.cpp MulticastTest.cpp ForwardingTest.cpp ComputeTest.cpp
                        CyclesTest.cpp WatchTest.cpp MutationTest.cpp
                LINKS tilewright_device_harness tilewright_pipeline)
target_compile_definitions(device_test PRIVATE DOCS="${PROJECT_SOURCE_DIR}/docs")
