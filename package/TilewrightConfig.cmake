# find_package(Tilewright [COMPONENTS runtime compiler]); see docs/cmake.md.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Tilewright_FOUND FALSE)
  set(Tilewright_NOT_FOUND_MESSAGE "Tilewright needs CMake 3.20 or later")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.25)

# /lib may be a link to /usr/lib.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" Tilewright_PREFIX)
get_filename_component(Tilewright_PREFIX "${Tilewright_PREFIX}/../../.." ABSOLUTE)
set(Tilewright_TOOLS_DIR "${Tilewright_PREFIX}/bin")

if(NOT TARGET Tilewright::runtime)
  add_library(Tilewright::runtime SHARED IMPORTED)
  set_target_properties(Tilewright::runtime PROPERTIES
    IMPORTED_LOCATION "${Tilewright_PREFIX}/lib/libtilewright.so.0"
    IMPORTED_SONAME libtilewright.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${Tilewright_PREFIX}/include")
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(Tilewright::runtime PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()
endif()

file(GLOB _tilewright_tools RELATIVE "${Tilewright_TOOLS_DIR}" "${Tilewright_TOOLS_DIR}/tt-*")
foreach(_tilewright_tool IN LISTS _tilewright_tools)
  if(NOT TARGET Tilewright::${_tilewright_tool})
    add_executable(Tilewright::${_tilewright_tool} IMPORTED)
    set_target_properties(Tilewright::${_tilewright_tool} PROPERTIES
      IMPORTED_LOCATION "${Tilewright_TOOLS_DIR}/${_tilewright_tool}")
  endif()
endforeach()

set(Tilewright_runtime_FOUND TRUE)
set(Tilewright_compiler_FOUND FALSE)
if(TARGET Tilewright::tt-compile)
  set(Tilewright_compiler_FOUND TRUE)
endif()
foreach(_tilewright_component IN LISTS Tilewright_FIND_COMPONENTS)
  if(Tilewright_FIND_REQUIRED_${_tilewright_component} AND NOT Tilewright_${_tilewright_component}_FOUND)
    set(Tilewright_FOUND FALSE)
    set(Tilewright_NOT_FOUND_MESSAGE "${Tilewright_PREFIX} lacks the component '${_tilewright_component}'")
  endif()
endforeach()

include("${CMAKE_CURRENT_LIST_DIR}/TilewrightFunctions.cmake")
cmake_policy(POP)
