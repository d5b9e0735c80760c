tilewright_library(tilewright_names SOURCES Names.cpp LINKS tilewright_binary)
set_target_properties(tilewright_names PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Only the C interface is exported. So nothing else can be interposed, and objects built for executables link in too.
add_library(tilewright SHARED Interface.cpp Model.cpp)
target_link_libraries(tilewright PRIVATE tilewright_names tilewright_runtime)
target_compile_definitions(tilewright PRIVATE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_link_options(tilewright PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map
                                       LINKER:--gc-sections LINKER:-z,defs)
set_target_properties(tilewright PROPERTIES SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
