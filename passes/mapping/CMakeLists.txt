tilewright_compiler_library(
  tilewright_mapping
  SOURCES Blocking.cpp ChooseBlocking.cpp CodeRoom.cpp Costs.cpp Deal.cpp Exchanges.cpp Fuse.cpp Geometry.cpp LayoutChooser.cpp
          LegalizeLayout.cpp PlanMemory.cpp Shard.cpp StageOperands.cpp TileAccess.cpp Work.cpp
          Barriers.cpp Normalization.cpp DeepSums.cpp PlaceTensors.cpp Transposes.cpp Epilogue.cpp Prefetches.cpp RowChains.cpp WeightRoom.cpp MemoryMap.cpp ReadProbe.cpp Unfuse.cpp Windows.cpp
  LINKS tilewright_tt tilewright_tensor)
add_dependencies(tilewright_mapping tilewright_mapping_generated)
