tilewright_compiler_library(tilewright_state SOURCES Feeds.cpp Updates.cpp WeightPool.cpp
                            LINKS tilewright_extents tilewright_sched)
add_dependencies(tilewright_state tilewright_state_generated)
