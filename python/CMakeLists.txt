# The wheel. It builds the rest of the project in the checkout's own build folder, so `pip install .` reuses what is there.
cmake_minimum_required(VERSION 3.25)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

find_program(CLANG clang++-22)
if(NOT CLANG)
  file(STRINGS ${root}/cmake/debian-packages.txt packages REGEX "^[^#]")
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Building Tilewright needs LLVM 22 and some libraries. On Debian 12: apt-get install ${packages}")
endif()
set(CMAKE_CXX_COMPILER ${CLANG} CACHE FILEPATH "")
project(TilewrightWheel LANGUAGES CXX)

set(TILEWRIGHT_BUILT "" CACHE PATH "A finished build folder to pack, in place of building")
if(NOT TILEWRIGHT_BUILT)
  set(TILEWRIGHT_BUILT ${root}/build)
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${root} --preset default COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${TILEWRIGHT_BUILT} --target installed COMMAND_ERROR_IS_FATAL ANY)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind REQUIRED CONFIG)
set(CMAKE_CXX_STANDARD 20)
nanobind_add_module(_native Native.cpp)
target_include_directories(_native PRIVATE ${root}/include)
target_link_libraries(_native PRIVATE ${TILEWRIGHT_BUILT}/lib/libtilewright.so)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/prefix/lib)

install(TARGETS _native DESTINATION tilewright)
install(CODE "execute_process(COMMAND [[${CMAKE_COMMAND}]] --install [[${TILEWRIGHT_BUILT}]] --strip
                              --prefix \"\${CMAKE_INSTALL_PREFIX}/tilewright/prefix\"
                              OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)")
