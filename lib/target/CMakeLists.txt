tilewright_library(tilewright_target SOURCES Chip.cpp Target.cpp Wormhole.cpp
                   LINKS tilewright_tensor nlohmann_json::nlohmann_json)
