tilewright_compiler_library(
  tilewright_lowering
  SOURCES ContractionKernel.cpp CopyKernel.cpp Dst.cpp ExchangeCalls.cpp Feed.cpp KernelBuilder.cpp Limits.cpp
          LowerToTensix.cpp Manifest.cpp Needs.cpp Offsets.cpp PackWeights.cpp PatchReader.cpp RegionKernel.cpp
          Subblocks.cpp TileReader.cpp UpdateKernel.cpp VectorKernel.cpp
  LINKS tilewright_binary tilewright_sched tilewright_tensix tilewright_vector)
add_dependencies(tilewright_lowering tilewright_lowering_generated)
