# The functions of the CMake package; see docs/cmake.md.

function(_tilewright_prefix result caller)
  if(NOT TARGET Tilewright::tt-compile)
    message(FATAL_ERROR "${caller} needs Tilewright's compiler, but only its runtime is installed")
  endif()
  get_target_property(tool Tilewright::tt-compile IMPORTED_LOCATION)
  get_filename_component(prefix "${tool}/../.." ABSOLUTE)
  set(${result} "${prefix}" PARENT_SCOPE)
endfunction()

# tilewright_add_model(NAME SOURCES file... [OUTPUT file] [TARGET device] [PRECISION [NODE=]type...]
#                      [FIDELITY [NODE=]name...] [DIMENSIONS name=n...] [OPTIONS option...] [DEPENDS file...]
#                      [TUNE] [EXCLUDE_FROM_ALL])
#
# Compiles a model at build time. Whatever links NAME is built after it, and finds its path in the macro NAME_TTB.
function(tilewright_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "EXCLUDE_FROM_ALL;TUNE" "OUTPUT;TARGET"
                        "SOURCES;PRECISION;FIDELITY;DIMENSIONS;OPTIONS;DEPENDS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "tilewright_add_model(${name}): write NAME SOURCES file... [OUTPUT file] [TARGET device] "
                        "[PRECISION type...] [FIDELITY name...] [DIMENSIONS name=n...] [OPTIONS option...] "
                        "[DEPENDS file...] [TUNE]")
  endif()
  _tilewright_prefix(prefix tilewright_add_model)
  if(NOT ARG_OUTPUT)
    set(ARG_OUTPUT ${name}.ttb)
  endif()
  cmake_path(ABSOLUTE_PATH ARG_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
  cmake_path(GET ARG_OUTPUT PARENT_PATH folder)
  set(sources)
  foreach(source IN LISTS ARG_SOURCES)
    # As for other sources: beside the CMakeLists.txt if it is there, and else it will be generated.
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${source}")
      cmake_path(ABSOLUTE_PATH source)
    endif()
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
    list(APPEND sources "${source}")
  endforeach()
  list(TRANSFORM ARG_TARGET PREPEND --target=)
  list(TRANSFORM ARG_PRECISION PREPEND --precision=)
  list(TRANSFORM ARG_FIDELITY PREPEND --fidelity=)
  list(TRANSFORM ARG_DIMENSIONS PREPEND --dim=)
  if(ARG_TUNE)
    list(APPEND ARG_OPTIONS --tune)
  endif()
  set(depfile "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.ttb.d")
  add_custom_command(
    OUTPUT "${ARG_OUTPUT}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND Tilewright::tt-compile ${sources} -o "${ARG_OUTPUT}" "--depfile=${depfile}" --plain-depfile
            ${ARG_TARGET} ${ARG_PRECISION} ${ARG_FIDELITY} ${ARG_DIMENSIONS} ${ARG_OPTIONS}
    DEPENDS ${sources} ${ARG_DEPENDS} "${prefix}/libexec/tilewright-tools"
    DEPFILE "${depfile}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${name}"
    VERBATIM)

  add_library(${name} INTERFACE "${ARG_OUTPUT}")
  string(MAKE_C_IDENTIFIER ${name}_TTB macro)
  string(TOUPPER ${macro} macro)
  target_compile_definitions(${name} INTERFACE "${macro}=\"${ARG_OUTPUT}\"")
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ${ARG_EXCLUDE_FROM_ALL})
  set(${macro} "${ARG_OUTPUT}" PARENT_SCOPE)
endfunction()

# tilewright_add_plugin(NAME SOURCES...): builds NAME.so for `tt-opt --load-pass-plugin`. It needs MLIR's headers, and
# links nothing: tt-opt holds MLIR and the dialects, and a second copy of them would not know their types.
function(tilewright_add_plugin name)
  _tilewright_prefix(prefix tilewright_add_plugin)
  find_path(Tilewright_MLIR_INCLUDE_DIR mlir/Tools/Plugins/PassPlugin.h HINTS /usr/lib/llvm-22/include
            DOC "The headers of MLIR and LLVM 22")
  if(NOT Tilewright_MLIR_INCLUDE_DIR)
    message(FATAL_ERROR "tilewright_add_plugin needs the headers of MLIR 22: install libmlir-22-dev and llvm-22-dev, "
                        "or set Tilewright_MLIR_INCLUDE_DIR")
  endif()
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} SYSTEM PRIVATE "${prefix}/include" "${Tilewright_MLIR_INCLUDE_DIR}")
endfunction()
