include(Firmware)
tilewright_firmware(adder_firmware SOURCE AdderFirmware.cpp LINKER_SCRIPT AdderFirmware.ld FUNCTION adderImage)
tilewright_firmware(exchanger_firmware SOURCE ExchangerFirmware.cpp LINKER_SCRIPT AdderFirmware.ld
                    FUNCTION exchangerImage)

tilewright_test(runtime_test SOURCES Adder.cpp BinaryTest.cpp DeviceTest.cpp Exchanger.cpp MeshTest.cpp TensorTest.cpp
                LINKS tilewright_runtime adder_firmware exchanger_firmware)
target_compile_definitions(runtime_test PRIVATE VERSION1_BINARY="${PROJECT_SOURCE_DIR}/test/lit/exec/Inputs/version1.ttb")
target_precompile_headers(runtime_test PRIVATE Support.h)
