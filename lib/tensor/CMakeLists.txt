tilewright_library(tilewright_tensor SOURCES Convert.cpp Files.cpp Npy.cpp Safetensors.cpp Tensor.cpp Tiles.cpp
                   LINKS absl::cleanup absl::status absl::statusor fmt::fmt nlohmann_json::nlohmann_json)
