tilewright_python_test(attention_argmax ${PROJECT_SOURCE_DIR}/examples/attention_argmax.py)

# test/package/test_language.py runs it.
add_executable(generate ${PROJECT_SOURCE_DIR}/examples/generate.cpp)
set_target_properties(generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(generate PRIVATE tilewright tilewright_options)
