include(Firmware)
tilewright_firmware(exchanger_firmware SOURCE ExchangerFirmware.cpp LINKER_SCRIPT ../../runtime/Worker.ld
                    FUNCTION exchangerImage)
tilewright_firmware(multicaster_firmware SOURCE MulticasterFirmware.cpp LINKER_SCRIPT ../../runtime/Worker.ld
                    FUNCTION multicasterImage)

tilewright_test(runtime_test SOURCES BinaryTest.cpp CardTest.cpp DeviceTest.cpp Exchanger.cpp FaultTest.cpp MeshTest.cpp
                OldBinaryTest.cpp SessionTest.cpp SimulatedDriver.cpp TensorTest.cpp
                LINKS tilewright_runtime tilewright_adder exchanger_firmware multicaster_firmware)
target_compile_definitions(runtime_test PRIVATE VERSION1_BINARY="${PROJECT_SOURCE_DIR}/test/lit/exec/Inputs/version1.ttb")
target_precompile_headers(runtime_test PRIVATE Support.h)

# The same tests on a runtime under sanitizers. The simulator, which takes most of their time, stays as it is.
include(Sanitizers)
tilewright_sanitized(sanitized_runtime LIBRARIES tilewright_runtime tilewright_binary tilewright_target tilewright_tensor)
tilewright_test(runtime_sanitized_test SOURCES $<TARGET_OBJECTS:runtime_test>
                LINKS sanitized_runtime tilewright_adder exchanger_firmware multicaster_firmware)

add_executable(host_costs HostCosts.cpp)
target_link_libraries(host_costs PRIVATE tilewright_runtime)

# Apart from the others, as its program needs the compiler.
tilewright_test(interruption_test SOURCES InterruptionTest.cpp SimulatedDriver.cpp LINKS tilewright_trial)
add_custom_command(
  OUTPUT doubling.ttb doubling-n300.ttb
  COMMAND tt-compile ${CMAKE_CURRENT_SOURCE_DIR}/doubling.mlir -o doubling.ttb
  COMMAND tt-compile ${CMAKE_CURRENT_SOURCE_DIR}/doubling.mlir --target=n300 -o doubling-n300.ttb
  DEPENDS tt-compile doubling.mlir)
target_sources(interruption_test PRIVATE doubling.ttb)
target_compile_definitions(interruption_test PRIVATE DOUBLING_TTB="${CMAKE_CURRENT_BINARY_DIR}/doubling.ttb"
                                                     DOUBLING_ON_MESH_TTB="${CMAKE_CURRENT_BINARY_DIR}/doubling-n300.ttb")
