include(Firmware)
tilewright_firmware(tilewright_dispatcher SOURCE dispatcher/Dispatcher.cpp LINKER_SCRIPT dispatcher/Dispatcher.ld
                    FUNCTION dispatcherImage)
