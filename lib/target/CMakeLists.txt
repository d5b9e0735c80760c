tilewright_library(tilewright_target SOURCES Chip.cpp InstructionSet.cpp Peers.cpp Target.cpp Wormhole.cpp WormholeInstructions.cpp
                                             WormholePrices.cpp
                   LINKS tilewright_chip tilewright_tensor nlohmann_json::nlohmann_json)
