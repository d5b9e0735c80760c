include(Firmware)
# Kernels inline the small routines from the bitcode, and are linked with the object for the rest. Bitcode that is
# meant for a later optimiser leaves __builtin_constant_p undecided. Relaxation makes a call one instruction.
tilewright_firmware(tilewright_device_bitcode SOURCE Library.cpp KIND BITCODE FUNCTION deviceLibraryBitcode
                    OPTIONS -flto=thin)
tilewright_firmware(tilewright_device_object SOURCE Library.cpp KIND OBJECT FUNCTION deviceLibraryObject
                    OPTIONS -mrelax)
