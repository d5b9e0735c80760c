tilewright_test(numerics_test SOURCES CostTest.cpp ExactTest.cpp FunctionTest.cpp Samples.cpp Slots.cpp TileTest.cpp
                LINKS tilewright_device_harness)
