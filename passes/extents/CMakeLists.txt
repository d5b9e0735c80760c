tilewright_compiler_library(tilewright_extents SOURCES GrowingState.cpp Schedules.cpp Signature.cpp
                            LINKS tilewright_binary tilewright_cost)
