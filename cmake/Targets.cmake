# The kinds of target that this project builds.

add_library(tilewright_options INTERFACE)
target_include_directories(tilewright_options INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_include_directories(tilewright_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/include)
target_compile_options(tilewright_options INTERFACE -Wall -Wextra -Wno-unused-parameter
                                                    -Wno-missing-field-initializers)

# tilewright_library(NAME SOURCES ... LINKS ...): a library that knows nothing of LLVM or MLIR.
function(tilewright_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC tilewright_options ${ARG_LINKS})
endfunction()

add_library(tilewright_mlir INTERFACE)
target_include_directories(tilewright_mlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(tilewright_mlir INTERFACE MLIR LLVM)

# MLIR's headers cost more to parse than our sources do, so all compiler code shares one precompiled header.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
tilewright_library(tilewright_precompiled SOURCES ${PROJECT_BINARY_DIR}/Precompiled.cpp LINKS tilewright_mlir)
target_precompile_headers(tilewright_precompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
# The compiler's time goes to the LLVM and MLIR libraries; optimising our glue harder only slows the build.
target_compile_options(tilewright_precompiled PRIVATE -O1)

# tilewright_compiler_library(NAME SOURCES ... LINKS ...): a library built on MLIR.
function(tilewright_compiler_library name)
  tilewright_library(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC tilewright_mlir)
  target_precompile_headers(${name} REUSE_FROM tilewright_precompiled)
  target_compile_options(${name} PRIVATE -O1)
endfunction()

# tilewright_tool(NAME MAIN function LIBRARY library): a program that runs `int tilewright::function(int, char **)`.
# package/ joins all these into one.
function(tilewright_tool name)
  cmake_parse_arguments(ARG "" "MAIN;LIBRARY" "" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT [[
namespace tilewright { int @ARG_MAIN@(int, char **); }
int main(int count, char **arguments) { return tilewright::@ARG_MAIN@(count, arguments); }
]] @ONLY)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARY})
  set_target_properties(${name} PROPERTIES TILEWRIGHT_MAIN ${ARG_MAIN})
  set_property(GLOBAL APPEND PROPERTY TILEWRIGHT_TOOLS ${name})
endfunction()

# tilewright_embed(NAME FILE FUNCTION): a library whose `std::span<const std::byte> tilewright::FUNCTION()` is the file.
function(tilewright_embed name file function)
  cmake_path(ABSOLUTE_PATH file)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Firmware.cmake)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${name}.cpp -DFUNCTION=${function} -P ${script}
    DEPENDS ${file} ${script}
    VERBATIM)
  add_library(${name} STATIC ${name}.cpp)
endfunction()

# tilewright_tablegen(FILE.td OUTPUT ARGS...): runs mlir-tblgen, and appends the output to `generated`.
function(tilewright_tablegen source output)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${output}
    COMMAND mlir-tblgen ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}/include
            --write-if-changed -o ${output} -d ${output}.d
    DEPENDS ${source}
    DEPFILE ${output}.d)
  set(generated ${generated} ${output} PARENT_SCOPE)
endfunction()

# tilewright_tablegen_pair(FILE.td STEM KIND ARGS...): declarations in STEM.h.inc, and definitions in STEM.cpp.inc.
macro(tilewright_tablegen_pair source stem kind)
  tilewright_tablegen(${source} ${stem}.h.inc -gen-${kind}-decls ${ARGN})
  tilewright_tablegen(${source} ${stem}.cpp.inc -gen-${kind}-defs ${ARGN})
endmacro()

# tilewright_pass_groups(): each Name.td here declares passes, which tilewright_name_generated turns into Name.h.inc.
function(tilewright_pass_groups)
  file(GLOB groups CONFIGURE_DEPENDS *.td)
  foreach(path ${groups})
    cmake_path(GET path STEM group)
    string(TOLOWER ${group} name)
    set(generated)
    tilewright_tablegen(${group}.td ${group}.h.inc -gen-pass-decls -name ${group})
    add_custom_target(tilewright_${name}_generated DEPENDS ${generated})
  endforeach()
endfunction()

# tilewright_test(NAME SOURCES ... LINKS ...): one GoogleTest program, run by CTest.
function(tilewright_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE tilewright_options GTest::gmock_main ${ARG_LINKS})
  target_compile_options(${name} PRIVATE -O1)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# add_subfolders(): adds each subfolder that has a CMakeLists.txt.
function(add_subfolders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
