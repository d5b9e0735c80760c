# The packages are made once, from this build folder, for these tests and those of the docs.
set(packages ${PROJECT_BINARY_DIR}/packages)
tilewright_python_test(make_packages ${PROJECT_SOURCE_DIR}/package/make.py ${PROJECT_BINARY_DIR})
tilewright_python_test(packages -m pytest -q .)
set_tests_properties(make_packages PROPERTIES FIXTURES_SETUP packages)
set_tests_properties(packages PROPERTIES FIXTURES_REQUIRED packages)
set_property(TEST packages APPEND PROPERTY ENVIRONMENT TILEWRIGHT_PACKAGES=${packages})

# The wheel builds this file itself; here it only gets the flags that clang-tidy needs.
if(TILEWRIGHT_PYTHON)
  set(script "import nanobind, sysconfig\nprint(nanobind.include_dir(), sysconfig.get_path('include'), sep=';')")
  execute_process(COMMAND ${TILEWRIGHT_PYTHON} -c "${script}" OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE
                  ERROR_QUIET)
  add_library(native_module OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/python/Native.cpp)
  target_include_directories(native_module SYSTEM PRIVATE ${folders})
  target_link_libraries(native_module PRIVATE tilewright_options)
endif()

tilewright_test(api_test SOURCES ApiTest.cpp LINKS tilewright)
add_custom_command(
  OUTPUT counter.ttb
  COMMAND tt-compile ${CMAKE_CURRENT_SOURCE_DIR}/counter.mlir -o counter.ttb
  DEPENDS tt-compile counter.mlir)
add_custom_command(
  OUTPUT growing.ttb
  COMMAND tt-compile ${CMAKE_CURRENT_SOURCE_DIR}/growing.mlir --dim picks.0=1..3 --dim list.0=0..5 -o growing.ttb
  DEPENDS tt-compile growing.mlir)
target_sources(api_test PRIVATE counter.ttb growing.ttb)
target_compile_definitions(api_test PRIVATE COUNTER_TTB="${CMAKE_CURRENT_BINARY_DIR}/counter.ttb"
                                            GROWING_TTB="${CMAKE_CURRENT_BINARY_DIR}/growing.ttb")
