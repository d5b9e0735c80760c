tilewright_library(tilewright_tensor SOURCES Files.cpp Npy.cpp Tensor.cpp Tiles.cpp
                   LINKS absl::cleanup absl::status absl::statusor fmt::fmt)
