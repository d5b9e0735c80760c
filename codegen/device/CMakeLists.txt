include(Firmware)
# Kernels inline the small routines from the bitcode, and are linked with the object for the rest.
tilewright_firmware(tilewright_device_bitcode SOURCE Library.cpp KIND BITCODE FUNCTION deviceLibraryBitcode)
tilewright_firmware(tilewright_device_object SOURCE Library.cpp KIND OBJECT FUNCTION deviceLibraryObject)
