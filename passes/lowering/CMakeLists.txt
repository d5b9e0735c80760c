tilewright_compiler_library(
  tilewright_lowering
  SOURCES ContractionKernel.cpp Dst.cpp KernelBuilder.cpp LowerToTensix.cpp Manifest.cpp Ranges.cpp TileReader.cpp VectorKernel.cpp
          ExchangeCalls.cpp ChainKernel.cpp Feed.cpp Limits.cpp PrefetchKernel.cpp Needs.cpp PatchReader.cpp UpdateKernel.cpp
          PackWeights.cpp Strips.cpp Offsets.cpp
  LINKS tilewright_binary tilewright_mapping tilewright_tensix tilewright_vector)
