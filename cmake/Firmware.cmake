# Code for the device's RISC-V cores, built with the project and embedded in the host's libraries.
include_guard()

# Run as a script, this file writes the bytes of INPUT as the C++ source OUTPUT.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${INPUT} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(WRITE ${OUTPUT} "#include <cstddef>\n#include <span>\n"
                       "alignas(16) static const unsigned char kBytes[] = {${bytes}};\n"
                       "namespace tilewright {\n"
                       "std::span<const std::byte> ${FUNCTION}() { return std::as_bytes(std::span(kBytes)); }\n}\n")
  return()
endif()

foreach(tool clang++ llvm-objcopy)
  find_program(FIRMWARE_${tool} ${tool} HINTS ${LLVM_PREFIX}/bin NO_DEFAULT_PATH REQUIRED)
endforeach()

# tilewright_firmware(NAME SOURCE file FUNCTION name [KIND IMAGE|OBJECT|BITCODE] [LINKER_SCRIPT file] [OPTIONS ...])
#
# Compiles one freestanding C++ file for exactly rv32im. NAME is a host library which defines
# `std::span<const std::byte> tilewright::FUNCTION()`: a flat image (the default; needs LINKER_SCRIPT), a relocatable
# ELF object, or LLVM bitcode.
function(tilewright_firmware name)
  cmake_parse_arguments(ARG "" "SOURCE;FUNCTION;KIND;LINKER_SCRIPT" "OPTIONS" ${ARGN})
  cmake_path(ABSOLUTE_PATH ARG_SOURCE)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(flags --target=riscv32-unknown-elf -march=rv32im -mabi=ilp32 -mno-relax -std=c++20 -O2 -ffreestanding
            -nostdlibinc -fno-exceptions -fno-rtti -fno-threadsafe-statics -ffunction-sections -fdata-sections -Wall
            -Wextra -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR} ${ARG_OPTIONS})
  set(compile ${FIRMWARE_clang++} ${flags} -MD -MF ${stem}.d -MT ${stem}.cpp ${ARG_SOURCE})

  # For cmake/tidy.py.
  cmake_path(RELATIVE_PATH ARG_SOURCE BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
  list(JOIN flags "\n" lines)
  file(WRITE ${PROJECT_BINARY_DIR}/firmware/${relative}/compile_flags.txt "${lines}\n")

  if(ARG_KIND STREQUAL "BITCODE")
    set(commands COMMAND ${compile} -c -emit-llvm -o ${stem}.bin)
  elseif(ARG_KIND STREQUAL "OBJECT")
    set(commands COMMAND ${compile} -c -o ${stem}.bin)
  else()
    cmake_path(ABSOLUTE_PATH ARG_LINKER_SCRIPT)
    set(commands COMMAND ${compile} -nostdlib -fuse-ld=lld -Wl,--gc-sections -T ${ARG_LINKER_SCRIPT} -o ${stem}.elf
                 COMMAND ${FIRMWARE_llvm-objcopy} -O binary ${stem}.elf ${stem}.bin)
  endif()
  add_custom_command(
    OUTPUT ${stem}.cpp ${commands}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${stem}.bin -DOUTPUT=${stem}.cpp -DFUNCTION=${ARG_FUNCTION}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARG_SOURCE} ${ARG_LINKER_SCRIPT} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPFILE ${stem}.d
    VERBATIM)
  add_library(${name} STATIC ${stem}.cpp)
endfunction()
