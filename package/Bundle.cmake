# Runs while installing.
cmake_policy(VERSION 3.25)

# bundle(FILE DESTINATION): copies the shared libraries that FILE needs, but for those that every Linux has. Each is one
# file under the name that the loader asks for, since a wheel can hold no links.
function(bundle file destination)
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${file} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so")
  foreach(library ${libraries})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} target)
    file(INSTALL DESTINATION ${CMAKE_INSTALL_PREFIX}/${destination} TYPE FILE RENAME ${name} FILES ${target})
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()
