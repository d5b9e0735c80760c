include(Firmware)
tilewright_firmware(exchanger_firmware SOURCE ExchangerFirmware.cpp LINKER_SCRIPT ../../runtime/adder/AdderFirmware.ld
                    FUNCTION exchangerImage)

tilewright_test(runtime_test SOURCES BinaryTest.cpp DeviceTest.cpp Exchanger.cpp FaultTest.cpp MeshTest.cpp
                SessionTest.cpp SimulatedDriver.cpp TensorTest.cpp
                LINKS tilewright_runtime tilewright_adder exchanger_firmware)
target_compile_definitions(runtime_test PRIVATE VERSION1_BINARY="${PROJECT_SOURCE_DIR}/test/lit/exec/Inputs/version1.ttb")
target_precompile_headers(runtime_test PRIVATE Support.h)
