add_executable(tt-opt Main.cpp)
target_link_libraries(tt-opt PRIVATE tilewright_pipeline)
