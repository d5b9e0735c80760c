add_subfolders()

tilewright_library(tilewright_simulator
                   SOURCES AccessLog.cpp Arc.cpp Chip.cpp Core.cpp Dram.cpp EthernetTile.cpp EventQueue.cpp Fabric.cpp Grid.cpp
                           HostInterface.cpp HostMemory.cpp InstantNetwork.cpp L1Arbiter.cpp Memory.cpp Mover.cpp Multicasts.cpp
                           NocInterface.cpp PacketNetwork.cpp PlainRegisters.cpp Request.cpp RequestQueue.cpp
                           Simulator.cpp StandInFirmware.cpp Strands.cpp System.cpp TensixTile.cpp Tile.cpp Transmitter.cpp
                           VendorFirmware.cpp
                   LINKS tilewright_binary tilewright_coprocessor absl::status absl::statusor absl::strings fmt::fmt
                         Threads::Threads)
# As one unit it builds in a third of the time, and the interpreter inlines its way into the tile.
set_target_properties(tilewright_simulator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The same simulator behind ttsim's C interface, for the vendor's software.
set_target_properties(tilewright_binary tilewright_chip tilewright_coprocessor tilewright_simulator tilewright_target
                      tilewright_tensor PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(tilewright-sim SHARED Library.cpp)
target_link_libraries(tilewright-sim PRIVATE tilewright_simulator)
target_link_options(tilewright-sim PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Library.map
                                           LINKER:--gc-sections LINKER:--as-needed LINKER:-z,defs)
