include(Firmware)
tilewright_firmware(tilewright_dispatcher SOURCE dispatcher/Dispatcher.cpp LINKER_SCRIPT dispatcher/Dispatcher.ld
                    FUNCTION dispatcherImage)

tilewright_library(tilewright_runtime SOURCES Allocator.cpp Backends.cpp Device.cpp Engine.cpp Link.cpp Queue.cpp Ttsim.cpp
                   LINKS tilewright_binary tilewright_dispatcher tilewright_simulator Threads::Threads ${CMAKE_DL_LIBS})
