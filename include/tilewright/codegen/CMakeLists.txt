# Each Name.td here declares a group of passes, which the target tilewright_name_generated turns into Name.h.inc.
file(GLOB groups CONFIGURE_DEPENDS *.td)
foreach(path ${groups})
  cmake_path(GET path STEM group)
  string(TOLOWER ${group} name)
  set(generated)
  tilewright_tablegen(${group}.td ${group}.h.inc -gen-pass-decls -name ${group})
  add_custom_target(tilewright_${name}_generated DEPENDS ${generated})
endforeach()
