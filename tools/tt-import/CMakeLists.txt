add_executable(tt-import Main.cpp)
target_link_libraries(tt-import PRIVATE tilewright_onnx)
