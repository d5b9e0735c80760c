include(Firmware)
tilewright_firmware(tilewright_dispatcher SOURCE dispatcher/Dispatcher.cpp LINKER_SCRIPT dispatcher/Dispatcher.ld
                    FUNCTION dispatcherImage)
tilewright_firmware(tilewright_drain SOURCE dispatcher/Drain.cpp LINKER_SCRIPT Worker.ld FUNCTION drainImage)
tilewright_firmware(tilewright_router SOURCE router/Router.cpp LINKER_SCRIPT router/Router.ld FUNCTION routerImage)

tilewright_library(tilewright_runtime
                   SOURCES Allocator.cpp Backends.cpp ChipPort.cpp Corners.cpp Device.cpp Engine.cpp Health.cpp Inspection.cpp
                           Link.cpp Machine.cpp Queue.cpp
                           Routes.cpp Session.cpp Shards.cpp Topology.cpp Ttsim.cpp Watcher.cpp
                           Isolated.cpp Sighting.cpp pcie/CardFile.cpp pcie/Driver.cpp pcie/Pcie.cpp pcie/Reset.cpp
                   LINKS tilewright_binary tilewright_dispatcher tilewright_drain tilewright_router tilewright_simulator
                         Threads::Threads ${CMAKE_DL_LIBS})

# A program that needs no compiler, for the tests and for tt-exec --self-test.
tilewright_firmware(adder_firmware SOURCE adder/AdderFirmware.cpp LINKER_SCRIPT Worker.ld
                    FUNCTION adderImage)
tilewright_library(tilewright_adder SOURCES adder/Adder.cpp LINKS tilewright_binary adder_firmware)
