tilewright_compiler_library(tilewright_state SOURCES Feeds.cpp JoinUpdates.cpp Updates.cpp WeightPool.cpp
                            LINKS tilewright_extents tilewright_mesh tilewright_sched)
add_dependencies(tilewright_state tilewright_state_generated)
