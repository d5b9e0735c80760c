find_package(ZLIB REQUIRED)
find_program(FLATC flatc REQUIRED)

set(schema ${PROJECT_BINARY_DIR}/include/tilewright/binary/Header_generated.h)
add_custom_command(
  OUTPUT ${schema}
  COMMAND ${FLATC} --cpp --scoped-enums --reflect-types -o ${PROJECT_BINARY_DIR}/include/tilewright/binary
          ${CMAKE_CURRENT_SOURCE_DIR}/Header.fbs
  DEPENDS Header.fbs)

tilewright_library(tilewright_binary SOURCES Binary.cpp ExtentFormula.cpp File.cpp Shapes.cpp Sightings.cpp ${schema}
                   LINKS tilewright_target tilewright_tensor ZLIB::ZLIB)
