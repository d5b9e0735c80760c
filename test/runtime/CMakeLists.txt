include(Firmware)
tilewright_firmware(adder_firmware SOURCE AdderFirmware.cpp LINKER_SCRIPT AdderFirmware.ld FUNCTION adderImage)

tilewright_test(runtime_test SOURCES Adder.cpp DeviceTest.cpp LINKS tilewright_runtime adder_firmware)
