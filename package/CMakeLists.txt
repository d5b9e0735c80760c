# What `cmake --install` and CPack deliver (docs/installing.md). Every path in it is relative, so it can be moved.
include(CMakePackageConfigHelpers)
include(Standalone.cmake)

add_custom_target(installed DEPENDS tilewright tilewright-tools tt-exec)

# install_with_libraries(TARGET COMPONENT DESTINATION): with the shared libraries that a bare Debian lacks.
function(install_with_libraries target component destination)
  set(libraries lib/tilewright/${component})
  cmake_path(RELATIVE_PATH libraries BASE_DIRECTORY ${destination} OUTPUT_VARIABLE relative)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${relative} BUILD_WITH_INSTALL_RPATH ON)
  # Unlike RUNPATH, the older tag also holds for what those libraries need.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS ${target} DESTINATION ${destination} COMPONENT ${component})
  install(CODE "include([[${CMAKE_CURRENT_LIST_DIR}/Bundle.cmake]])
                bundle([[$<TARGET_FILE:${target}>]] ${libraries})" COMPONENT ${component})
endfunction()

# install_notices(COMPONENT PACKAGES...): the terms of the Debian packages whose code it holds.
function(install_notices component)
  foreach(package ${ARGN})
    install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/tilewright/notices/${component}
            RENAME ${package} COMPONENT ${component} OPTIONAL)
  endforeach()
endfunction()

set(public ${PROJECT_SOURCE_DIR}/include/tilewright)

install_with_libraries(tilewright runtime lib)
install_with_libraries(tt-exec runtime bin)
install(FILES ${public}/tilewright.h ${public}/tilewright.hpp DESTINATION include/tilewright COMPONENT runtime)
install_notices(runtime libabsl-dev libflatbuffers-dev libfmt-dev libhwy-dev nlohmann-json3-dev)

configure_file(tilewright.pc.in tilewright.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tilewright.pc DESTINATION lib/pkgconfig COMPONENT runtime)
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES TilewrightConfig.cmake TilewrightFunctions.cmake ${CMAKE_CURRENT_BINARY_DIR}/TilewrightConfigVersion.cmake
        DESTINATION lib/cmake/Tilewright COMPONENT runtime)

install_with_libraries(tilewright-tools compiler libexec)
get_property(tools GLOBAL PROPERTY TILEWRIGHT_TOOLS)
foreach(tool ${tools})
  install(PROGRAMS launcher.sh DESTINATION bin RENAME ${tool} COMPONENT compiler)
endforeach()
# For plugins.
foreach(root ${public} ${PROJECT_BINARY_DIR}/include/tilewright)
  install(DIRECTORY ${root}/tt ${root}/sched ${root}/tensix DESTINATION include/tilewright COMPONENT compiler
          FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE)
endforeach()
install(DIRECTORY ${public}/binary ${public}/chip ${public}/layout ${public}/target ${public}/tensor
        DESTINATION include/tilewright COMPONENT compiler)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/tilewright COMPONENT compiler)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/tilewright COMPONENT compiler
        FILES_MATCHING PATTERN *.md PATTERN *.png PATTERN *.svg PATTERN __pycache__ EXCLUDE)
install_notices(compiler libllvm22 libonnx-dev libprotobuf-dev libzstd-dev)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_NAME tilewright)
set(CPACK_PACKAGE_CONTACT "The Tilewright developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Ahead-of-time compiler and runtime for Tenstorrent's Wormhole")
set(CPACK_PACKAGE_FILE_NAME tilewright-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME tilewright)
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The compiler and its tools. They need no LLVM.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "tilewright-runtime (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The library, its headers and tt-exec, with the simulator built in.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libstdc++6 (>= 12), zlib1g")
include(CPack)
