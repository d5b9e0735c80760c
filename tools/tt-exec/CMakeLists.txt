add_executable(tt-exec Calls.cpp Main.cpp TensorFiles.cpp Options.cpp Profile.cpp SelfTest.cpp Summary.cpp Trace.cpp)
target_link_libraries(tt-exec PRIVATE tilewright_adder tilewright_runtime nlohmann_json::nlohmann_json)
target_compile_definitions(tt-exec PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
