# Some tests compare with NumPy and ONNX Runtime. Without a Python that has them, CTest reports those as skipped.

function(has_test_packages result python)
  execute_process(COMMAND ${python} -c "import numpy, onnx, onnxruntime, pytest" RESULT_VARIABLE missing
                  OUTPUT_QUIET ERROR_QUIET)
  if(missing)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(TILEWRIGHT_PYTHON python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin VALIDATOR has_test_packages
             DOC "A Python with numpy, onnx, onnxruntime and pytest")

# tilewright_python_test(NAME ARGUMENTS...): runs that Python in the current source folder, with the tools on its PATH.
function(tilewright_python_test name)
  if(TILEWRIGHT_PYTHON)
    add_test(NAME ${name} COMMAND ${TILEWRIGHT_PYTHON} -B ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
      ENVIRONMENT PYTEST_ADDOPTS=-pno:cacheprovider
      ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  else()
    set(reason "needs a Python with numpy, onnx, onnxruntime and pytest, which ./dev test installs")
    message(STATUS "Skipping the test ${name}: it ${reason}")
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this test ${reason}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped")
  endif()
endfunction()
