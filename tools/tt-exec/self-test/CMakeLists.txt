# The self-test's programs, compiled with the project, so that running them needs no compiler.
add_library(tilewright_self_test_programs INTERFACE)
foreach(program launch stream vector matmul exchange)
  # Eight rows of workers fit every card.
  set(target ${CMAKE_CURRENT_SOURCE_DIR}/one-chip.json)
  if(program STREQUAL exchange)
    set(target n300)
  endif()
  set(binary ${CMAKE_CURRENT_BINARY_DIR}/${program}.ttb)
  add_custom_command(
    OUTPUT ${binary}
    COMMAND tt-compile ${CMAKE_CURRENT_SOURCE_DIR}/${program}.mlir -o ${binary} --target=${target} --precision=bf16
    DEPENDS tt-compile ${program}.mlir one-chip.json
    VERBATIM)
  tilewright_embed(tilewright_${program}_program ${binary} ${program}Program)
  target_link_libraries(tilewright_self_test_programs INTERFACE tilewright_${program}_program)
endforeach()

tilewright_library(tilewright_trial SOURCES Trial.cpp LINKS tilewright_runtime tilewright_self_test_programs)
