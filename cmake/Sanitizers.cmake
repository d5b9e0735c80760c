# Second builds of single libraries under AddressSanitizer and UndefinedBehaviorSanitizer, beside the ordinary ones.
include_guard()

set(TILEWRIGHT_SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)

# tilewright_sanitized(NAME LIBRARIES ... [OPTIONS ...]): the sources of those libraries, instrumented. A program that
# links NAME gets these objects in place of the libraries' own, and all that they depend on as it is.
function(tilewright_sanitized name)
  cmake_parse_arguments(ARG "" "" "LIBRARIES;OPTIONS" ${ARGN})
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  foreach(library ${ARG_LIBRARIES})
    get_target_property(folder ${library} SOURCE_DIR)
    get_target_property(sources ${library} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(TRANSFORM sources PREPEND ${folder}/)
    target_sources(${name} PRIVATE ${sources})
    target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${library},COMPILE_DEFINITIONS>)
  endforeach()
  # Without optimisation they build three times as fast, and no access is optimised away unseen.
  target_compile_options(${name} PRIVATE -O0 -gline-tables-only ${TILEWRIGHT_SANITIZERS} ${ARG_OPTIONS})
  target_link_libraries(${name} PUBLIC ${ARG_LIBRARIES})
  target_link_options(${name} INTERFACE ${TILEWRIGHT_SANITIZERS})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
